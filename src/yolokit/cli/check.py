"""`yolokit check`."""

import logging
from typing import TYPE_CHECKING

import yolokit
from yolokit.cli.data_options import DataArgument, DataFlags
from yolokit.cli.options import JsonFlag, ModelFlags, keywords, print_json, print_table, print_text
from yolokit.data.findings import by_kind

if TYPE_CHECKING:
    from yolokit.data.checks import Checkup
    from yolokit.data.dataset import Dataset

log = logging.getLogger(__name__)

_EXAMPLES = 5


def command(
    data: DataArgument,
    /,
    *,
    out: str | None = None,
    model: str | None = None,
    strict: bool = False,
    json: JsonFlag = False,
    reading: DataFlags | None = None,
    loading: ModelFlags | None = None,
) -> int:
    """Show a dataset's splits and classes, and what is wrong with it.

    Args:
        out: A folder in which to write an HTML report.
        model: The model or cfg whose input size and anchors apply. The default is yolov3.
        strict: Exit with status 1 if there is any finding.
    """
    checkup = yolokit.check(data, out, model, **keywords(reading, loading))
    if json:
        print_json(checkup.to_json())
    else:
        _print_counts(checkup.dataset)
        _print_findings(checkup)
    if out is not None:
        log.info("The report is check.html in %s", out)
    return strict and bool(checkup.findings)


def _print_counts(dataset: "Dataset") -> None:
    splits = dataset.splits.values()
    print_text(f"{dataset.path}: {dataset.format} format, {len(dataset.names)} classes\n")
    columns = [[len(s), len(s.objects), *s.class_counts.tolist()] for s in splits]
    labels = ["images", "boxes", *(f"  {name}" for name in dataset.names)]
    rows = zip(labels, *([f"{count:,}" for count in column] for column in columns), strict=True)
    print_table(["", *dataset.splits], rows)


def _print_findings(checkup: "Checkup") -> None:
    if not checkup.findings:
        print_text("\nNothing is wrong.")
    for kind, findings in by_kind(checkup.findings).items():
        effect = " (stops training)" if findings[0].blocking else ""
        print_text(f"\n{kind.replace('_', ' ').capitalize()}: {len(findings):,}{effect}")
        for finding in findings[:_EXAMPLES]:
            print_text(f"  {finding}")
        if len(findings) > _EXAMPLES:
            print_text(f"  and {len(findings) - _EXAMPLES:,} more, which --json lists")
