"""What only a whole process shows: imports, connections, pipes and limits."""

import os
import resource
import shutil
import signal
import subprocess
import sys

import pytest

from tests.conftest import need
from tests.support.models import conv, head, net

ENGINES = {"openvino", "onnxruntime", "torch"}
WITHOUT = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1].split()))  # None makes an import fail
from yolokit.cli.app import main
sys.exit(main(sys.argv[2:]))
"""


def without(libraries, *arguments, **options):
    command = [sys.executable, "-c", WITHOUT, " ".join(libraries), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_help_imports_no_engine():
    process = without({*ENGINES, "onnx", "av"}, "--help")
    assert process.returncode == 0 and "detect" in process.stdout


@pytest.mark.parametrize("engine", sorted(ENGINES))
def test_each_engine_works_with_the_others_absent(small_model, photo, engine):
    process = without(
        ENGINES - {engine}, "bench", small_model, photo, "--seconds", "0", "--device", "cpu"
    )
    assert process.stdout.startswith(engine), process.stderr


def test_a_warm_start_does_not_import_onnx(small_model, photo):
    runs = [
        without(absent, "detect", small_model, photo) for absent in (["torch"], ["torch", "onnx"])
    ]
    assert runs[1].returncode == 0 and runs[0].stdout == runs[1].stdout


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime"])
def test_nothing_reaches_the_network(small_model, photo, tmp_path, engine):
    need(shutil.which("strace"), "strace")
    # OpenVINO also stays quiet when it sees CI, which would hide a missing opt-out.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
    (tmp_path / "home").mkdir()
    trace = [
        "strace",
        "-f",
        "-e",
        "trace=socket",
        "-e",
        "inject=socket:error=EPERM",
        "-o",
        tmp_path / "calls",
    ]
    detect = [sys.executable, "-m", "yolokit", "detect", small_model, photo, "--engine", engine]
    subprocess.run([*trace, *detect], env=environment, check=True, capture_output=True)
    assert "AF_INET" not in (tmp_path / "calls").read_text()
    left = {
        path.relative_to(tmp_path / "home").parts[:2] for path in (tmp_path / "home").rglob("*/*")
    }
    assert left <= {(".cache", "yolokit")}  # no identifier was stored either


def test_a_closed_pipe_ends_quietly(small_model, photo):
    command = [
        sys.executable,
        "-m",
        "yolokit",
        "detect",
        small_model,
        *[photo] * 500,
        "--json",
        "--conf",
        "0.05",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_two_processes_share_a_cold_cache(small_model, photo, tmp_path):
    command = [
        sys.executable,
        "-m",
        "yolokit",
        "detect",
        small_model,
        photo,
        "--json",
        "--device",
        "cpu",
    ]
    environment = {**os.environ, "YOLOKIT_CACHE": str(tmp_path / "cache")}
    racing = [subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) for _ in range(2)]
    printed = [process.communicate()[0] for process in racing]
    assert printed == [subprocess.check_output(command, env=environment)] * 2


def test_a_full_disk_is_named_and_leaves_no_half_file(small_model, photo, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    process = without(
        [], "detect", small_model, photo, "--out", tmp_path / "out", preexec_fn=limit_file_size
    )
    assert process.returncode == 1 and "photo.jpg: cannot be written" in process.stderr
    assert not list((tmp_path / "out").glob("*.jpg"))


@pytest.mark.parametrize(
    "layers",
    [conv(2_000_000_000), conv(30_000) * 2, "[upsample]\nstride=255\n" * 2, "[dropout]\n" * 50_000],
    ids=["filters", "parameters", "outputs", "layers"],
)
def test_a_cfg_past_the_limits_is_refused_in_little_time_and_memory(tmp_path, layers):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    (tmp_path / "x.cfg").write_text(net() + layers + head())
    process = without([], "info", tmp_path / "x.cfg", preexec_fn=limit)
    assert process.returncode == 1 and process.stderr.startswith(f"error: {tmp_path / 'x.cfg'}")


def test_a_home_that_cannot_be_written_to_costs_only_the_cache(small_model, photo, tmp_path, run):
    (tmp_path / "home").touch()  # nothing can be made below a file, not even by root
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
    process = without([], "detect", small_model, photo, "--json", env=environment)
    assert (process.returncode, process.stderr) == (0, "")
    assert process.stdout == run("detect", small_model, photo, "--json").out


def test_ctrl_c_ends_quietly_and_the_run_goes_on_later(small_model, photo, tmp_path, run):
    photos = [shutil.copy(photo, tmp_path / f"{number}.jpg") for number in range(200)]
    arguments = ["detect", small_model, *photos, "--out", tmp_path / "out", "--json"]
    arguments += ["--conf", "0.05"]  # more lines than a pipe holds, so it cannot finish first
    command = [sys.executable, "-m", "yolokit", *arguments]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b"Interrupted.\n"
    assert process.returncode == 130 and not list((tmp_path / "out").glob(".*partial*"))
    outcome = run(*arguments)
    assert "Continuing" in outcome.err and len(outcome.out.splitlines()) == len(photos)
    assert len(list((tmp_path / "out").glob("*.jpg"))) == len(photos)
