"""The published models that can be asked for by name."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from yolokit.core.letterbox import Resize
from yolokit.core.model import Model
from yolokit.formats import architectures
from yolokit.formats.cfg import edit_cfg
from yolokit.formats.darknet import read_bare_cfg, with_weights
from yolokit.formats.download import Published, fetch
from yolokit.formats.names import with_names
from yolokit.formats.translate import translate_cfg, with_cfg_changes

log = logging.getLogger(__name__)

_HANK = "https://github.com/hank-ai/darknet/releases/download/v2.0/"
_ALEXEY = "https://github.com/AlexeyAB/darknet/releases/download/yolov4/"
_ALEXEY_CFG = (
    "https://raw.githubusercontent.com/AlexeyAB/darknet/"
    "59596d7880f6504768df41d6daa586f5cb2b932f/cfg/"
)
_PJREDDIE = ("https://data.pjreddie.com/files/", "https://pjreddie.com/media/files/")
_FASTEST = (
    "https://raw.githubusercontent.com/dog-qiuqiu/Yolo-Fastest/"
    "96a2900d163196c396e73f3fdab04ca4dd9a2f70/ModelZoo/yolo-fastest-1.1_coco/"
)

COCO_NAMES = tuple(
    name.strip()
    for name in """
    person, bicycle, car, motorbike, aeroplane, bus, train, truck, boat, traffic light,
    fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant,
    bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis, snowboard,
    sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket, bottle,
    wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli, carrot,
    hot dog, pizza, donut, cake, chair, sofa, pottedplant, bed, diningtable, toilet, tvmonitor,
    laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator,
    book, clock, vase, scissors, teddy bear, hair drier, toothbrush
    """.split(",")  # noqa: SIM905
)


@dataclass(frozen=True)
class Entry:
    """A model trained on COCO. Its cfg is published too, or written by built-in code."""

    weights: Published
    cfg: Published | Callable[[], str]
    resize: Resize = "stretch"


TINY_AS_TRAINED = {23: {"mask": "1,2,3"}}
"""The change to yolov3-tiny.cfg that gives it the anchors of the official weights."""

# fmt: off
CATALOG = {
    # pjreddie's Darknet, where the first three were trained, always letterboxes.
    "yolov3": Entry(
        Published("yolov3.weights", 248007048,
                  "523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297",
                  (_HANK, *_PJREDDIE)),
        architectures.yolov3, "letterbox"),
    "yolov3-tiny": Entry(
        Published("yolov3-tiny.weights", 35434956,
                  "dccea06f59b781ec1234ddf8d1e94b9519a97f4245748a7d4db75d5b7080a42c",
                  (_HANK, *_PJREDDIE)),
        lambda: edit_cfg(architectures.yolov3_tiny(), TINY_AS_TRAINED), "letterbox"),
    "yolov3-spp": Entry(
        Published("yolov3-spp.weights", 252209544,
                  "87a1e8c85c763316f34e428f2295e1db9ed4abcec59dd9544f8052f50de327b4", _PJREDDIE),
        architectures.yolov3_spp, "letterbox"),
    "yolov4": Entry(
        Published("yolov4.weights", 257717640,
                  "e8a4f6c62188738d86dc6898d82724ec0964d0eb9d2ae0f0a9d53d65d108d562", (_ALEXEY,)),
        Published("yolov4.cfg", 12231,
                  "a6d0f8e5c62cc8378384f75a8159b95fa2964d4162e33351b00ac82e0fc46a34",
                  (_ALEXEY_CFG,))),
    "yolov4-tiny": Entry(
        Published("yolov4-tiny.weights", 24251276,
                  "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87",
                  (_ALEXEY, _HANK)),
        Published("yolov4-tiny.cfg", 3231,
                  "f858e3724962eedf3ac44e3b6cb3f0c3d9ed067c306bb831f539c578b924c90e",
                  (_ALEXEY_CFG,))),
    "yolo-fastest-1.1": Entry(
        Published("yolo-fastest-1.1.weights", 1384268,
                  "1c445c42bbd6df63edea2cc69f99667b5650d663ca11e34b116240740cd42890", (_FASTEST,)),
        Published("yolo-fastest-1.1.cfg", 9685,
                  "f6df5775c1e862998cf69046eba9265be3ae84dfe8b2caab7529823f0795bf70", (_FASTEST,))),
    "yolo-fastest-1.1-xl": Entry(
        Published("yolo-fastest-1.1-xl.weights", 3693964,
                  "fac5fb41786c1f38f04972a658443b189f48720d7d117f9a044100e98a35b0c5", (_FASTEST,)),
        Published("yolo-fastest-1.1-xl.cfg", 9696,
                  "c458427acc4fbeabceff4528ef7b65b066c0308ce599460f8ba299eba63abad3", (_FASTEST,))),
}
# fmt: on


def open_published(name: str, cfg: Path | None = None, *, with_values: bool = True) -> Model:
    """A catalog model, downloaded if need be. Without `with_values` its weights stay unread."""
    entry = CATALOG[name]
    if cfg is not None:
        model = read_bare_cfg(cfg)
    elif isinstance(entry.cfg, Published):
        model = read_bare_cfg(fetch(entry.cfg))
    else:
        model = translate_cfg(entry.cfg(), name)
    preprocessing = replace(model.preprocessing, resize=entry.resize)
    model = with_names(replace(model, preprocessing=preprocessing), COCO_NAMES)
    if not with_values:
        return model
    weights = fetch(entry.weights)
    return as_trained(with_weights(model, weights), weights)


def as_trained(model: Model, weights: Path) -> Model:
    """Correct today's yolov3-tiny.cfg for the official weights, which it does not match.

    They were trained with anchors 1, 2, 3 on the second head, and lose half their AP50
    with the 0, 1, 2 that Darknet's cfg has had since 2018.
    """
    masks = [tuple(head.mask) for head in model.graph.heads]
    if masks != [(3, 4, 5), (0, 1, 2)] or not CATALOG["yolov3-tiny"].weights.is_at(weights):
        return model
    log.info("%s was trained with mask=1,2,3 on its second head: using that, not 0,1,2.", weights)
    return with_cfg_changes(model, TINY_AS_TRAINED)
