import json
import re
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.support.pictures import scene
from yolokit.media.images import encode_image

JPEG = encode_image(scene(320, 240))


def test_the_answer_is_the_line_that_detect_prints(run, small_model, photo, server):
    printed = json.loads(run("detect", small_model, photo, "--json", "--precision", "float32").out)
    answer = server.ask(body=photo.read_bytes()).body
    assert answer["detections"] and answer.keys() == printed.keys()
    for served, found in zip(answer["detections"], printed["detections"], strict=True):
        assert {**served, "label": found["label"]} == found


def test_settings_in_a_query_or_a_form(server, detector):
    settings = {"conf": 0.1, "iou": 0.7, "classes": ["cat", "2"], "multi_label": True}
    expected = {**detector(JPEG, **settings).to_dict(), "source": "../猫.jpg"}
    address, files = f"{server.address}/detect", {"any": ("../猫.jpg", JPEG)}
    with requests.Session() as session:
        session.trust_env = False
        assert session.post(address, params=settings, files=files).json() == expected
        assert session.post(address, data=settings, files=files).json() == expected
        assert session.post(address, data={"conf": 9}, files=files).status_code == 422
        assert session.post(address, files={"a": JPEG, "b": JPEG}).status_code == 400
        assert "no file" in session.post(address, files={"conf": (None, "1")}).text


def test_many_clients_each_get_their_own_answer(server, detector):
    images = [encode_image(scene(200 + seed, 150, seed)) for seed in range(48)]
    with ThreadPoolExecutor(16) as clients:
        answers = list(clients.map(lambda image: server.ask(body=image).body, images))
    assert answers == [detector(image).to_dict() for image in images]


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        ("", b"", 400, "empty"),
        ("", b"<html>", 400, "it is not JPEG"),
        ("", JPEG[:200], 400, "cannot be read"),
        ("", JPEG[: len(JPEG) // 2], 400, "cut short"),
        ("", b"P5 9000 9000 255\n", 413, "9000x9000"),
        ("", b"P5 90000 90000 255\n", 413, "pixels"),
        ("?conf=2", JPEG, 422, "conf"),
        ("?conf=nan", JPEG, 422, "conf"),
        ("?confidence=0.5", JPEG, 422, "confidence"),
        ("?classes=cta", JPEG, 422, "include cat"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
@pytest.mark.parametrize("route", ["/detect", "/explain"])
def test_a_refusal_names_its_cause(server, route, query, body, status, cause):
    answer = server.ask(route + query, body)
    assert (answer.status, cause in answer.body["detail"]) == (status, True)


def test_a_broken_form_is_refused(server):
    for kind in ("multipart/form-data", "multipart/form-data; boundary=x"):
        assert server.ask(body=JPEG, content_type=kind).status == 400


def test_no_path_or_address_from_a_client_is_opened(server, photo):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        for name in (str(photo), f"http://127.0.0.1:{listener.getsockname()[1]}/photo.jpg"):
            assert server.ask(body=name.encode()).status == 400
            assert server.ask(f"/detect?name={name}", b"").status == 400
            assert server.ask(f"/detect?url={name}", b"").status == 422
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert server.ask("/static/../app.py").status == 404


def test_limits_on_bytes_and_pixels(start):
    assert start(max_bytes=len(JPEG), max_pixels=320 * 240).ask(body=JPEG).status == 200
    assert start(max_pixels=320 * 240 - 1).ask(body=JPEG).status == 413
    small = start(max_bytes=len(JPEG) - 1)
    assert small.ask(body=JPEG).status == 413
    assert small.ask(body=iter([JPEG[:99], JPEG[99:]])).status == 413  # chunked: no stated length


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_full_queue_answers_503_and_recovers_when_a_client_leaves(start):
    server = start(max_queue=1)
    with server.connect() as stalled:
        stalled.request("POST", "/detect", b"half", {"Content-Length": "8"})
        wait_until(lambda: server.app.state.workers.in_hand == 1)
        refused = server.ask(body=JPEG)
        assert (refused.status, refused.headers["retry-after"]) == (503, "1")
        assert server.ask("/health").body == {"status": "ok"}
    wait_until(lambda: server.ask(body=JPEG).status == 200)


def test_a_stalled_upload_times_out(server, monkeypatch):
    monkeypatch.setattr("yolokit.web.uploads.UPLOAD_SECONDS", 0.05)
    assert server.ask(body=b"half", content_length="8").status == 408


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9", "origin": "http://localhost:9"}, 200),
        ({"host": "[::1]:9"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "127.0.0.1.other.example:80"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:9", "origin": "http://localhost:10"}, 403),
    ],
)
def test_host_and_origin_on_loopback(server, headers, status):
    assert server.ask(body=JPEG, **headers).status == status
    assert server.ask("/", **headers).status == status


def test_other_addresses_need_the_token(start):
    server = start(host="0.0.0.0", token="sesame")
    for route, body in [("/detect", JPEG), ("/explain", JPEG), ("/model", None)]:
        for wrong in ({}, {"authorization": "Bearer sesam"}, {"authorization": "Bearer é"}):
            assert server.ask(route, body, **wrong).status == 401
        assert server.ask(route, body, authorization="Bearer sesame", host="box").status == 200
    assert server.ask("/health").status == 200
    assert server.ask("/openapi.json").body["security"] == [{"token": []}]


def test_the_command_refuses_to_start_unsafely_or_on_a_taken_port(
    run, small_model, server, monkeypatch
):
    monkeypatch.delenv("YOLOKIT_TOKEN", raising=False)
    unsafe = run("serve", small_model, "--host", "0.0.0.0")
    assert (unsafe.status, "needs a token" in unsafe.err) == (2, True)
    taken = run("serve", small_model, "--port", server.port)
    assert (taken.status, "another --port" in taken.err) == (1, True)


def test_the_command_serves_until_ctrl_c(small_model, monkeypatch, server):
    monkeypatch.setenv("YOLOKIT_TOKEN", "sesame")
    command = [sys.executable, "-m", "yolokit", "serve", small_model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = re.search(r"http://127\.0\.0\.1:(\d+)", process.stderr.readline())[1]
            own = server._replace(port=int(port))
            assert own.ask(body=JPEG).status == 401
            assert own.ask(body=JPEG, authorization="Bearer sesame").body["detections"]
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(20), process.stderr.read()) == (0, "")


def test_the_openapi_document_describes_the_answer(server):
    schemas = server.ask("/openapi.json").body["components"]["schemas"]
    answer = server.ask(body=JPEG).body
    assert list(schemas["Record"]["properties"]) == list(answer)
    assert list(schemas["Detection"]["properties"]) == list(answer["detections"][0])
