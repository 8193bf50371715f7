from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import yolokit
from tests.support.datasets import IMAGE, build, coco
from yolokit.reports.plots import bar_plot, line_plot

NAME = '"><script>x</script>猫&amp;'
FILE = "<img src=x onerror=y>'.jpg"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("report", ["check", "eval"])
def test_pages_stand_alone_and_names_stay_text(tmp_path, report):
    labels = coco({1: FILE}, {1: NAME}, [(1, 1), (1, 1, {"bbox": [5, 5, 1, 20]})])
    results = [{"image_id": 1, "category_id": 1, "bbox": [80, 30, 40, 40], "score": 0.5}]
    build(tmp_path, {f"set/{FILE}": IMAGE, "set/x.json": labels, "results.json": results})
    yolokit.check(tmp_path / "set", tmp_path)
    yolokit.evaluate(tmp_path / "results.json", tmp_path / "set", out=tmp_path)
    page = Page(tmp_path / f"{report}.html")
    assert NAME in page.text
    assert FILE in page.text
    assert {"svg", "img", "table"} <= set(page.tags)
    assert "script" not in page.tags
    assert not [key for key, _ in page.attributes if key.startswith("on")]
    assert all(
        value.startswith("data:") for key, value in page.attributes if key in ("src", "href")
    )


def test_a_report_of_no_detections_and_no_images(tmp_path):
    build(tmp_path, {"x.json": coco({1: "a.jpg"}, {1: "cat"}, [(1, 1)]), "results.json": []})
    yolokit.evaluate(tmp_path / "results.json", tmp_path / "x.json", out=tmp_path / "out")
    assert "Confusion matrix" in Page(tmp_path / "out/eval.html").text


def test_lines_span_the_axes_and_skip_gaps():
    plot = ElementTree.fromstring(
        line_plot("t", {"a": ([0, 5, 10], [0, float("nan"), 1])}, "x", "y")
    )
    rules = [{key: float(line.get(key)) for key in ("x1", "y1")} for line in plot.iter("line")]
    xs, ys = [rule["x1"] for rule in rules], [rule["y1"] for rule in rules]
    assert plot.find("svg/path").get("d") == f"M{min(xs):g} {max(ys):g}L{max(xs):g} {min(ys):g}"


@pytest.mark.parametrize("values", [[], [3], [0, 0], [1e-9, 2e-9], [-5, 1e9]])
def test_any_values_can_be_plotted(values):
    plot = line_plot("t", {"a": (range(len(values)), values)}, "x", "y")
    assert "nan" not in plot
    assert 4 <= plot.count("<line") <= 20


def test_bars_are_in_proportion():
    plot = ElementTree.fromstring(bar_plot("t", ["a", "b"], {"x": [1, 4], "y": [2, 0]}))
    widths = [float(bar.get("width")) for bar in plot.iter("rect")]
    assert [width / widths[0] for width in widths] == pytest.approx([1, 2, 4, 0], abs=0.01)
