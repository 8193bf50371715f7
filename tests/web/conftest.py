import http.client
import json
import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import pytest
import uvicorn

import yolokit
from yolokit.web.app import create_app
from yolokit.web.settings import ServeOptions

NAMES = ["cat", "<img src=x onerror=alert(1)>", "</script>猫"]


class Answer(NamedTuple):
    status: int
    body: object
    headers: object


class Server(NamedTuple):
    port: int
    app: object

    @property
    def address(self):
        return f"http://127.0.0.1:{self.port}"

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=30))

    def ask(self, path="/detect", body=None, **headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        with self.connect() as connection:
            connection.request("GET" if body is None else "POST", path, body, named)
            response = connection.getresponse()
            is_json = "json" in response.headers["content-type"]
            content = json.load(response) if is_json else response.read()
        return Answer(response.status, content, response.headers)


@contextmanager
def running(detector, **options):
    """The application on loopback, whichever host it is configured for."""
    app = create_app(detector, ServeOptions(**options), "small")
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Server(listener.getsockname()[1], app)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def detector(small_model):
    return yolokit.load(small_model, names=NAMES, precision="float32")


@pytest.fixture(scope="module")
def server(detector):
    with running(detector) as started:
        yield started


@pytest.fixture
def start(detector):
    """Start a server with options of its own."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(running(detector, **options))
