"""`yolokit serve` under 16 clients on loopback: its rate, its answers and its memory.

The clients share the server's cores.
"""

import asyncio
import atexit
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks import inputs, peers
from benchmarks.detection import folder
from benchmarks.harness import ENVIRONMENT, compare, ours, peer

CLIENTS = 16
SOAK_REQUESTS = 20_000


def start_server(*arguments):
    """This environment's Python, run until this process ends. Returns it and its port."""
    environment = {**os.environ, **ENVIRONMENT}
    command = [sys.executable, *map(str, arguments)]
    server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
    atexit.register(server.terminate)
    port = next(found[1] for line in server.stderr if (found := re.search(r"1:(\d+)", line)))
    return server, int(port)


def request(body, query=""):
    head = f"POST /detect{query} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


async def send_all(port, requests, on_answer):
    """Send (key, request) pairs over kept-open connections, each with one request in flight."""

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for key, message in requests:
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            on_answer(key, int(head[9:12]), body)
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))


def load_on(port, photos):
    requests = [request(path.read_bytes()) for path in sorted(Path(photos).iterdir())]

    def send():
        boxes = []

        def count(_, status, body):
            assert status == 200, body
            boxes.append(body.count(b'"box"'))

        asyncio.run(send_all(port, enumerate(requests), count))
        return sum(boxes)

    return send


def served(weights, photos):
    return load_on(start_server("-m", "yolokit", "serve", weights, "--port", 0)[1], photos)


def opencv_served(weights, photos, kind):
    return load_on(
        start_server("-m", "benchmarks.serving", "opencv_server", weights, kind)[1], photos
    )


def opencv_server(weights, kind):
    """A `plain` route around one network, or a `pooled` one with a network for each core."""
    from concurrent.futures import ThreadPoolExecutor
    from functools import cache
    from threading import get_ident

    import cv2
    import numpy as np
    import uvicorn
    from fastapi import FastAPI, Request
    from fastapi.responses import JSONResponse

    app, pool = FastAPI(), ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    network = cache(lambda _: peers.opencv_detector(weights, threads=int(kind == "pooled")))

    def answer(body):
        image = cv2.imdecode(np.frombuffer(body, np.uint8), cv2.IMREAD_COLOR)
        rows = zip(
            *(np.asarray(part).tolist() for part in network(get_ident())(image)), strict=True
        )
        return JSONResponse([{"class_id": c, "score": s, "box": b} for c, s, b in rows])

    @app.post("/detect")
    async def detect(request: Request):
        body = await request.body()
        return (
            await asyncio.wrap_future(pool.submit(answer, body))
            if kind == "pooled"
            else answer(body)
        )

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print("http://{}:{}".format(*listener.getsockname()), file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


def rate():
    job = inputs.real_model(), inputs.COCO_PHOTOS
    own, timing = ours(served, *job), {"rounds": 3, "seconds": 0}
    compare(
        "206 photos, served against a folder", own, {"folder": ours(folder, *job)}, 0.7, **timing
    )
    for kind, goal in [("plain", 3), ("pooled", 2)]:
        other = {"OpenCV 4": peer(opencv_served, *job, kind)}
        compare(f"206 photos, against a {kind} route", own, other, goal, rounds=2, seconds=0)


def _good_requests(weights):
    """Each request with the status and detections that it must get."""
    import yolokit

    detector = yolokit.load(weights)
    return [
        (
            (200, detector(path, conf=conf).to_dict()["detections"]),
            request(path.read_bytes(), f"?conf={conf}"),
        )
        for path, conf in zip(
            sorted(inputs.COCO_PHOTOS.iterdir()), itertools.cycle([0.25, 0.1, 0.5])
        )
    ]


def _bad_requests():
    jpeg = inputs.PHOTO.read_bytes()
    huge = b"P5 9000 9000 255\n" + bytes(1000)
    bad = [(400, b"", ""), (400, b"not an image", ""), (400, jpeg[:300], ""), (413, huge, "")]
    bad += [(400, jpeg[: len(jpeg) // 2], ""), (422, jpeg, "?conf=7"), (422, jpeg, "?classes=dgo")]
    return [((status, None), request(body, query)) for status, body, query in bad]


def soak(model="yolo-fastest-1.1-xl"):
    weights = inputs.real_model(model)
    good, bad = itertools.cycle(_good_requests(weights)), itertools.cycle(_bad_requests())
    server, port = start_server("-m", "yolokit", "serve", weights, "--port", 0)
    verdicts, memory = Counter(), []

    def check(expected, status, body):
        verdicts[status, expected == (status, json.loads(body).get("detections"))] += 1
        if verdicts.total() % (SOAK_REQUESTS // 10) == 0:
            report = Path(f"/proc/{server.pid}/status").read_text()
            memory.append(int(re.search(r"VmRSS:\s+(\d+)", report)[1]) // 1024)

    start = time.perf_counter()
    requests = (next(bad if number % 10 == 9 else good) for number in range(SOAK_REQUESTS))
    asyncio.run(asyncio.wait_for(send_all(port, requests, check), timeout=600))
    wrong = sum(count for (_, is_right), count in verdicts.items() if not is_right)
    print(f"{verdicts.total():,} requests in {time.perf_counter() - start:.0f} s: {wrong} wrong")
    print(f"  by status and rightness: {dict(verdicts)}\n  MiB after each tenth: {memory}")


def main():
    rate()
    soak()


if __name__ == "__main__":
    part, *arguments = sys.argv[1:] or ["main"]
    globals()[part](*arguments)
