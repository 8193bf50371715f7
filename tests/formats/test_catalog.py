import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import yolokit
from yolokit.formats.catalog import CATALOG, COCO_NAMES
from yolokit.formats.download import Published, fetch

CONTENT = bytes(range(256)) * 4000


class Mirrors(BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.split("/")[1]
        self.server.asked.append(kind)
        body = {"html": b"<html>Moved</html>", "forged": CONTENT[::-1], "long": CONTENT * 2}.get(
            kind, CONTENT
        )
        self.send_response(404 if kind == "missing" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:1000] if kind in ("cut", "missing") else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirrors(tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirrors) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def offered_by(*kinds):
            folders = tuple(f"http://127.0.0.1:{server.server_port}/{kind}/" for kind in kinds)
            return Published(
                "x.weights", len(CONTENT), hashlib.sha256(CONTENT).hexdigest(), folders
            )

        yield offered_by, server.asked
        server.shutdown()


def test_each_address_is_tried_and_the_file_is_fetched_once(mirrors):
    offered_by, asked = mirrors
    kinds = ["missing", "html", "cut", "forged", "long", "good"]
    for _ in range(2):
        assert fetch(offered_by(*kinds, "unneeded")).read_bytes() == CONTENT
    assert asked == kinds


def test_a_damaged_cached_file_is_fetched_again(mirrors):
    published = mirrors[0]("good")
    fetch(published).write_bytes(CONTENT[::-1])
    assert fetch(published).read_bytes() == CONTENT


def test_failure_says_which_file_to_put_where(mirrors, tmp_path):
    with pytest.raises(yolokit.YolokitError) as raised:
        fetch(mirrors[0]("html", "cut", "missing"))
    folder = tmp_path / "cache" / "models"
    for part in [
        "checksum",
        "connection failed",
        "status 404",
        "Put x.weights",
        str(folder),
        "YOLOKIT_MODELS",
    ]:
        assert part in str(raised.value)
    assert not list(folder.iterdir())


def test_the_offline_folder_comes_first(mirrors, tmp_path, monkeypatch):
    offered_by, asked = mirrors
    for folder, content in [("a", b"another file"), ("b/deep", CONTENT)]:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "x.weights").write_bytes(content)
    monkeypatch.setenv("YOLOKIT_MODELS", str(tmp_path))
    assert fetch(offered_by("good")) == tmp_path / "b/deep/x.weights"
    assert not asked


@pytest.mark.parametrize("name", ["yolo-fastest-1.1", "yolo-fastest-1.1-xl"])
def test_a_catalog_model_detects_by_name(shared, real_model, monkeypatch, name):
    assert CATALOG[name].weights.is_at(real_model(name))
    assert CATALOG[name].cfg.is_at(real_model(name).with_suffix(".cfg"))
    monkeypatch.setenv("YOLOKIT_MODELS", str(shared / "models"))
    assert "bicycle" in yolokit.load(name)(shared / "media/photos/dog.jpg").labels
    assert list(COCO_NAMES) == real_model(name).with_suffix(".names").read_text().splitlines()


@pytest.mark.parametrize("name", ["yolov4", "yolov4-tiny"])
def test_published_cfg_checksums(shared, name):
    assert CATALOG[name].cfg.is_at(shared / "cfg" / "alexeyab" / f"{name}.cfg")
