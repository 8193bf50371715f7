"""The numbers in docs/how-yolov3-works.md are those that the product computes."""

from pathlib import Path

import numpy as np
import pytest

from yolokit.api.models import open_model
from yolokit.api.options import LoadOptions
from yolokit.core.boxes import iou, shape_iou, xyxy_to_cxcywh
from yolokit.core.scoring import select_survivors
from yolokit.explanation.funnel import Funnel
from yolokit.explanation.labels import Labels
from yolokit.explanation.targets import lessons
from yolokit.explanation.trace import Trace
from yolokit.infer.detector import Detector
from yolokit.infer.engines.base import Engine, EngineOptions
from yolokit.infer.settings import DetectSettings
from yolokit.media.frames import Frame

DOC = (
    (Path(__file__).parents[2] / "docs" / "how-yolov3-works.md")
    .read_text("utf-8")
    .replace("−", "-")
)
CANDIDATE, DOG = (8 * 13 + 3) * 3, 16
LABEL = np.array([[126, 216, 318, 540]], np.float32)


class SupposedOutputs(Engine):
    def __call__(self, pixels, floor):
        logits = np.zeros((10_647, 85), np.float32)
        logits[:, 2:] = -9
        logits[CANDIDATE, [0, 1, 2, 3, 4, 5 + DOG]] = 0.9, -0.4, -0.1, 0.9, 2.5, 3.0
        return select_survivors(logits, floor)


@pytest.fixture(scope="module")
def trace():
    model = open_model("yolov3", LoadOptions(resize="stretch"), values=False)
    detector = Detector(SupposedOutputs(model, EngineOptions()), DetectSettings())
    return Trace.record(detector, Frame(np.zeros((576, 768, 3), np.uint8)))


def test_the_candidates(trace):
    assert f"That makes {len(trace.detector.priors):,} candidates" in DOC
    for number, (head, grid) in enumerate(
        zip(trace.detector.model.graph.heads, trace.grids, strict=True)
    ):
        anchors = ", ".join("{:g}×{:g}".format(*head.anchors[anchor]) for anchor in head.mask)
        count = np.diff(trace.head_starts)[number]
        assert (
            f"| {number} | {grid.width}×{grid.height} | {416 // grid.width} | {anchors} | {count:,} |"
            in DOC
        )


def test_the_decode(trace):
    assert Funnel.of(trace).proposals.candidates.tolist() == [CANDIDATE]
    assert trace.address(CANDIDATE) == (0, 3, 8, 6)
    found = trace.detect()
    results = [
        *(f"{value:.1f}" for value in trace.input_cxcywh[CANDIDATE]),
        f"{found.scores[0]:.3f}",
    ]
    for name, result in zip([*"xywh", "score"], results, strict=True):
        (row,) = (line for line in DOC.splitlines() if line.startswith(f"| {name} |"))
        assert row.endswith(f"| {result} |")
    assert "({:.1f}, {:.1f}) and ({:.1f}, {:.1f})".format(*found.boxes[0]) in DOC
    assert f"an IoU of {iou(found.boxes, LABEL)[0]:.2f}" in DOC


def test_the_targets(trace):
    (cxcywh,) = xyxy_to_cxcywh(trace.to_input(LABEL))
    assert "({:.2f}, {:.2f}) and its size is {:.0f}×{:.0f}".format(*cxcywh) in DOC
    (taught,) = lessons(trace, Labels(LABEL, ["dog"], np.array([DOG])))
    rows = [line.strip("| ").split(" | ") for line in DOC.splitlines() if line.count("|") == 10][2:]
    for recipe, lesson in taught.items():
        stated = [row for row in rows if recipe in row[-1]]
        for row, candidate, targets in zip(stated, lesson.positives, lesson.targets, strict=True):
            at, anchor = trace.address(candidate), trace.detector.priors.anchor_wh[candidate]
            assert row[:3] == [
                str(at.head),
                f"({at.column}, {at.row})",
                "{:g}×{:g}".format(*anchor),
            ]
            assert float(row[3]) == pytest.approx(shape_iou(cxcywh[2:], anchor), abs=0.005)
            assert list(map(float, row[4:8])) == pytest.approx(targets, abs=0.0006)
    assert CANDIDATE in taught["default"].positives and CANDIDATE in taught["darknet"].ignored
    assert CANDIDATE not in [*taught["classic"].positives, *taught["classic"].ignored]
