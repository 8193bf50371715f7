"""Detect in many images with Ray Data. Each line written is one of `yolokit detect --json`.

python examples/ray_detect.py model.weights photos/ --out detections.jsonl [--address auto]
"""

import argparse
import json
import os
import site
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import yolokit
from yolokit.core.cache import cache_folder
from yolokit.core.errors import require
from yolokit.core.files import atomic_path
from yolokit.media.frames import Frame
from yolokit.media.sources import list_inputs

IMAGES_A_BLOCK = 256  # what a worker takes at once, and what is done again if it is lost


class Worker:
    """Holds one detector, and turns blocks of paths into blocks of lines."""

    def __init__(self, detector):
        self.detector = detector  # unpickling has compiled it for this machine's processor

    def __call__(self, block):
        errors = []
        results = self.detector.stream(block["item"].tolist(), on_error=errors.append)
        lines = [json.dumps(found.to_dict()) for found in results]
        return {
            "text": lines + [str(error) for error in errors],
            "failed": [False] * len(lines) + [True] * len(errors),
        }


def detect_on_cluster(detector, paths, workers=None):
    """Yield each image's line in the order of `paths`; a failure comes at its block's end."""
    import ray

    ray.data.DataContext.get_current().execution_options.preserve_order = True
    workers = workers or int(ray.cluster_resources()["CPU"])
    blocks = min(len(paths), max(workers, len(paths) // IMAGES_A_BLOCK))
    rows = ray.data.from_items(paths, override_num_blocks=blocks).map_batches(
        Worker,
        fn_constructor_args=[detector],  # the weights travel with it
        compute=ray.data.ActorPoolStrategy(min_size=1, max_size=workers),
        batch_size=None,
        num_cpus=1,
    )
    return rows.iter_rows()


@contextmanager
def connected(address, workers):
    """Join a cluster, or without an address run one node that keeps to this machine."""
    with tempfile.TemporaryDirectory() as home:
        if address is None:
            keep_to_loopback(Path(home))
        import ray  # it reads some switches as it is imported

        alone = {"address": "local", "include_dashboard": False, "num_cpus": workers}
        with ray.init(**{"address": address} if address else alone):
            yield


def keep_to_loopback(home):
    """Even with usage statistics off, a new node asks the clouds' metadata services where it is.

    It refrains only if it finds a cluster's description in the home folder, so it gets a home.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # on Linux too: the node's address is 127.0.0.1
        PYTHONUSERBASE=site.getuserbase(),  # this and the cache stay in the real home
        YOLOKIT_CACHE=str(cache_folder("")),
        HOME=str(home),
        USERPROFILE=str(home),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("sources", nargs="+", help="images, folders, globs or list files")
    parser.add_argument("--out", type=Path, required=True, help="the JSON Lines file to write")
    parser.add_argument("--address", help="of a running cluster, such as auto")
    parser.add_argument("--workers", type=int, help="the default is one for each core")
    parser.add_argument("--conf", type=float, default=0.25)
    parser.add_argument("--precision", default="auto", help="float32 makes all machines agree")
    options = parser.parse_args()

    inputs = list(list_inputs(options.sources))
    require(all(isinstance(item, Frame) for item in inputs), "this example takes still images")
    require(not options.out.exists(), f"{options.out} exists", "Remove it, or name another file")
    paths = [str(Path(item.source).absolute()) for item in inputs]  # workers start elsewhere
    detector = yolokit.load(
        options.model, device="cpu", threads=1, conf=options.conf, precision=options.precision
    )
    failures = 0
    with (
        connected(options.address, options.workers),
        atomic_path(options.out) as partial,
        partial.open("w", encoding="utf-8") as lines,
    ):
        for row in detect_on_cluster(detector, paths, options.workers):
            failures += row["failed"]
            print(row["text"], file=sys.stderr if row["failed"] else lines)
    return int(failures > 0)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except yolokit.YolokitError as error:
        sys.exit(f"error: {error}")
