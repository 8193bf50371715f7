"""The page: one file that holds its pictures, numbers, style and script."""

import json
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np

from yolokit.core.arrays import Pixels
from yolokit.explanation.facts import page_facts
from yolokit.explanation.funnel import MAX_BOXES, Funnel
from yolokit.explanation.labels import Labels
from yolokit.explanation.objects_section import objects_section
from yolokit.explanation.trace import Trace
from yolokit.explanation.verdicts import Verdict
from yolokit.infer.detector import Detector
from yolokit.media.frames import Frame
from yolokit.media.images import read_image
from yolokit.reports.page import Html, document, inline, note, section, style_sheet, tag
from yolokit.reports.pictures import embedded

_STATIC = Path(__file__).parent / "static"
_SCRIPTS = ("canvas.js", "heads.js", "inspector.js", "funnel.js", "objects.js")
_POLICY = "default-src 'none'; img-src data:; script-src {}; style-src {}"
_LONGEST_SIDE = 1400


def explanation_page(detector: Detector, frame: Frame) -> str:
    """The page for an image without labels."""
    return render(Funnel.of(Trace.record(detector, frame)))


def render(funnel: Funnel, labelled: tuple[Labels, list[Verdict]] | None = None) -> str:
    """The whole document."""
    trace = funnel.trace
    objects, object_facts = objects_section(trace, *labelled) if labelled else (None, [])
    facts = json.dumps({**page_facts(funnel), "objects": object_facts}, separators=(",", ":"))
    title = Path(trace.frame.source or "image").name  # the folder stays private if it is shared
    return document(
        f"{title}, explained",
        _style(),
        _POLICY.format(*inline_sources()),
        tag("h1", title),
        note(f"One pass over the whole image, without tiles: {trace.detector.engine.description}."),
        _way_in(trace),
        _funnel(funnel),
        objects,
        # Without a "<", no name in the data can end the element.
        tag("script", Html(facts.replace("<", "\\u003c")), type="application/json", id="facts"),
        tag("script", _script(), type="module"),
    )


@cache
def inline_sources() -> tuple[str, str]:
    """How a content security policy names the page's script and its style."""
    digests = (sha256(text.encode()).digest() for text in (_script(), _style()))
    script, style = (f"'sha256-{b64encode(digest).decode()}'" for digest in digests)
    return script, style


def _script() -> Html:
    return inline(*(_STATIC / name for name in _SCRIPTS))


def _style() -> Html:
    return style_sheet(_STATIC / "page.css")


def _way_in(trace: Trace) -> Html:
    placement, preprocessing = trace.placement, trace.detector.model.preprocessing
    fitting = f"stretched to {placement.input_size}"
    if preprocessing.resize == "letterbox":
        fitting = f"scaled to {placement.resized} and padded to {placement.input_size}"
    story = (
        f"The {trace.picture.size} image is {fitting}. Each head lays a grid over that input, "
        "and each cell makes one candidate box from each of the head's anchors. The glow is a "
        "cell's highest objectness. Point at a cell to see its anchors."
    )
    pictures = [
        _picture("input", read_image(trace.input_pixels), "The network's input"),
        _picture("original", trace.picture.pixels, "The image", hidden=""),
    ]
    heads = tag(
        "div", tag("figure", *pictures, tag("figcaption", "The network's input")), id="heads"
    )
    return section("1. The way in", note(story), heads)


def _funnel(funnel: Funnel) -> Html:
    cut_short = None
    if funnel.lowest_conf > funnel.trace.detector.settings.conf:
        lowest = f"{funnel.lowest_conf:.3g}"
        cut_short = note(f"The page holds the best {MAX_BOXES:,} boxes: those above {lowest}.")
    return section("2. The funnel", cut_short, inline(_STATIC / "funnel.html"))


def _picture(name: str, pixels: Pixels, description: str, **attributes: str) -> Html:
    if (scale := _LONGEST_SIDE / max(pixels.shape)) < 1:
        size = [max(1, round(side * scale)) for side in pixels.shape[1::-1]]
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA))
    return embedded(pixels, id=name, alt=description, **attributes)
