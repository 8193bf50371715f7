"""The table in docs/limits.md against the constants that are enforced."""

import re
from pathlib import Path
from pkgutil import resolve_name

PAGE = Path(__file__).parents[2] / "docs" / "limits.md"
UNITS = {"": 1, "MiB": 2**20, "GiB": 2**30}
CONSTANTS = {
    "Pixels in an image": "media.images:MAX_PIXELS",
    "An image file": "media.images:MAX_IMAGE_BYTES",
    "Pixels in a video frame": "media.video:MAX_FRAME_PIXELS",
    "Tiles in an image": "infer.tiles:MAX_TILES",
    "A cfg or anchors file": "formats.cfg:MAX_CFG_BYTES",
    "A names file": "formats.names:MAX_NAMES_BYTES",
    "An ONNX file": "formats.exported:_MAX_ONNX_BYTES",
    "A side of the network's input": "core.graph:MAX_SIDE",
    "Layers": "formats.cfg:MAX_LAYERS",
    "Operations that the layers come to": "formats.cfg_layers:_MAX_NODES",
    "Parameters": "formats.translate:MAX_PARAMETERS",
    "Filters in a layer": "formats.cfg_layers:_MAX_CHANNELS",
    "A kernel's size": "formats.cfg_layers:_MAX_WINDOW",
    "Values that a layer puts out": "core.graph:MAX_MAP_VALUES",
    "Candidate boxes in all heads": "core.graph:MAX_CANDIDATES",
    "Classes in a model": "core.heads:MAX_CLASSES",
    "Anchors in a head": "formats.cfg_heads:_MAX_ANCHORS",
    "Files in a dataset": "data.tree:MAX_FILES",
    "Numbered classes in a dataset": "core.heads:MAX_CLASSES",
    "A YOLO label file": "data.formats.yolo_rows:_MAX_LABEL_BYTES",
    "A list of images": "core.text:MAX_TEXT_BYTES",
    "A JSON or XML file": "data.documents:MAX_DOCUMENT_BYTES",
    "A YAML file": "data.documents:_MAX_YAML_BYTES",
    "Levels of nesting in YAML": "data.documents:_MAX_YAML_DEPTH",
    "Anchors that `anchors` fits": "data.anchors:MAX_ANCHORS",
    "Candidates that `explain` shows": "explanation.trace:MAX_CANDIDATES",
    "The fixed batch of an export": "exporting.settings:_MAX_BATCH",
    "Bytes in a request to `serve`": "web.settings:ServeOptions.max_bytes",
    "Pixels in a request": "web.settings:ServeOptions.max_pixels",
    "Requests in hand": "web.settings:ServeOptions.max_queue",
    "Seconds that an upload takes": "web.uploads:UPLOAD_SECONDS",
    "Boxes of an image that enter NMS": "core.scoring:MAX_PROPOSALS",
    "The compile cache": "infer.engines.compile_cache:MAX_CACHE_BYTES",
}


def test_the_stated_limits_are_the_enforced_ones():
    rows = re.findall(r"^\| ([^|,;]+)[^|]* \| ([\d,]+) ?(\w*) \|$", PAGE.read_text("utf-8"), re.M)
    stated = {what: int(number.replace(",", "")) * UNITS[unit] for what, number, unit in rows}
    assert stated == {what: resolve_name(f"yolokit.{name}") for what, name in CONSTANTS.items()}
