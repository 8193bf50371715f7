"""Writing a Darknet cfg layer by layer."""

from collections.abc import Sequence

from yolokit.core.heads import FIRST_CLASS


class CfgWriter:
    """Each method appends a layer or a few, and returns the number of the last."""

    def __init__(self, side: int) -> None:
        self._sections: list[str] = []
        self.add("net", batch=1, subdivisions=1, width=side, height=side, channels=3)

    def __str__(self) -> str:
        return "\n".join(self._sections)

    def add(self, kind: str, **options: object) -> int:
        lines = [f"[{kind}]", *(f"{key}={value}" for key, value in options.items())]
        self._sections.append("\n".join(lines) + "\n")
        return len(self._sections) - 2

    def conv(
        self, filters: int, size: int, stride: int = 1, activation: str = "leaky", **more: object
    ) -> int:
        options = {"filters": filters, "size": size, "stride": stride, "pad": 1, **more}
        return self.add("convolutional", batch_normalize=1, **options, activation=activation)

    def route(self, *layers: int) -> int:
        return self.add("route", layers=",".join(map(str, layers)))

    def shortcut(self, layer: int) -> int:
        return self.add("shortcut", **{"from": layer}, activation="linear")

    def join_finer(self, trunk: int, filters: int, finer: int) -> int:
        """Narrow and upsample layer `trunk`, and join it to the backbone's layer `finer`."""
        self.route(trunk)
        self.conv(filters, 1)
        return self.route(self.add("upsample", stride=2), finer)

    def head(self, mask: Sequence[int], anchors: Sequence[tuple[int, int]], classes: int) -> int:
        filters = len(mask) * (FIRST_CLASS + classes)
        self.add("convolutional", filters=filters, size=1, stride=1, pad=1, activation="linear")
        return self.add(
            "yolo",
            mask=",".join(map(str, mask)),
            anchors=format_anchors(anchors),
            classes=classes,
            num=len(anchors),
            ignore_thresh=0.7,
        )


def format_anchors(anchors: Sequence[tuple[float, float]]) -> str:
    """The value of a head's `anchors` option."""
    return ", ".join(f"{width:g},{height:g}" for width, height in anchors)
