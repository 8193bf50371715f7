"""Live sources, against an RTSP camera on loopback that hangs up after a number of frames."""

import contextlib
import re
import signal
import socketserver
import struct
import subprocess
import sys
import threading
import time
from itertools import islice

import av
import cv2
import numpy as np
import pytest

from yolokit.core.errors import YolokitError
from yolokit.media.images import read_image
from yolokit.media.live import LiveSource

SDP = "v=0\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"
FRAMES_A_CONNECTION = 40


class Camera(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        with contextlib.suppress(OSError, IndexError):
            while self.answer() != "PLAY":
                pass
            self.play(brightness=60 * self.server.connections)

    def answer(self):
        request = b"".join(iter(lambda: self.rfile.readline() or b"\r\n", b"\r\n")).decode()
        method = request.split()[0]
        body = SDP if method == "DESCRIBE" else ""
        self.wfile.write(
            f"RTSP/1.0 200 OK\r\n{re.search(r'CSeq: [0-9]+', request)[0]}\r\nSession: 1\r\n"
            "Transport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        return method

    def play(self, brightness):
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height, encoder.pix_fmt = 64, 48, "yuv420p"
        encoder.framerate, encoder.options = 25, {"tune": "zerolatency", "g": "1"}
        image, sequence = np.full((48, 64, 3), brightness % 256, np.uint8), 0
        for number in range(FRAMES_A_CONNECTION):
            (packet,) = encoder.encode(av.VideoFrame.from_ndarray(image, format="rgb24"))
            for unit in bytes(packet).split(b"\0\0\1")[1:]:
                sequence += 1
                rtp = struct.pack(">BBHII", 0x80, 96, sequence, 3600 * number, 1) + unit
                self.wfile.write(struct.pack(">cBH", b"$", 0, len(rtp)) + rtp)
            time.sleep(0.01)


@pytest.fixture
def camera():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Camera) as server:
        server.connections, server.daemon_threads = 0, True
        server.address = f"rtsp://admin:s3cret@127.0.0.1:{server.server_address[1]}/live?key=s3cret"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_slow_consumer_gets_fresh_frames_across_a_reconnection(camera, caplog):
    seen = []
    for frame in islice(LiveSource(camera.address), 100):
        seen.append(frame)
        time.sleep(0.05)
        if read_image(frame.image).mean() > 100:  # the second connection's pictures are brighter
            break
    numbers = [frame.number for frame in seen]
    assert numbers == sorted(set(numbers)) and len(numbers) < numbers[-1]
    assert read_image(seen[-1].image).mean() > 100
    assert "reconnecting" in caplog.text and "s3cret" not in caplog.text + seen[0].source


def test_a_stream_that_never_answers_is_named_without_its_password(camera):
    camera.RequestHandlerClass = socketserver.BaseRequestHandler  # hangs up at once
    with pytest.raises(
        YolokitError, match=r"rtsp://127\.0\.0\.1:\d+/live: gives no picture"
    ) as raised:
        next(iter(LiveSource(camera.address)))
    assert "s3cret" not in str(raised.value)


def test_a_camera_gives_rgb_and_is_released(monkeypatch):
    class BlueCamera:
        released = threading.Event()

        def read(self):
            time.sleep(0.005)
            return True, np.full((4, 4, 3), (255, 0, 0), np.uint8)

        def release(self):
            self.released.set()

    monkeypatch.setattr(cv2, "VideoCapture", lambda number: BlueCamera())
    assert next(iter(LiveSource(0))).image[0, 0].tolist() == [0, 0, 255]
    assert BlueCamera.released.wait(5)


def test_ctrl_c_ends_a_recording_and_keeps_it(camera, small_model, tmp_path):
    command = [sys.executable, "-m", "yolokit", "detect", small_model, camera.address]
    with subprocess.Popen(
        [*command, "--json", "--out", tmp_path], stdout=subprocess.PIPE
    ) as process:
        printed = [process.stdout.readline() for _ in range(5)]
        process.send_signal(signal.SIGINT)
        printed += process.stdout.readlines()
    assert process.returncode == 0
    (video,) = tmp_path.glob("*.mp4")
    with av.open(video) as container:
        assert len(list(container.decode())) == len(printed)
    assert (tmp_path / "detections.jsonl").read_bytes() == b"".join(printed)
    assert not any(b"s3cret" in bytes(path) + path.read_bytes() for path in tmp_path.iterdir())
