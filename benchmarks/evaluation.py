"""Scoring against pycocotools, and a whole evaluation against OpenCV 4 with pycocotools."""

import json
from pathlib import Path

from benchmarks.harness import SHARED, WORK, compare, ours, peer
from benchmarks.parts import run_parts

IMAGES, DETECTIONS, CLASSES = 5000, 100, 80
COCO206 = SHARED / "datasets" / "coco206"


def scoring_files():
    """Like val2017: 7 objects an image, a third of them of one class, and 1% crowds.

    Of the detections, 40 an image are jittered copies of its objects, and the rest are anywhere.
    """
    import numpy as np

    truth_path, results_path = WORK / "scoring" / "truth.json", WORK / "scoring" / "results.json"
    if results_path.exists():
        return truth_path, results_path
    random, annotations, results = np.random.default_rng(0), [], []

    def objects(count):
        sides = np.exp(random.uniform(2, 5.7, (count, 1)) + random.normal(0, 0.3, (count, 2)))
        classes = np.where(random.random(count) < 0.3, 1, random.integers(1, CLASSES + 1, count))
        return np.hstack([random.uniform(0, 400, (count, 2)), sides]).round(2), classes

    for image in range(1, IMAGES + 1):
        boxes, classes = objects(random.geometric(1 / 7.3))
        for box, category in zip(boxes.tolist(), classes.tolist(), strict=True):
            extra = {"area": box[2] * box[3] * 0.6, "iscrowd": int(random.random() < 0.01)}
            entry = {"image_id": image, "category_id": category, "bbox": box, **extra}
            annotations.append({"id": len(annotations) + 1, **entry})
        found, labels = objects(DETECTIONS)
        copied = random.integers(len(boxes), size=40)
        jitter = random.normal(0, 0.15, (40, 4)) * np.tile(boxes[copied, 2:], 2)
        found[:40], labels[:30] = np.abs(boxes[copied] + jitter).round(2), classes[copied[:30]]
        scores = (random.random(DETECTIONS) ** np.where(np.arange(DETECTIONS) < 30, 1, 4)).round(5)
        rows = zip(labels.tolist(), found.tolist(), scores.tolist(), strict=True)
        results += [
            {"image_id": image, "category_id": c, "bbox": b, "score": s} for c, b, s in rows
        ]
    images = [
        {"id": i, "file_name": f"{i}.jpg", "width": 640, "height": 480}
        for i in range(1, IMAGES + 1)
    ]
    categories = [{"id": i, "name": f"class {i}"} for i in range(1, CLASSES + 1)]
    truth_path.parent.mkdir(parents=True, exist_ok=True)
    truth_path.write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": categories})
    )
    results_path.write_text(json.dumps(results))
    return truth_path, results_path


def evaluate_ours(model, data, everything):
    import yolokit

    evaluate = yolokit.evaluate
    if everything:
        return lambda: evaluate(model, data).to_json()["AP"]
    return lambda: evaluate(model, data).metrics["AP"]


def coco_ap(truth, results, library="pycocotools"):
    if library == "hotcoco":
        from hotcoco import COCO, COCOeval
    elif library == "faster-coco-eval":
        from faster_coco_eval import COCO
        from faster_coco_eval import COCOeval_faster as COCOeval
    else:
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval

    labels = COCO(truth)
    scorer = COCOeval(labels, labels.loadRes(results), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return float(scorer.stats[0])


def score_library(truth, results, library):
    __import__(library.replace("-", "_"))
    return lambda: coco_ap(truth, results, library)


def evaluate_opencv(weights, data):
    """The usual script, with its decoding vectorised so that the peer is at its best."""
    import cv2
    import numpy as np

    truth = f"{data}/annotations/instances_val2017.json"

    def detect(network, path):
        image = cv2.imread(path)
        network.setInput(cv2.dnn.blobFromImage(image, 1 / 255, (320, 320), swapRB=True))
        table = np.concatenate(network.forward(network.getUnconnectedOutLayersNames()))
        rows, classes = (table[:, 5:] > 0.001).nonzero()
        scores, boxes = table[rows, 5 + classes], table[rows, :4] * (image.shape[1::-1] * 2)
        boxes[:, :2] -= boxes[:, 2:] / 2
        kept = np.array(cv2.dnn.NMSBoxesBatched(boxes, scores, classes, 0.001, 0.45), int)[:100]
        return zip(classes[kept].tolist(), boxes[kept].tolist(), scores[kept].tolist(), strict=True)

    def evaluate():
        cfg = Path(weights).with_suffix(".cfg").read_text().replace("[yolo]", "[yolo]\nthresh=0")
        buffers = np.frombuffer(cfg.encode(), np.uint8), np.fromfile(weights, np.uint8)
        network, labels = cv2.dnn.readNetFromDarknet(*buffers), json.loads(Path(truth).read_text())
        ids = sorted(category["id"] for category in labels["categories"])
        results = [
            {"image_id": image["id"], "category_id": ids[class_id], "bbox": box, "score": score}
            for image in labels["images"]
            for class_id, box, score in detect(network, f"{data}/val2017/{image['file_name']}")
        ]
        return coco_ap(truth, results)

    return evaluate


def show_ap(results):
    print("  AP:", ", ".join(f"{name} {result['result']:.8f}" for name, result in results.items()))


def scoring():
    truth, results = scoring_files()
    title = "5,000 images, from files to all figures, causes and the best threshold"
    rivals = {"pycocotools": ours(score_library, truth, results, "pycocotools")}
    own = ours(evaluate_ours, results, truth, True)
    show_ap(compare(title, own, rivals, 10, rounds=1, seconds=2, warm_up=False))


def libraries():
    truth, results = scoring_files()
    rivals = {n: peer(score_library, truth, results, n) for n in ("hotcoco", "faster-coco-eval")}
    own = ours(evaluate_ours, results, truth, False)
    show_ap(compare("5,000 images, from files to the twelve figures", own, rivals, rounds=1))


def whole():
    for name in ("yolo-fastest-1.1", "yolo-fastest-1.1-xl"):
        weights = SHARED / "models" / name / f"{name}.weights"
        rivals = {"OpenCV 4 and pycocotools": ours(evaluate_opencv, weights, COCO206)}
        own = ours(evaluate_ours, weights, COCO206, True)
        show_ap(compare(f"coco206, {name}, from files to figures", own, rivals, 4, rounds=2))


if __name__ == "__main__":
    run_parts(scoring, libraries, whole)
