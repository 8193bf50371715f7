import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import yolokit
from tests.support.models import SMALL_CFG
from yolokit.core import assigners
from yolokit.core.arrays import sigmoid
from yolokit.core.boxes import Size, cxcywh_to_xyxy, iou, shape_iou
from yolokit.core.heads import Head, decode_boxes, encode_boxes, flatten_heads
from yolokit.formats.translate import translate_cfg
from yolokit.training.batches import Batch
from yolokit.training.classic import head_loss
from yolokit.training.losses import LOSSES, Layout

GRAPH, SIZE = translate_cfg(SMALL_CFG).graph, Size(96, 64)
HEAD = Head([(10, 13), (116, 90)], [0, 1], classes=3)


@pytest.mark.parametrize("number", range(3))
def test_classic_matches_the_2019_code(shared, number):
    data = np.load(shared / "reference/targets-loss.npz")
    head, output = (
        Head(data["anchors"].tolist(), data["masks"][number].tolist(), 3),
        torch.tensor(data[f"head{number}"]),
    )
    wanted = yolokit.build_targets(output, torch.tensor(data["targets"]), head, (128, 128))
    for name in set(wanted._fields) - {"iou_scores"}:
        np.testing.assert_allclose(
            getattr(wanted, name).float(), data[f"{name}{number}"], atol=1e-5, err_msg=name
        )
    figures = head_loss(output, wanted, head)
    for name in ["x", "y", "w", "h", "conf", "cls"]:
        assert figures[name].item() == pytest.approx(data[f"loss_{name}{number}"], rel=1e-5)
    for name in ["loss", "cls_acc", "conf_obj", "conf_noobj"]:
        assert figures[name].item() == pytest.approx(data[f"{name}{number}"], rel=1e-5)


def targets_for(rows, grid=(13, 13), batch=2):
    output = torch.zeros(batch, HEAD.channels, *grid[::-1])
    return yolokit.build_targets(output, torch.tensor(rows), HEAD, (32 * grid[0], 32 * grid[1]))


def test_a_centre_on_the_far_edge_is_in_the_last_cell():
    wanted = targets_for([[1, 0, 1.0, 1.0, 0.3, 0.2]])
    assert wanted.obj_mask.nonzero().tolist() == [[1, 1, 12, 12]] and wanted.tx.sum() == 1


def test_of_boxes_that_share_a_candidate_the_last_gives_the_box_and_both_the_class():
    wanted = targets_for([[0, 0, 0.50, 0.5, 0.3, 0.2], [0, 2, 0.52, 0.5, 0.3, 0.2]])
    assert wanted.tx[wanted.obj_mask].tolist() == pytest.approx([0.76], abs=1e-5)
    assert wanted.tcls[wanted.obj_mask].tolist() == [[1, 0, 1]]


def test_each_axis_has_its_own_grid_and_empty_boxes_are_dropped():
    wanted = targets_for([[0, 0, 0.9, 0.9, 0.3, 0.3], [0, 0, 0.1, 0.1, 0.0, 0.2]], grid=(13, 8))
    assert wanted.obj_mask.nonzero().tolist() == [[0, 1, 7, 11]]


def test_iou_scores_are_plain():
    wanted = targets_for([[0, 0, 6.5 / 13, 6.5 / 13, 58 / 416, 90 / 416]])
    assert wanted.iou_scores.sum().item() == pytest.approx(0.5)


def random_targets(seed, count=12):
    rng = np.random.default_rng(seed)
    columns = [
        rng.integers(0, 2, count),
        rng.integers(0, 3, count),
        rng.uniform(0, SIZE, (count, 2)),
        rng.uniform(1, 70, (count, 2)),
    ]
    return np.column_stack(columns).astype(np.float32)[columns[0].argsort(stable=True)]


@given(
    st.integers(0, 999),
    st.sampled_from(["assign_default", "assign_darknet", "assign_classic", "ignored_by_classic"]),
)
def test_assigners_choose_the_centres_cell_on_numpy_and_torch(seed, name):
    assign, targets, slots = getattr(assigners, name), random_targets(seed), GRAPH.slots(SIZE)
    pairs = assign(targets, slots)
    offsets = encode_boxes(targets[pairs.rows, 2:], GRAPH.priors(SIZE)[pairs.candidates])[:, :2]
    assert ((offsets >= 0) & (offsets <= 1)).all() and (
        pairs.images == targets[pairs.rows, 0]
    ).all()
    on_torch = assign(torch.tensor(targets), slots.converted(torch.tensor))
    assert [part.tolist() for part in on_torch] == [part.tolist() for part in pairs]


