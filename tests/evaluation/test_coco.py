"""COCO's figures against pycocotools."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import yolokit
from tests.support.datasets import build, coco


def assert_equals_pycocotools(result, truth_path, results_path):
    truth = COCO(truth_path)
    scorer = COCOeval(truth, truth.loadRes(str(results_path)), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    np.testing.assert_allclose(list(result.values())[:12], scorer.stats, atol=1e-9, rtol=0)
    per_class = scorer.eval["precision"][:, :, :, 0, -1].mean(axis=(0, 1))
    names = [truth.cats[category]["name"] for category in scorer.params.catIds]
    expected = {name: ap for name, ap in zip(names, per_class, strict=True) if ap >= 0}
    assert result["per_class"] == pytest.approx(expected, abs=1e-9)


def test_the_reference_detections(shared, run):
    data, results = shared / "datasets/coco206", shared / "reference/coco206-xl-detections.json"
    result = json.loads(run("eval", results, data, "--json").out)
    assert_equals_pycocotools(result, data / "annotations/instances_val2017.json", results)
    published = json.loads((shared / "reference/coco206-metrics.json").read_text())
    expected = published["yolo-fastest-1.1-xl"]
    assert {key: result[key] for key in expected} == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_ties_crowds_and_limits(tmp_path, seed):
    """Boxes on a coarse grid tie in IoU and sit on the size limits; some are empty or outside."""
    random = np.random.default_rng(seed)
    ids = random.permutation(6).tolist()

    def entry():
        box = random.integers(0, [3, 3, 8, 8]) * (16 if seed % 2 else 8)
        return (
            int(random.choice(ids[:4], p=[0.7, 0.1, 0.1, 0.1])),
            int(random.choice([2, 5])),
            box.tolist(),
        )

    labels = [
        (
            i,
            c,
            {
                "bbox": b,
                "area": b[2] * b[3] / random.integers(1, 3),
                "iscrowd": int(random.random() < 0.1),
            },
        )
        for i, c, b in (entry() for _ in range(40))
    ]
    results = [
        {"image_id": i, "category_id": c, "bbox": b, "score": round(random.random(), 1)}
        for i, c, b in (entry() for _ in range(400))
    ]
    results.append(results[0] | {"image_id": ids[4]})
    truth = coco({i: f"{i}.jpg" for i in ids}, {2: "a", 5: "b", 9: "absent"}, labels)
    build(tmp_path, {"truth.json": truth, "results.json": results})
    paths = tmp_path / "truth.json", tmp_path / "results.json"
    assert_equals_pycocotools(yolokit.evaluate(*paths[::-1]).to_json(), *paths)


@pytest.mark.parametrize("name", ["yolo-fastest-1.1", "yolo-fastest-1.1-xl"])
def test_end_to_end(shared, real_model, tmp_path, name):
    data = shared / "datasets/coco206"
    result = yolokit.evaluate(real_model(name), data, out=tmp_path)
    expected = json.loads((shared / "reference/coco206-metrics.json").read_text())[name]
    assert result["AP"] == pytest.approx(expected["AP"], abs=0.005)
    again = yolokit.evaluate(tmp_path / "detections.json", data)
    assert again.metrics == pytest.approx(result.metrics, abs=1e-6)
