"""The built-in YOLOv3 networks, as cfg text for any number of classes."""

from yolokit.formats.cfg_writer import CfgWriter

YOLOV3_ANCHORS = (
    (10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326),
)  # fmt: skip
_TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))


def yolov3(classes: int = 80, *, spp: bool = False) -> str:
    """Darknet-53 with heads at strides 32, 16 and 8; `spp` adds spatial pyramid pooling."""
    cfg = CfgWriter(608 if spp else 416)
    *_, stride_8, stride_16, _ = _darknet53(cfg)
    for width, mask, finer in [(512, (6, 7, 8), stride_16), (256, (3, 4, 5), stride_8)]:
        trunk = _neck(cfg, width, spp=spp and width == 512)
        cfg.head(mask, YOLOV3_ANCHORS, classes)
        cfg.join_finer(trunk, width // 2, finer)
    _neck(cfg, 128, spp=False)
    cfg.head((0, 1, 2), YOLOV3_ANCHORS, classes)
    return str(cfg)


def yolov3_spp(classes: int = 80) -> str:
    """YOLOv3 with spatial pyramid pooling before its first head."""
    return yolov3(classes, spp=True)


def yolov3_tiny(classes: int = 80) -> str:
    """Seven convolutions between pools, with heads at strides 32 and 16."""
    cfg = CfgWriter(416)
    stages = {}
    for filters in (16, 32, 64, 128, 256, 512):
        stages[filters] = cfg.conv(filters, 3)
        cfg.add("maxpool", size=2, stride=1 if filters == 512 else 2)
    cfg.conv(1024, 3)
    trunk = cfg.conv(256, 1)
    cfg.conv(512, 3)
    cfg.head((3, 4, 5), _TINY_ANCHORS, classes)
    cfg.join_finer(trunk, 128, stages[256])
    cfg.conv(256, 3)
    cfg.head((0, 1, 2), _TINY_ANCHORS, classes)
    return str(cfg)


def _darknet53(cfg: CfgWriter) -> list[int]:
    """Returns the last layer of each of the five stages."""
    cfg.conv(32, 3)
    stages = []
    for filters, blocks in [(64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)]:
        layer = cfg.conv(filters, 3, stride=2)
        for _ in range(blocks):
            cfg.conv(filters // 2, 1)
            cfg.conv(filters, 3)
            layer = cfg.shortcut(-3)
        stages.append(layer)
    return stages


def _neck(cfg: CfgWriter, width: int, *, spp: bool) -> int:
    """Three pairs of 1x1 and 3x3 convolutions. Returns the last 1x1, which feeds the next neck."""
    for pair in range(3):
        trunk = cfg.conv(width, 1)
        if spp and pair == 1:
            pools = [cfg.add("maxpool", size=5, stride=1)]
            for size in (9, 13):
                cfg.route(trunk)
                pools.append(cfg.add("maxpool", size=size, stride=1))
            cfg.route(*reversed(pools), trunk)
            cfg.conv(width, 1)
        cfg.conv(2 * width, 3)
    return trunk
