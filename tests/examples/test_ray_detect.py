"""The Ray example on one local node."""

import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.conftest import need
from tests.support.datasets import IMAGE, build

EXAMPLE = Path(__file__).parents[2] / "examples" / "ray_detect.py"
ADDRESS = re.compile(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"')


def isolated():
    """Where the system allows it, a network of loopback alone, in case Ray's switches change."""
    prefix = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    works = shutil.which("unshare") and not subprocess.run([*prefix, "true"]).returncode
    return prefix if works else []


def test_ray_writes_what_detect_prints_and_keeps_to_loopback(small_model, tmp_path, run):
    need(find_spec("ray"), "ray")
    need(shutil.which("strace"), "strace")
    photos = build(tmp_path / "photos", {f"{n}.jpg": IMAGE for n in range(9)} | {"4b.jpg": "cut"})
    arguments = [small_model, photos, "--conf", "0.1", "--precision", "float32"]
    calls, out = tmp_path / "calls", tmp_path / "found.jsonl"
    trace = ["strace", "--seccomp-bpf", "-f", "-e", "trace=bind,connect,sendto", "-o", calls]
    example = [sys.executable, EXAMPLE, *arguments, "--out", out, "--workers", "1"]
    process = subprocess.run(
        [*isolated(), *trace, *example], capture_output=True, text=True, timeout=300
    )
    assert "4b.jpg: the image cannot be read" in process.stderr and process.returncode == 1
    expected = run("detect", *arguments, "--json", "--device", "cpu", "--threads", 1).out
    assert out.read_text() == expected and expected.count('"box"') > 9
    addresses = set(ADDRESS.findall(calls.read_text()))
    assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
