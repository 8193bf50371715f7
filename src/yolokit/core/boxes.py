"""Box geometry, on numpy arrays and torch tensors alike.

Boxes lie along the last axis and the other axes broadcast, so `iou(a[:, None], b[None])`
compares every pair. Both arguments of a function are in the same frame.
"""

from typing import NamedTuple

from yolokit.core.arrays import Array, namespace

_TINY = 1e-12  # keeps 0 / 0 at 0 for boxes without area


class Size(NamedTuple):
    """The width and height of an image, an input or a grid."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


def cxcywh_to_xyxy(cxcywh: Array) -> Array:
    """[..., 4] centres and sides to [..., 4] corners."""
    centre, half = cxcywh[..., :2], cxcywh[..., 2:] / 2
    return namespace(cxcywh).concatenate([centre - half, centre + half], axis=-1)


def xyxy_to_cxcywh(xyxy: Array) -> Array:
    """[..., 4] corners to [..., 4] centres and sides."""
    centre = (xyxy[..., :2] + xyxy[..., 2:]) / 2
    return namespace(xyxy).concatenate([centre, sides(xyxy)], axis=-1)


def sides(xyxy: Array) -> Array:
    """[..., 4] corners to [..., 2] width and height."""
    return xyxy[..., 2:] - xyxy[..., :2]


def area(xyxy: Array) -> Array:
    """[..., 4] corners to [...] areas."""
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def clip_boxes(xyxy: Array, size: Size) -> Array:
    """Cut [..., 4] corners to an image. A box wholly outside is left without area."""
    xp = namespace(xyxy)
    limits = xp.asarray([*size, *size], dtype=xyxy.dtype, device=xyxy.device)
    return xp.minimum(xyxy.clip(min=0), limits)


def intersection(a_xyxy: Array, b_xyxy: Array) -> Array:
    """The area that boxes share, [...]."""
    xp = namespace(a_xyxy)
    # Axis by axis: numpy is several times slower on an innermost axis of length two.
    width, height = (
        xp.minimum(a_xyxy[..., axis + 2], b_xyxy[..., axis + 2])
        - xp.maximum(a_xyxy[..., axis], b_xyxy[..., axis])
        for axis in (0, 1)
    )
    return width.clip(min=0) * height.clip(min=0)


def iou(a_xyxy: Array, b_xyxy: Array) -> Array:
    """Intersection over union, [...]."""
    shared = intersection(a_xyxy, b_xyxy)
    return shared / (area(a_xyxy) + area(b_xyxy) - shared + _TINY)


def shape_iou(a_wh: Array, b_wh: Array) -> Array:
    """IoU of [..., 2] widths and heights with their centres aligned, [...]."""
    xp = namespace(a_wh)
    shared = xp.minimum(a_wh[..., 0], b_wh[..., 0]) * xp.minimum(a_wh[..., 1], b_wh[..., 1])
    return shared / (a_wh[..., 0] * a_wh[..., 1] + b_wh[..., 0] * b_wh[..., 1] - shared + _TINY)


def centre_distance_ratio(a_xyxy: Array, b_xyxy: Array) -> Array:
    """DIoU's penalty: squared centre distance over the enclosing box's squared diagonal, [...]."""
    xp = namespace(a_xyxy)
    distance, diagonal = 0.0, _TINY
    for axis in (0, 1):
        a1, a2 = a_xyxy[..., axis], a_xyxy[..., axis + 2]
        b1, b2 = b_xyxy[..., axis], b_xyxy[..., axis + 2]
        distance = distance + ((a1 + a2 - b1 - b2) / 2) ** 2
        diagonal = diagonal + (xp.maximum(a2, b2) - xp.minimum(a1, b1)) ** 2
    return distance / diagonal
