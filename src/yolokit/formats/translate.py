"""A Darknet cfg, translated into a model that lacks only its weights."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.graph import MAX_SIDE, Graph, Node
from yolokit.core.heads import FIRST_CLASS, Head
from yolokit.core.letterbox import Resize
from yolokit.core.model import Model, Preprocessing
from yolokit.core.operations import Activation, Conv
from yolokit.formats.cfg import Section, edit_cfg, parse_cfg
from yolokit.formats.cfg_heads import HEAD_KINDS, read_head, read_nms_beta, require_alike
from yolokit.formats.cfg_layers import LAYERS, GraphBuilder
from yolokit.formats.cfg_options import refuse_unsupported, warn_of_unknown

MAX_PARAMETERS = 500_000_000


def translate_cfg(text: str, file: Path | str = "cfg") -> Model:
    """The model that a cfg describes, with no weights, and class numbers for names."""
    net, *layers = parse_cfg(text, file)
    _require_known_kinds(layers, file)
    size = Size(net.integer("width", 0, 1, MAX_SIDE), net.integer("height", 0, 1, MAX_SIDE))
    channels = net.integer("channels", 0, 1)
    if channels not in (1, 3):
        raise net.error(f"channels={channels} is not supported", "Use 1 or 3", "channels")
    graph = _build_graph(GraphBuilder(net, [channels], [size]), layers)
    if graph.stored_values() > MAX_PARAMETERS:
        cause = f"has {graph.stored_values():,} parameters, over the limit of {MAX_PARAMETERS:,}"
        raise YolokitError(cause, "Check its filters and sizes", file=file)
    resize: Resize = "letterbox" if net.integer("letter_box", 0) else "stretch"
    names = tuple(map(str, range(graph.classes)))
    return Model(text, graph, {}, names, Preprocessing(size, resize))


def with_cfg_changes(model: Model, changes: Mapping[int, Mapping[str, object]]) -> Model:
    """The model with options set as `edit_cfg` sets them, and its graph made anew."""
    changed = translate_cfg(edit_cfg(model.cfg, changes))
    return replace(model, cfg=changed.cfg, graph=changed.graph)


def _require_known_kinds(layers: list[Section], file: Path | str) -> None:
    remedy = "Use a YOLOv2 or later detector, whose heads are [yolo] or [region]"
    unknown = [layer for layer in layers if layer.kind not in (*LAYERS, *HEAD_KINDS)]
    if unknown:
        kinds = ", ".join(dict.fromkeys(f"[{layer.kind[:40]}]" for layer in unknown[:20]))
        raise unknown[0].error(f"these layers are not supported: {kinds}", remedy)
    if not any(layer.kind in HEAD_KINDS for layer in layers):
        raise YolokitError("has no detection head", remedy, file=file)


def _build_graph(builder: GraphBuilder, layers: list[Section]) -> Graph:
    heads: list[Head] = []
    outputs: list[int] = []
    nms_beta = None
    for section in layers:
        builder.section = section
        refuse_unsupported(section)
        if section.kind in HEAD_KINDS:
            heads.append(read_head(section))
            require_alike(heads[-1], heads[0], section)
            outputs.append(_head_logits(builder, heads[-1], layers))
            nms_beta = read_nms_beta(section)  # the last head chooses
            builder.layer_values.append(None)
        else:
            builder.layer_values.append(LAYERS[section.kind](builder, section))
        warn_of_unknown(section)
    graph = Graph(builder.channels[0], tuple(builder.nodes), tuple(heads), tuple(outputs), nms_beta)
    return _without_unread_nodes(graph)


def _head_logits(builder: GraphBuilder, head: Head, layers: list[Section]) -> int:
    """The value that holds a head's raw logits."""
    value = builder.previous
    maker = builder.nodes[value - 1] if value else None
    if builder.channels[value] != head.channels:
        sum_ = f"{len(head.mask)} anchors x ({FIRST_CLASS} + {head.classes} classes)"
        cause = f"{builder.channels[value]} channels feed a head that needs {sum_}"
        section = layers[maker.layer] if maker else builder.section
        raise section.error(cause, f"Set filters={head.channels}", "filters")
    if not head.new_coords:
        return value
    # These cfgs apply the sigmoid in the layer before; decoding here starts from logits.
    if maker is None or maker.operation != Activation("logistic"):
        remedy = "Set activation=logistic in the layer before"
        raise builder.section.error("new_coords=1 needs a logistic input", remedy, "new_coords")
    return maker.inputs[0]


def _without_unread_nodes(graph: Graph) -> Graph:
    """Drop what no head depends on, except convolutions, which take up room in the weights."""
    needed = {0, *graph.outputs}
    for value, node in reversed(list(enumerate(graph.nodes, 1))):
        if value in needed or isinstance(node.operation, Conv):
            needed.update([value, *node.inputs])
    renumbered = {old: new for new, old in enumerate(sorted(needed))}
    nodes: tuple[Node, ...] = tuple(
        replace(node, inputs=tuple(renumbered[value] for value in node.inputs))
        for value, node in enumerate(graph.nodes, 1)
        if value in needed
    )
    return replace(graph, nodes=nodes, outputs=tuple(renumbered[old] for old in graph.outputs))
