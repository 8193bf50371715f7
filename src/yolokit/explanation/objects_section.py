"""The part of the page about labelled objects: each one's verdict and training targets."""

from collections import Counter
from typing import Any

from yolokit.core.arrays import Integers
from yolokit.explanation.facts import rounded
from yolokit.explanation.labels import Labels
from yolokit.explanation.targets import RECIPES, Lesson, lessons
from yolokit.explanation.trace import Trace
from yolokit.explanation.verdicts import Verdict
from yolokit.infer.detections import describe
from yolokit.reports.page import Html, join, note, section, table, tag

_MAX_LISTED = 12  # ignored candidates; the picture shows them all
_RULES = {
    "default": "Positives: every anchor within a factor of 4 of the box, and always the closest. "
    "Ignored: boxes already over IoU 0.6.",
    "classic": "Positives: each head's closest anchor. Ignored: others with shape IoU over 0.5.",
    "darknet": "Positive: the closest anchor of all. Ignored: boxes already over ignore_thresh.",
}


def objects_section(
    trace: Trace, labels: Labels, verdicts: list[Verdict]
) -> tuple[Html, list[dict[str, Any]]]:
    """The markup, and the facts from which the script draws the chosen object."""
    title, settings = "3. The labelled objects", trace.detector.settings
    if not verdicts:
        return section(title, note("The dataset has no object in this image.")), []
    taught = lessons(trace, labels)
    summary = (
        f"At --conf {settings.conf:g} and --iou {settings.iou:g}: "
        f"{describe(Counter(verdict.cause for verdict in verdicts))}. An object is found by a "
        "box of its class with IoU of 0.5 or more. Each remedy was run before it was printed."
    )
    buttons = (tag("button", recipe, data_recipe=recipe) for recipe in RECIPES)
    legend = note("White: this object. Green: positives. Yellow: ignored cells. Red: misses.")
    viewer = tag("div", tag("nav", "Recipe", *buttons), tag("canvas", id="taught"), legend)
    entries = (_entry(trace, *pair) for pair in zip(verdicts, taught, strict=True))
    both = tag("div", viewer, tag("div", *entries, id="objects"), class_="beside")
    facts = [
        {
            "inInput": rounded(trace.to_input(box), 2),
            "found": verdict.cause == "found",
            "lessons": {
                recipe: {"positives": lesson.positives.tolist(), "ignored": lesson.ignored.tolist()}
                for recipe, lesson in by_recipe.items()
            },
        }
        for box, verdict, by_recipe in zip(labels.boxes, verdicts, taught, strict=True)
    ]
    return section(title, note(summary), both), facts


def _entry(trace: Trace, verdict: Verdict, taught: dict[str, Lesson]) -> Html:
    is_found = verdict.cause == "found"
    mark = tag("span", verdict.cause, class_="found" if is_found else "missed")
    if verdict.remedy:
        remedy = join([" Found with ", tag("code", verdict.flags), "."])
    else:
        is_hopeless = verdict.cause not in ("found", "unknown class", "filtered out")
        remedy = join([" No threshold or tile size that was tried finds it." * is_hopeless])
    heading = tag("summary", tag("b", verdict.label), " ", mark, tag("p", verdict.sentence, remedy))
    parts = (
        tag("div", note(_RULES[recipe]), *_lesson(trace, lesson), data_lesson=recipe)
        for recipe, lesson in taught.items()
    )
    return tag("details", heading, *parts, name="object")


def _lesson(trace: Trace, lesson: Lesson) -> list[Html]:
    through_sigmoid = trace.detector.priors.new_coords
    sides = ["σ(tw)", "σ(th)"] if through_sigmoid else ["tw", "th"]
    rows = [
        [*place, *(f"{value:.3f}" for value in values)]
        for place, values in zip(_places(trace, lesson.positives), lesson.targets, strict=True)
    ]
    positives = table(["head", "cell", "anchor", "σ(tx)", "σ(ty)", *sides], rows)
    listed = _places(trace, lesson.ignored[:_MAX_LISTED])
    ignored = ["head {}, cell {}, anchor {}".format(*place) for place in listed]
    if len(lesson.ignored) > _MAX_LISTED:
        ignored.append(f"and {len(lesson.ignored) - _MAX_LISTED} more")
    return [
        positives
        if rows
        else note("No positives: other objects took its anchors, or none has it."),
        note(f"Ignored: {'; '.join(ignored) or 'none'}."),
    ]


def _places(trace: Trace, candidates: Integers) -> list[tuple[int, str, str]]:
    """Each candidate's head, cell and anchor."""
    addresses = map(trace.address, candidates.tolist())
    anchors = trace.detector.priors.anchor_wh[candidates].tolist()
    return [
        (at.head, f"({at.column}, {at.row})", f"{at.anchor} ({width:.0f}×{height:.0f})")
        for at, (width, height) in zip(addresses, anchors, strict=True)
    ]
