"""The parsers as functions of arbitrary bytes, each with the valid inputs to start from.

A target may raise `YolokitError`. Whatever it accepts must keep the promises asserted here.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

import yolokit
from tests.support.datasets import IMAGE, ROW, build, coco, voc
from tests.support.models import SMALL_CFG, conv, head, net
from yolokit.core.model import Int8Plan, Step
from yolokit.formats.anchors import read_anchors
from yolokit.formats.cfg import edit_cfg
from yolokit.formats.metadata import describe, restore
from yolokit.formats.names import read_names
from yolokit.formats.translate import translate_cfg
from yolokit.formats.weights import read_weights, write_weights
from yolokit.media.sources import list_inputs


class Target(NamedTuple):
    check: Callable  # of the bytes and a scratch folder
    seeds: list[bytes]


RARE_LAYERS = (
    net(32, 32)
    + conv(8, activation="mish", more="dilation=2\nflipped=1")
    + "[avgpool]\n[scale_channels]\nfrom=-2\n[sam]\nfrom=-1\n[reorg]\nstride=2\n"
    + "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n[shortcut]\nfrom=0\nalpha=.5\n[dropout]\n"
    + head(more="new_coords=1\nscale_x_y=2\nnms_kind=diounms\nbeta_nms=.6", activation="logistic")
)
REGION = net(32, 32, 1) + conv(6) + "[region]\nanchors=1,2\nclasses=1\nsoftmax=1\n"


def check_cfg(data, folder):
    model = translate_cfg(data.decode(errors="replace"))
    graph = model.graph
    assert translate_cfg(edit_cfg(model.cfg, {-1: {"batch": 1}})).graph == graph
    assert min(graph.flops(model.size), default=0) >= 0
    cells = zip(graph.heads, graph.grids(model.size), strict=True)
    candidates = sum(len(head.mask) * grid.width * grid.height for head, grid in cells)
    if candidates < 10_000:
        assert len(graph.priors(model.size)) == candidates


TINY = translate_cfg(net(8, 8, 1) + conv(1, size=1, more="flipped=1") + head())


def check_weights(data, folder):
    (path := folder / "x.weights").write_bytes(data)
    weights, header = read_weights(path, TINY.graph, partial=True)
    assert len(header) + sum(array.nbytes for array in weights.values()) == len(data)
    if weights.keys() == TINY.graph.weight_shapes().keys():
        write_weights(path, replace(TINY, weights=weights, darknet_header=header))
        assert path.read_bytes() == data


METADATA = describe(
    replace(TINY, darknet_header=bytes(20), int8=Int8Plan((0,), {0: Step(0.1, 0), 2: Step(0.5, 9)}))
)
METADATA_KEYS = ("format_version", "names", "preprocessing", "darknet_header", "int8")


def check_metadata(data, folder):
    values = data.decode(errors="replace").split("\n")
    model = restore(METADATA | dict(zip(METADATA_KEYS, values, strict=False)), folder)
    model.graph.sizes(model.size)
    assert type(model.preprocessing.fill) is int and len(model.darknet_header) in (0, 16, 20)
    assert describe(restore(describe(model), folder)) == describe(model)
    if model.int8:
        assert all(np.isfinite(step.scale) for step in model.int8.steps.values())


SHAPE = {"label": "cat", "points": [[8, 3], [90, 70]], "shape_type": "rectangle"}
CVAT = '<annotations><version>1.1</version><image id="0" name="a.jpg" width="200" height="100">\n'
CVAT += '<box label="cat" xtl="8" ytl="3" xbr="90" ybr="70" rotation="5"/>\n'
CVAT += '<polygon label="dog" points="1,1;50,1;50,60"/></image></annotations>'
COCO = coco({1: "a.jpg"}, {1: "cat"}, [(1, 1), (1, 1, {"iscrowd": 1, "area": 9})])
LABELS = [
    ("a.txt", ROW + "1 .1 .1 .5 .1 .5 .6\n1;0,5;0,5;0,2;0,2 # note\n"),
    ("a.xml", voc(("cat", (8, 3, 90, 70), "<difficult>1</difficult>"))),
    ("annotations.xml", CVAT),
    ("instances.json", json.dumps(COCO)),
    ("a.json", json.dumps({"imagePath": "a.jpg", "imageWidth": 200, "imageHeight": 100, "shapes": [SHAPE]})),
    ("2007_train.txt", "a.jpg 8,3,90,70,0 1,2,30,40,1\n"),
]  # fmt: skip
INDEXES = [
    ("data.yaml", "path: .\ntrain: [list.txt]\nval: list.txt\nnc: 2\nnames: {0: cat, 1: dog}\n"),
    ("obj.data", "classes = 2\ntrain = list.txt\nnames = classes.txt\n"),
    ("train.txt", 'a.jpg\n"a.jpg"\n# note\n'),
    ("classes.txt", "cat\ndog\n"),
]
BESIDE_INDEXES = {"a.txt": ROW, "list.txt": "a.jpg\n", "classes.txt": "cat\ndog\n"}
LEAVES_THE_FOLDER = re.compile(rb"(?<![a-z])[/\\~]|\.\.|\\[xuU0-9]")


@cache
def dataset_folder(folder, name, indexed):
    files = {"a.jpg": IMAGE} | (BESIDE_INDEXES if indexed else {})
    return build(folder / f"{name}-home" / "outer" / "set", files)


def check_dataset(data, folder, kinds):
    """The first byte chooses the kind of file, and the rest are its content."""
    name = kinds[sum(data[:1]) % len(kinds)][0]
    root = dataset_folder(folder, name, kinds is INDEXES)
    (root / name).write_bytes(data[1:])
    dataset = yolokit.open_dataset(root)
    dataset.require_usable()
    for samples in dataset.splits.values():
        boxes, class_ids = samples.objects.boxes, samples.objects.class_ids
        assert ((boxes >= 0) & (boxes <= [200, 100, 200, 100])).all()
        assert (boxes[:, 2:] > boxes[:, :2]).all()
        assert ((class_ids >= 0) & (class_ids < len(dataset.names))).all()


def check_labels(data, folder):
    check_dataset(data, folder, LABELS)


def check_indexes(data, folder):
    if not LEAVES_THE_FOLDER.search(data[1:]):  # `train: /` would list the whole disk
        check_dataset(data, folder, INDEXES)


def check_lists(data, folder):
    (path := folder / "list.txt").write_bytes(data)
    assert all(name and name == name.strip() for name in read_names(path))
    assert all(item.source for item in list_inputs(path))
    assert all(0 < side < np.inf for anchor in read_anchors(path) for side in anchor)


def numbered(kinds):
    return [bytes([number]) + text.encode() for number, (_, text) in enumerate(kinds)]


WEIGHTS = np.ones(TINY.graph.stored_values(), "<f4").tobytes()
TARGETS = {
    "cfg": Target(check_cfg, [text.encode() for text in (SMALL_CFG, RARE_LAYERS, REGION)]),
    "weights": Target(check_weights, [bytes(20) + WEIGHTS, bytes(16) + WEIGHTS[:20]]),
    "metadata": Target(check_metadata, ["\n".join(map(METADATA.get, METADATA_KEYS)).encode()]),
    "labels": Target(check_labels, numbered(LABELS)),
    "indexes": Target(check_indexes, numbered(INDEXES)),
    "lists": Target(check_lists, [b"10,13, 16,30\n", "anchors = 1.5,2\r\n".encode("utf-16")]),
}
AWKWARD_WORDS = [
    *(b"0", b"-1", b"1.0", b"1e-320", b"1e308", b"1e999", b"9" * 30, b"9" * 400, b"99999"),
    *(b"NaN", b"Infinity", b"nan", b"inf", b"null", b"true", b"[]", b"{}", b'""', b"[[1]]"),
    *(b"", b"\0", b"\n", b"\r", b"\xff", b"\xef\xbb\xbf", "²".encode(), "٣".encode()),
]
