"""Side-by-side timing. Each contender has a process of its own, and they take turns.

A *case* is a module-level function that sets something up and returns the call to be timed.
Peers' cases run in the peers' environment, so cases import their libraries inside themselves.
"""

import contextlib
import importlib
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
WORK = ROOT / "benchmarks" / ".work"  # generated inputs, kept between runs
PEERS = os.environ.get("YOLOKIT_PEERS", str(ROOT / ".venv-peers" / "bin" / "python"))
ENVIRONMENT = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "YOLO_CONFIG_DIR": str(WORK),
    "YOLOKIT_CACHE": str(WORK / "cache"),
    "PYTHONPATH": str(ROOT),
}


@dataclass
class Contender:
    """A case, its JSON-compatible arguments (paths become text), and where it runs."""

    case: object
    arguments: tuple = ()
    peer: bool = False
    environment: dict = field(default_factory=dict)


def ours(case, *arguments, **environment):
    return Contender(case, arguments, False, environment)


def peer(case, *arguments, **environment):
    return Contender(case, arguments, True, environment)


def race(contenders, rounds=5, seconds=0.3, warm_up=True):
    """For each named contender, `{"seconds", "peak_mib", "result"}`.

    A turn repeats the call for `seconds`, at least once. The time is the median of the turns'
    medians. `result` is what the last call returned, if that is a number, text or a dict.
    """
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(_start(one)) for name, one in contenders.items()}
        for worker in workers.values():
            _answer(worker)
        turns = [
            {name: _answer(worker, seconds) for name, worker in workers.items()}
            for _ in range(rounds + warm_up)
        ][warm_up:]
    return {
        name: {**turns[-1][name], "seconds": statistics.median(t[name]["seconds"] for t in turns)}
        for name in contenders
    }


def compare(title, own, peers, goal=None, **timing):
    """Race `own` against a dict of peers, print the ratio to the fastest, and return the race."""
    results = race({"yolokit": own, **peers}, **timing)
    times = ", ".join(f"{name} {_span(result['seconds'])}" for name, result in results.items())
    if not peers:
        print(f"{title}: {times}", flush=True)
        return results
    ratio = min(results[name]["seconds"] for name in peers) / results["yolokit"]["seconds"]
    verdict = f" (goal {goal}x: {'met' if ratio >= goal else 'MISSED'})" if goal else ""
    print(f"{title}: {ratio:.2f}x{verdict}; {times}", flush=True)
    return results


def whole_process(*arguments):
    """A case: this environment's Python run with `arguments`. Its memory counts as the peak."""
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def _span(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms"


def _start(contender):
    file = Path(contender.case.__code__.co_filename).resolve().relative_to(ROOT)
    job = [".".join(file.with_suffix("").parts), contender.case.__name__, contender.arguments]
    python = PEERS if contender.peer else sys.executable
    return subprocess.Popen(
        [python, "-m", "benchmarks.harness", json.dumps(job, default=str)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **ENVIRONMENT, **contender.environment},
    )


def _answer(worker, seconds=None):
    if seconds is not None:
        time.sleep(0.05)  # the last contender's threads spin for a moment after its turn
        print(seconds, file=worker.stdin, flush=True)
    line = worker.stdout.readline()
    if not line:
        raise SystemExit(f"A contender failed: {worker.args[-1]}")
    return json.loads(line)


def _peak_kib():
    """Of this process or its largest child. Our own ru_maxrss would include the parent's."""
    own = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def _serve(module, case, arguments):
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # what the libraries print must not mix with the answers
    call = getattr(importlib.import_module(module), case)(*arguments)
    print("{}", file=answers)
    for line in sys.stdin:
        times, end = [], time.perf_counter() + float(line)
        while not times or time.perf_counter() < end:
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
        answer = {
            "seconds": statistics.median(times),
            "peak_mib": _peak_kib() / 1024,
            "result": result if isinstance(result, int | float | str | dict) else None,
        }
        print(json.dumps(answer, default=str), file=answers)


if __name__ == "__main__":
    _serve(*json.loads(sys.argv[1]))
