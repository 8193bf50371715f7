import json

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, fits_window, watched_page
from tests.support.pictures import scene
from yolokit.media.images import encode_image, image_size

JPEG = encode_image(scene(320, 240))
NAME = "<b>photo.jpg"
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server.address) as tab:
        tab.goto(server.address)
        expect(tab.locator("#model")).to_contain_text("small: 3 classes")
        yield tab


def download(page, button):
    with page.expect_download() as started:
        page.click(button)
    return started.value.path()


def test_drop_adjust_filter_and_download(page, detector):
    page.evaluate(DROP, [NAME, list(JPEG)])
    expect(page.locator("#status")).to_contain_text(f"{NAME}, 320×240: {len(detector(JPEG))} found")
    page.fill("#conf", "0.15")
    page.fill("#iou", "0.2")
    page.get_by_label("cat").uncheck()
    expected = detector(JPEG, conf=0.15, iou=0.2, classes=[1, 2])
    assert json.loads(download(page, "#save-json").read_text()) == {
        **expected.to_dict(),
        "source": NAME,
    }
    expect(page.locator("#status")).to_contain_text(f": {len(expected)} found")
    assert image_size(download(page, "#save-image")) == (320, 240)
    expect(page.locator("#classes")).to_contain_text(detector.names[1])
    expect(page.locator("main img, main b")).to_have_count(0)
    page.set_viewport_size({"width": 360, "height": 740})
    assert fits_window(page)


def test_a_bad_file_is_named_and_the_others_are_done(page):
    files = [
        {"name": n, "mimeType": "image/jpeg", "buffer": b}
        for n, b in [("a.jpg", b"?"), ("b.jpg", JPEG)]
    ]
    page.set_input_files("#files", files)
    expect(page.locator("#problem")).to_contain_text("a.jpg: the image cannot be read")
    page.get_by_role("button", name="b.jpg").click()
    expect(page.locator("#status")).to_contain_text("b.jpg, 320×240")
    expect(page.locator("#problem")).to_be_hidden()


def test_the_explanation_opens_and_runs(page, detector):
    page.evaluate(DROP, [NAME, list(JPEG)])
    with page.expect_popup() as opened:
        page.click("#explain")
    expect(opened.value.locator("[data-stage=kept] b")).to_have_text(str(len(detector(JPEG))))
    expect(opened.value.locator("h1")).to_have_text(NAME)


def test_the_camera(page):
    page.click("#camera")
    for _ in range(3):
        page.wait_for_event("requestfinished", lambda request: "camera.jpg" in request.url)
    expect(page.locator("#status")).to_contain_text("camera.jpg, 640×480")
    page.get_by_role("button", name="Stop camera").click()
    expect(page.locator("#camera")).to_have_text("Use camera")


def test_the_api_docs_need_nothing_from_outside(page):
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("/detect").first).to_be_visible(timeout=20_000)


def test_signing_in(browser, start):
    server = start(token="sesame")
    with watched_page(browser, server.address) as page:
        page.goto(server.address)
        for token, shown in [("wrong", "token is missing or wrong"), ("sesame", "3 classes")]:
            page.fill("#token", token)
            page.keyboard.press("Enter")
            expect(page.locator("#model")).to_contain_text(shown)
        page.evaluate(DROP, [NAME, list(JPEG)])
        expect(page.locator("#status")).to_contain_text("found")
