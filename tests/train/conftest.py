import pytest

from tests.support.models import conv, net
from yolokit.training import shapes

# Small enough for a step to take a few milliseconds.
TINY_CFG = (
    net(64, 64)
    + conv(16, stride=2)
    + conv(32, stride=2)
    + conv(32, stride=2)
    + conv(32)
    + conv(32)
    + "[convolutional]\nfilters=12\nactivation=linear\n[yolo]\nanchors=12,12,20,20\nnum=2\nclasses=1\n"
)


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A dataset of 16 and 4 drawn images, with the cfg of a tiny network beside it."""
    root = tmp_path_factory.mktemp("drawn")
    shapes.write_dataset(root / "dataset", train=16, val=4)
    (root / "tiny.cfg").write_text(TINY_CFG)
    return root


@pytest.fixture
def job(drawn):
    """Keywords for a quick `yolokit.train`."""
    quick = {
        "size": 64,
        "device": "cpu",
        "precision": "float32",
        "engine": "onnxruntime",
        "threads": 1,
    }
    return {"data": drawn / "dataset", "model": drawn / "tiny.cfg", **quick}
