"""`yolokit info`."""

from typing import Any

import yolokit
from yolokit.cli.options import (
    JsonFlag,
    ModelArgument,
    ModelFlags,
    keywords,
    print_json,
    print_table,
    print_text,
)


def command(
    model: ModelArgument, /, *, json: JsonFlag = False, loading: ModelFlags | None = None
) -> None:
    """Show a model's layers, parameters, FLOPs and heads. A cfg alone will do."""
    facts = yolokit.info(model, **keywords(loading))
    if json:
        print_json(facts)
        return
    print_table(["layer", "output", "parameters", "MFLOPs"], map(_layer_row, facts["layers"]))
    print_text("")
    print_table(["head", "grid", "stride", "candidates", "anchors"], map(_head_row, facts["heads"]))
    print_text(
        "\n{width}x{height}x{channels} input ({resize}), {classes} classes, "
        "{parameters:,} parameters, {0:.2f} GFLOPs, {candidates:,} candidates".format(
            facts["flops"] / 1e9, **facts
        )
    )


def _layer_row(layer: dict[str, Any]) -> list[str]:
    return [
        f"{layer['layer']:>3} {layer['kind']}",
        "x".join(map(str, layer["output"] or ())),
        f"{layer['parameters']:,}" if layer["parameters"] else "",
        f"{layer['flops'] / 1e6:,.1f}" if layer["flops"] else "",
    ]


def _head_row(head: dict[str, Any]) -> list[str]:
    anchors = " ".join(f"{width:g}x{height:g}" for width, height in head["anchors"])
    grid = "x".join(map(str, head["grid"]))
    return [head["kind"], grid, f"{head['stride']:g}", f"{head['candidates']:,}", anchors]
