"""`--tile` against SAHI driving the same detector, and what tiles and tracks cost."""

import json
import logging
import sysconfig
from pathlib import Path

from benchmarks import inputs, peers
from benchmarks.harness import ROOT, SHARED, WORK, compare, ours, peer, race, whole_process
from benchmarks.parts import run_parts

TILE = 320
COCO = SHARED / "datasets" / "coco206"
VOC = SHARED / "datasets" / "voc100"
# SAHI requires the OpenCV with windows, so it stays in the peers' environment and borrows ours.
WITH_YOLOKIT = {"PYTHONPATH": f"{ROOT}:{ROOT / 'src'}:{sysconfig.get_path('purelib')}"}
SCORING = {"conf": 0.001, "multi_label": True, "max_detections": 100}


def _opencv_rows(weights, conf):
    import cv2

    detect = peers.opencv_detector(weights, conf=conf)
    return lambda rgb: [
        ([int(x), int(y), int(x + w), int(y + h)], int(class_id), str(class_id), float(score))
        for class_id, score, (x, y, w, h) in zip(
            *detect(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)), strict=True
        )
    ]


def _yolokit_rows(weights, settings):
    import yolokit

    detector = yolokit.load(weights, **settings)

    def rows(rgb):
        found = detector(rgb)
        columns = found.boxes.tolist(), found.class_ids.tolist(), found.labels
        return list(zip(*columns, found.scores.tolist(), strict=True))

    return rows


def sahi_detector(weights, settings, engine="yolokit"):
    """From a path to SAHI's predictions, on its defaults but for the tile's size."""
    from sahi.models.base import DetectionModel
    from sahi.predict import get_sliced_prediction
    from sahi.prediction import ObjectPrediction

    logging.disable(logging.WARNING)  # at a low threshold it announces, each time, a switch to NMS
    conf = settings.get("conf", 0.25)
    detector = (
        _yolokit_rows(weights, settings) if engine == "yolokit" else _opencv_rows(weights, conf)
    )

    class Adapter(DetectionModel):
        def load_model(self):
            pass

        def perform_inference(self, image):
            self._original_predictions = detector(image)

        def _create_object_prediction_list_from_original_predictions(
            self, shift_amount_list, full_shape_list
        ):
            shift, shape = (
                v[0] if isinstance(v[0], list) else v for v in (shift_amount_list, full_shape_list)
            )
            self._object_prediction_list_per_image = [
                [
                    ObjectPrediction(
                        box, class_id, label, score=score, shift_amount=shift, full_shape=shape
                    )
                    for box, class_id, label, score in self._original_predictions
                ]
            ]

    model = Adapter(confidence_threshold=conf, device="cpu")
    return lambda path: (
        get_sliced_prediction(str(path), model, TILE, TILE, verbose=0).object_prediction_list
    )


def _photos(source):
    return sorted(Path(source).iterdir()) if Path(source).is_dir() else [Path(source)]


def sahi_tiled(weights, source, settings, engine):
    detect = sahi_detector(weights, settings, engine)
    return lambda: sum(len(detect(path)) for path in _photos(source))


def tiled(weights, source, settings):
    import yolokit

    detector = yolokit.load(weights, tile=TILE, **settings)
    if not Path(source).is_dir():
        return lambda: len(detector(source))
    return lambda: sum(map(len, detector.stream(source)))


def speed():
    ordinary = inputs.resized_photos(640, 480, 16)
    for title, source, settings in [
        ("one 768x576 photo", inputs.PHOTO, {}),
        ("16 photos of 640x480", ordinary, {}),
        ("16 photos of 640x480, eval's settings", ordinary, SCORING),
        ("one photo of 12 megapixels", inputs.resized_photos(4000, 3000, 1), {}),
    ]:
        job = inputs.real_model(), source, settings
        others = {"SAHI on yolokit": peer(sahi_tiled, *job, "yolokit", **WITH_YOLOKIT)}
        if not settings:
            others["SAHI on OpenCV 4"] = peer(sahi_tiled, *job, "opencv")
        compare(f"tiles, {title}", ours(tiled, *job), others, 2, rounds=3, seconds=0.2)


def sahi_results(weights, results_file):
    """Write its detections on coco206, with the settings that `eval` uses, as COCO results."""
    detect = sahi_detector(weights, SCORING)
    truth = json.loads((COCO / "annotations" / "instances_val2017.json").read_text())
    category_ids = sorted(category["id"] for category in truth["categories"])

    def write():
        rows = [
            {
                "image_id": image["id"],
                "category_id": category_ids[found.category.id],
                "bbox": [float(value) for value in found.bbox.to_xywh()],
                "score": float(found.score.value),
            }
            for image in truth["images"]
            for found in sorted(
                detect(inputs.COCO_PHOTOS / image["file_name"]), key=lambda one: -one.score.value
            )[: SCORING["max_detections"]]
        ]
        Path(results_file).write_text(json.dumps(rows))

    return write


def _print_accuracy(title, evaluation):
    ap, ap50, _, small, medium, large = (100 * v for v in list(evaluation.metrics.values())[:6])
    print(
        f"{title}: AP {ap:.2f}, AP50 {ap50:.2f}; "
        f"small {small:.2f}, medium {medium:.2f}, large {large:.2f}",
        flush=True,
    )


def accuracy():
    import yolokit

    weights = inputs.real_model()
    for precision in ("auto", "float32"):
        for tile in (None, TILE):
            scored = yolokit.evaluate(weights, COCO, tile=tile, precision=precision)
            _print_accuracy(f"coco206, tile {tile}, precision {precision}", scored)
    for tile in (None, TILE):  # the rules for merging were chosen on coco206, and not on this
        _print_accuracy(f"voc100, tile {tile}", yolokit.evaluate(weights, VOC, tile=tile))


def sahi_accuracy():
    import yolokit

    weights, results = inputs.real_model(), WORK / "sahi-coco206.json"
    case = peer(sahi_results, weights, results, **WITH_YOLOKIT)
    race({"SAHI": case}, rounds=1, seconds=0, warm_up=False)
    _print_accuracy("coco206, SAHI", yolokit.evaluate(results, COCO))


def memory():
    for width, height in [(4000, 3000), (12_000, 8400)]:
        photos = inputs.resized_photos(width, height, 1)
        case = ours(
            whole_process,
            "-m",
            "yolokit",
            "detect",
            inputs.real_model(),
            photos,
            "--tile",
            str(TILE),
        )
        result = race({"tiles": case}, rounds=1, seconds=0, warm_up=False)["tiles"]
        print(f"{width}x{height}, in all: {result['seconds']:.1f} s, {result['peak_mib']:.0f} MiB")


def streamed(weights, video, track):
    import yolokit

    detector = yolokit.load(weights)
    return lambda: sum(map(len, detector.stream(video, track=track)))


def tracks():
    job = inputs.real_model(), SHARED / "media" / "video" / "car-detection.mp4"
    others = {"untracked": ours(streamed, *job, False)}
    compare("377 frames, tracked", ours(streamed, *job, True), others, rounds=2, seconds=0)


if __name__ == "__main__":
    run_parts(speed, accuracy, sahi_accuracy, memory, tracks)
