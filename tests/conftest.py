import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from tests.support.models import SMALL_CFG, write_model
from tests.support.pictures import scene
from yolokit.cli.app import main
from yolokit.media.images import encode_image

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def need(present, what):
    """Skip a test whose outside reference is missing. In CI nothing may be missing."""
    if not present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YOLOKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("YOLOKIT_MODELS", raising=False)
        yield


@pytest.fixture(scope="session")
def shared():
    need(SHARED.is_dir(), "the real models and data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def real_model(shared):
    """The path of a real model's weights, by name."""
    return lambda name="yolo-fastest-1.1-xl": shared / "models" / name / f"{name}.weights"


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """Generated weights for a two-head, three-class network that finds boxes in any scene."""
    folder = tmp_path_factory.mktemp("small")
    return write_model(folder / "small.weights", SMALL_CFG, names=["cat", "dog", "bird"])


@pytest.fixture
def photo(tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(encode_image(scene(320, 240)))
    return path


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Run a command line in this process."""

    def run_command(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run_command
