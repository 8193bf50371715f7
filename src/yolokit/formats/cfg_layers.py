"""What each kind of Darknet layer computes, in terms of the graph's operations.

Every function takes the builder and a section, and returns the value that the layer makes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from yolokit.core import operations as op
from yolokit.core.boxes import Size
from yolokit.core.graph import MAX_MAP_VALUES, Node
from yolokit.formats.cfg import Section

_MAX_WINDOW = 255
_MAX_CHANNELS = 2**20
_MAX_NODES = 20_000
_ACTIVATIONS = {
    "relu": op.Activation("relu"),
    "relu6": op.Activation("relu6"),
    "leaky": op.Activation("leaky", 0.1),
    "relie": op.Activation("leaky", 0.01),
    "logistic": op.Activation("logistic"),
    "swish": op.Activation("swish"),
    "mish": op.Activation("mish"),
}


@dataclass
class GraphBuilder:
    """The nodes so far, with every value's channels and its size at the cfg's input size."""

    section: Section  # the one being translated
    channels: list[int]
    sizes: list[Size]
    nodes: list[Node] = field(default_factory=list)
    layer_values: list[int | None] = field(default_factory=list)  # None for a head

    def add(self, operation: op.Operation, *inputs: int) -> int:
        """Append a node and return its value."""
        sizes = [self.sizes[value] for value in inputs]
        size = op.output_size(operation, sizes)
        channels = op.output_channels(operation, [self.channels[value] for value in inputs])
        if size is None:
            cause = f"[{self.section.kind}] cannot take {' and '.join(map(str, sizes[:4]))} maps"
            remedy = "Check its options, and that width and height in [net] are multiples of 32"
            raise self.section.error(cause, remedy)
        if channels * size.width * size.height > MAX_MAP_VALUES or len(self.nodes) >= _MAX_NODES:
            cause = f"the network is past 2^30 outputs a layer or {_MAX_NODES} operations"
            raise self.section.error(cause, "Make it smaller")
        self.nodes.append(Node(operation, inputs, channels, len(self.layer_values)))
        self.channels.append(channels)
        self.sizes.append(size)
        return len(self.nodes)

    @property
    def previous(self) -> int:
        return self._resolve(-1, "") if self.layer_values else 0

    def sources(self, key: str) -> list[int]:
        """The values of the layers that option `key` lists."""
        references = self.section.integers(key)
        if not references:
            raise self.section.error(f"[{self.section.kind}] has no {key}", f"Add {key}=...")
        return [self._resolve(reference, key) for reference in references]

    def _resolve(self, reference: int, key: str) -> int:
        layer = reference + len(self.layer_values) if reference < 0 else reference
        value = self.layer_values[layer] if 0 <= layer < len(self.layer_values) else None
        if value is None:
            cause = f"layer {len(self.layer_values)} reads layer {layer}"
            raise self.section.error(cause, "It must read an earlier layer that is no head", key)
        return value

    def slice(self, value: int, start: int, stop: int) -> int:
        whole = (start, stop) == (0, self.channels[value])
        return value if whole else self.add(op.Slice(start, stop), value)

    def scale(self, value: int, factor: float) -> int:
        return value if factor == 1 else self.add(op.Scale(factor), value)

    def activate(self, value: int, default: str = "linear") -> int:
        name = self.section.text("activation", default)
        if name == "linear":
            return value
        if name not in _ACTIVATIONS:
            remedy = f"Use one of linear, {', '.join(_ACTIVATIONS)}"
            raise self.section.error(f"activation {name!r} is not supported", remedy, "activation")
        return self.add(_ACTIVATIONS[name], value)


def _stride(section: Section, default: int, key: str = "stride") -> int:
    return section.integer(key, default, 1, _MAX_WINDOW)


def _stride_yx(section: Section) -> tuple[int, int]:
    stride = _stride(section, 1)
    return _stride(section, stride, "stride_y"), _stride(section, stride, "stride_x")


def _convolutional(builder: GraphBuilder, section: Section) -> int:
    in_channels = builder.channels[builder.previous]
    filters = section.integer("filters", 1, 1, _MAX_CHANNELS)
    size = section.integer("size", 1, 1, _MAX_WINDOW)
    groups = max(1, section.integer("groups", 1))
    padding = section.integer("padding", 0, 0, _MAX_WINDOW)
    dilation = section.integer("dilation", 1, 1, _MAX_WINDOW)
    if section.integer("pad", 0):
        padding = size // 2
    if size == 1:
        dilation = 1
    if in_channels % groups or filters % groups:
        cause = f"groups={groups} does not divide {in_channels} inputs and {filters} filters"
        raise section.error(cause, "Correct groups or filters", "groups")
    if dilation > 1 and 2 * padding != size - 1:
        # Darknet sizes the output as if undilated, which is true only with this padding.
        cause = "dilation is supported only with an odd size and pad=1"
        raise section.error(cause, "Run this model with Darknet itself", "dilation")
    conv = op.Conv(
        in_channels,
        filters,
        size,
        _stride_yx(section),
        padding * dilation,
        dilation,
        groups,
        batch_norm=any([section.integer("batch_normalize", 0), section.integer("cbn", 0)]),
        stored_transposed=bool(section.integer("flipped", 0)),
    )
    return builder.activate(builder.add(conv, builder.previous), default="logistic")


def _maxpool(builder: GraphBuilder, section: Section) -> int:
    size = section.integer("size", _stride(section, 1), 1, _MAX_WINDOW)
    padding = section.integer("padding", size - 1, 0, 2 * (size - 1))
    value, pads = builder.previous, (padding // 2, padding - padding // 2)
    if section.integer("zero_pad", 0):  # not Darknet's: how PyTorch-YOLOv3 pads its pools
        value, pads = builder.add(op.ZeroPad(*pads), value), (0, 0)
    return builder.add(op.MaxPool(size, _stride_yx(section), *pads), value)


def _route(builder: GraphBuilder, section: Section) -> int:
    groups = section.integer("groups", 1, 1)
    group = section.integer("group_id", 0, 0, groups - 1)
    parts = []
    for source in builder.sources("layers"):
        width, rest = divmod(builder.channels[source], groups)
        if rest:
            cause = f"groups={groups} does not divide {builder.channels[source]} channels"
            raise section.error(cause, "Correct groups", "groups")
        parts.append(builder.slice(source, group * width, (group + 1) * width))
    return parts[0] if len(parts) == 1 else builder.add(op.Concat(), *parts)


def _shortcut(builder: GraphBuilder, section: Section) -> int:
    alpha, beta = section.number("alpha", 1), section.number("beta", 1)
    total = builder.previous
    for source in builder.sources("from"):
        channels = builder.channels[total]
        shared = min(channels, builder.channels[source])
        addend = builder.scale(builder.slice(source, 0, shared), beta)
        parts = [_add_resampled(builder, builder.slice(total, 0, shared), addend, alpha)]
        if shared < channels:
            parts.append(builder.slice(total, shared, channels))
        total = parts[0] if len(parts) == 1 else builder.add(op.Concat(), *parts)
    return builder.activate(total)


def _add_resampled(builder: GraphBuilder, base: int, addend: int, alpha: float) -> int:
    """alpha * base + addend, at the cells of `base` that the addend falls on."""
    base_width, addend_width = builder.sizes[base].width, builder.sizes[addend].width

    def subsample(value: int, step: int) -> int:
        return builder.add(op.MaxPool(1, (step, step), 0, 0), value)

    if (step := addend_width // base_width) > 1:
        addend = subsample(addend, step)
    elif (step := base_width // addend_width) > 1:
        if alpha != 1:
            addend = builder.add(op.Add(), builder.scale(subsample(base, step), alpha - 1), addend)
        return builder.add(op.Add(), base, builder.add(op.Spread(step), addend))
    return builder.add(op.Add(), builder.scale(base, alpha), addend)


def _upsample(builder: GraphBuilder, section: Section) -> int:
    scaled = builder.scale(builder.previous, section.number("scale", 1))
    return builder.add(op.Upsample(_stride(section, 2)), scaled)


def _reorg(builder: GraphBuilder, section: Section) -> int:
    stride = _stride(section, 1)
    if builder.channels[builder.previous] % stride**2:
        raise section.error("stride squared must divide the channels", "Correct it", "stride")
    return builder.add(op.Reorg(stride), builder.previous)


def _gate(builder: GraphBuilder, section: Section) -> int:
    """`[scale_channels]` and `[sam]`: layer `from` times the previous layer."""
    gate, source = builder.previous, builder.sources("from")[0]
    channels, size = builder.channels[source], builder.sizes[source]
    if section.kind == "scale_channels":
        channels, size = (1, size) if section.integer("scale_wh", 0) else (channels, Size(1, 1))
    if (builder.channels[gate], builder.sizes[gate]) != (channels, size):
        cause = f"[{section.kind}] needs a previous layer of {channels} channels and size {size}"
        raise section.error(cause, "Correct from, or the previous layer", "from")
    return builder.activate(builder.add(op.Multiply(), source, gate))


LAYERS: dict[str, Callable[[GraphBuilder, Section], int]] = {
    "convolutional": _convolutional,
    "maxpool": _maxpool,
    "route": _route,
    "shortcut": _shortcut,
    "upsample": _upsample,
    "reorg": _reorg,
    "scale_channels": _gate,
    "sam": _gate,
    "avgpool": lambda builder, section: builder.add(op.GlobalAverage(), builder.previous),
    "dropout": lambda builder, section: builder.previous,
}
