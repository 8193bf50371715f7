"""What a terminal shows."""

import os
import re
import subprocess
import sys

import pytest

pty = pytest.importorskip("pty")

SLOW_JOB = """
import time
from yolokit.cli.options import print_text
from yolokit.core.progress import progress_bar

with progress_bar("Working", 3) as advance:
    for number in range(3):
        time.sleep(float(input()))
        advance(1)
        print_text(f"[b]{number}.jpg")
"""


def on_a_terminal(pause):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    streams = {"input": f"{pause}\n".encode() * 3, "stdout": theirs, "stderr": theirs}
    subprocess.run([sys.executable, "-c", SLOW_JOB], env=environment, check=True, **streams)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        shown = b""
        while not shown.count(b"2.jpg\r\n"):
            shown += terminal.read(2**16)
    return shown.decode()


def test_results_appear_on_lines_of_their_own_above_the_bar():
    shown = on_a_terminal(0.35)
    assert "Working" in shown
    after_an_erased_line = re.findall(r"\x1b\[2K(\[b\]\d\.jpg)\r\n", shown)
    assert after_an_erased_line == ["[b]0.jpg", "[b]1.jpg", "[b]2.jpg"]


def test_a_short_job_shows_no_bar():
    assert on_a_terminal(0).split() == ["[b]0.jpg", "[b]1.jpg", "[b]2.jpg"]
