import math
import re

import pytest
from playwright.sync_api import expect

import yolokit
from tests.support.browser import chromium, fits_window, watched_page
from tests.support.models import SMALL_CFG, write_model
from tests.support.painted import labelled, paint, painted_detector
from tests.support.pictures import scene


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    with watched_page(browser, tmp_path.as_uri()) as page:

        def explain(*arguments, **options):
            page.goto(yolokit.explain(*arguments, out=tmp_path / "out", **options).path.as_uri())
            expect(page.locator("[data-stage=all] b")).not_to_be_empty()
            return page

        yield explain


def test_the_sliders_move_the_funnel(show, small_model, photo):
    detector = yolokit.load(small_model, names=["</script>", "<!--", "<b>"])
    page = show(detector, photo)
    for conf, step in [(0.25, 9), (0.1, 4), (0.4, 16)]:
        page.fill("#conf", str(conf))
        page.fill("#iou", str(step))
        above, kept = (len(detector(photo, conf=conf, iou=iou)) for iou in (1, step / 20))
        expect(page.locator("#stages b")).to_have_text([str(n) for n in (240, above, kept, kept)])
    for button in page.locator("#stages button").all():
        button.click()
    page.set_viewport_size({"width": 360, "height": 740})
    assert fits_window(page)


def calculate(text):
    python = text.translate(str.maketrans({"−": "-", "×": "*", "²": "**2", "σ": "s"}))
    return eval(python, {"exp": math.exp, "s": lambda x: 1 / (1 + math.exp(-x))})


@pytest.mark.parametrize("head", ["", "scale_x_y=1.2", "scale_x_y=2\nnew_coords=1"])
def test_each_formula_comes_to_its_result(show, tmp_path, head):
    cfg = SMALL_CFG.replace("[yolo]", f"[yolo]\n{head}")
    if "new_coords" in head:
        cfg = cfg.replace("activation=linear\n[yolo]", "activation=logistic\n[yolo]")
    page = show(write_model(tmp_path / "m.weights", cfg), scene(300, 120), resize="letterbox")
    for button in page.locator("#box-list button").all()[:3]:
        button.click()
        formulas = page.locator(".formula").all_inner_texts()[1:-1]
        assert len(formulas) == 11
        for formula in formulas:
            *_, filled, result = formula.split(" = ")
            slack = 0.4 if re.match(r"[xywh]\d? ", formula) else 0.002
            assert calculate(filled) == pytest.approx(calculate(result), abs=slack), formula


def test_clicking_a_box_shows_whom_it_suppressed(show):
    seen = [((0, 0, 30, 30), 0.99, (0, 1, 0)), ((60, 60, 120, 120), 0.8, (1, 0, 0))]
    seen.append(((60, 60, 120, 108), 0.5, (1, 0, 0)))
    page = show(painted_detector(lambda _: seen), paint(256, 256, []))
    side = page.locator("#view").bounding_box()["width"]
    page.click("#view", position={"x": 0.7 * side, "y": 0.7 * side})
    expect(page.locator("#inspector")).to_contain_text("cell (5, 5), anchor 2 (24×30)")
    page.get_by_role("button", name="red 0.50, overlap 0.80").click()
    expect(page.locator("#inspector")).to_contain_text("Suppressed by red 0.80")


def test_objects_and_recipes(show, tmp_path):
    objects = [((40, 40, 128, 112), 0), ((200, 200, 206, 206), 1)]
    image = labelled(tmp_path, paint(256, 256, objects), objects)
    page = show(painted_detector(), image, tmp_path)
    expect(page.locator("summary")).to_contain_text(["red found", "green too small"])
    page.get_by_role("button", name="darknet").click()
    cells = ["0", "(2, 2)", "3 (44×36)", "0.625", "0.375", "0.000", "0.000"]
    expect(page.locator("details[open] td:visible")).to_have_text(cells)


def test_an_image_with_nothing_in_it(show):
    expect(show(painted_detector(), paint(64, 64, [])).locator("#inspector")).to_contain_text(
        "No box"
    )
