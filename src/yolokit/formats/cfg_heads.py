"""The `[yolo]` and `[region]` sections of a cfg."""

from yolokit.core.heads import MAX_CLASSES, Head
from yolokit.formats.cfg import Section, parse_cfg

HEAD_KINDS = ("yolo", "region")
_MAX_ANCHORS = 1000
_GREEDY_NMS_BETA = 0.6


def read_head(section: Section) -> Head:
    """The head that a `[yolo]` or `[region]` section describes."""
    classes = section.integer("classes", 20, 1, MAX_CLASSES)
    count = section.integer("num", 1, 1, _MAX_ANCHORS)
    sides = section.numbers("anchors")
    anchors = tuple(zip(sides[0::2], sides[1::2], strict=False))[:count]
    mask = tuple(section.kind == "yolo" and section.integers("mask") or range(count))  # noqa: RUF021
    if len(sides) % 2 or min(sides, default=0) <= 0:
        cause = "anchors must be pairs of positive widths and heights"
        raise section.error(cause, "Write them as anchors=10,13, 16,30, ...", "anchors")
    if not 0 <= min(mask) <= max(mask) < len(anchors):
        cause = f"the head uses anchors {min(mask)} to {max(mask)} of {len(anchors)}"
        raise section.error(cause, "Make mask, anchors and num agree", "mask")
    if section.kind == "region":
        section.integer("coords", 4, 4, 4)
        softmax = bool(section.integer("softmax", 0))
        return Head(anchors, mask, classes, kind="region", softmax=softmax)
    scale_xy = section.number("scale_x_y", 1)
    if scale_xy <= 0:
        raise section.error("scale_x_y must be positive", "Correct it", "scale_x_y")
    new_coords = bool(section.integer("new_coords", 0))
    ignore_iou = section.number("ignore_thresh", 0.5)
    return Head(anchors, mask, classes, scale_xy, new_coords, ignore_iou=ignore_iou)


def read_nms_beta(section: Section) -> float | None:
    """The exponent of NMS's distance term, or None for plain IoU."""
    match section.text("nms_kind", "default"):
        case "default":
            return None
        case "greedynms":
            return _GREEDY_NMS_BETA
        case "diounms" if (beta := section.number("beta_nms", 0.6)) > 0:
            return beta
        case kind:
            remedy = "Use default, greedynms, or diounms with a positive beta_nms"
            raise section.error(f"nms_kind={kind} is not supported", remedy, "nms_kind")


def require_alike(head: Head, first: Head, section: Section) -> None:
    """Raise unless a head decodes as the network's first does."""
    for key in ("classes", "new_coords", "softmax"):
        ours, theirs = int(getattr(head, key)), int(getattr(first, key))
        if ours != theirs:
            cause = f"{key}={ours} differs from the first head's {key}={theirs}"
            raise section.error(cause, "Give every head the same value", key)


def head_layers(cfg: str) -> list[int]:
    """The layer number of each head."""
    sections = parse_cfg(cfg)[1:]
    return [layer for layer, section in enumerate(sections) if section.kind in HEAD_KINDS]