@given(st.integers(0, 999))
def test_the_default_gives_every_lone_box_a_candidate_and_no_candidate_two_boxes(seed):
    targets, slots = random_targets(seed, 60), GRAPH.slots(SIZE)
    pairs = assigners.assign_default(targets, slots)
    assert len(set(zip(pairs.images, pairs.candidates, strict=True))) == len(pairs.rows)
    targets[:, 0] = range(60)
    assert set(assigners.assign_default(targets, slots).rows) == set(range(60))


def random_outputs():
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(2, 16, *grid[::-1], generator=generator).requires_grad_()
        for grid in GRAPH.grids(SIZE)
    ]


def test_the_darknet_loss_has_the_gradient_that_darknet_writes():
    outputs, targets, priors = random_outputs(), random_targets(3), GRAPH.priors(SIZE)
    LOSSES["darknet"](
        outputs, Batch(np.zeros((2, 64, 96, 3)), targets), Layout(GRAPH, torch.device("cpu"))
    )["loss"].backward()
    logits = flatten_heads(outputs, 3).detach().numpy()
    expected, predicted = np.zeros_like(logits), cxcywh_to_xyxy(decode_boxes(logits, priors))
    for image in range(2):
        best = iou(
            predicted[image, :, None], cxcywh_to_xyxy(targets[targets[:, 0] == image, 2:])
        ).max(axis=1)
        expected[image, :, 4] = sigmoid(logits[image, :, 4]) * (best <= 0.5)
    assert (expected[..., 4] == 0).any()
    for image, class_id, *box in targets:
        box, fit = np.array(box), shape_iou(np.array(box[2:]), priors.anchor_wh)
        (candidate,) = np.flatnonzero(
            (fit == fit.max()) & (box[:2] // priors.stride_xy == priors.cell_xy).all(axis=1)
        )
        raw, emphasis = logits[int(image), candidate], 2 - box[2] * box[3] / (96 * 64)
        box_error = np.r_[sigmoid(raw[:2]), raw[2:4]] - encode_boxes(box, priors[candidate])
        expected[int(image), candidate] = np.r_[
            emphasis * box_error, sigmoid(raw[4:]) - np.r_[1, np.eye(3)[int(class_id)]]
        ]
    np.testing.assert_allclose(
        flatten_heads([output.grad for output in outputs], 3), expected / 2, atol=1e-5
    )


def test_the_default_loss_leaves_alone_a_good_box_that_is_no_positive():
    outputs, targets = random_outputs(), random_targets(3, 200)
    batch, layout = Batch(np.zeros((2, 64, 96, 3)), targets), Layout(GRAPH, torch.device("cpu"))
    LOSSES["default"](outputs, batch, layout)["loss"].backward()
    logits = flatten_heads(outputs, 3).detach().numpy()
    predicted = cxcywh_to_xyxy(decode_boxes(logits, GRAPH.priors(SIZE)))
    overlap = iou(predicted[:, :, None], cxcywh_to_xyxy(targets[:, 2:]))
    is_good = (overlap * (targets[:, 0] == np.arange(2)[:, None, None]) > 0.6).any(axis=-1)
    pairs = assigners.assign_default(targets, GRAPH.slots(SIZE))
    is_positive = np.zeros_like(is_good)
    is_positive[pairs.images, pairs.candidates] = True
    assert (is_good & ~is_positive).any() and (is_good & is_positive).any()
    gradient = flatten_heads([output.grad for output in outputs], 3)[..., 4].numpy()
    np.testing.assert_array_equal(gradient == 0, is_good & ~is_positive)


@pytest.mark.parametrize("recipe", LOSSES)
def test_a_batch_without_objects_has_a_finite_loss_that_lowers_objectness(recipe):
    outputs, batch = random_outputs(), Batch(np.zeros((2, 64, 96, 3)), np.zeros((0, 6), np.float32))
    figures = LOSSES[recipe](outputs, batch, Layout(GRAPH, torch.device("cpu")))
    figures["loss"].backward()
    gradient = flatten_heads([output.grad for output in outputs], 3)
    assert all(value.isfinite() for value in figures.values())
    assert (gradient[..., 4] > 0).all() and not gradient[..., [0, 1, 2, 3, 5, 6, 7]].any()
