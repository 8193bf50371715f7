"""`yolokit.demo`: the whole round on a drawn dataset, with nothing to download."""

import logging
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path

from yolokit.api.detection import detect
from yolokit.api.training import require_training, train
from yolokit.core.files import Place, write_atomically
from yolokit.evaluation.scoring import Evaluation
from yolokit.training import shapes

log = logging.getLogger(__name__)

_NEW_IMAGES_SEED = 2  # the dataset's splits have 0 and 1


@dataclass(frozen=True)
class DemoResult:
    best: Path
    report: Path
    pictures: Path
    evaluation: Evaluation


def demo(out: Place = "yolokit-demo", epochs: int = 30) -> DemoResult:
    """Draw a dataset, train a small network from nothing, evaluate it, and detect in new images.

    If `out` is in use, the next free one of `out-2`, `out-3` and so on is taken.
    """
    require_training()
    folders = chain([Path(out)], (Path(f"{Path(out).resolve()}-{n}") for n in count(2)))
    root = next(path for path in folders if not path.is_file() and not any(path.glob("*")))
    log.info("Drawing a labelled dataset in %s", root / "dataset")
    shapes.write_dataset(root / "dataset", train=400, val=80)
    shapes.write_images(root / "new-images", 8, _NEW_IMAGES_SEED)
    write_atomically(root / "network.cfg", shapes.network_cfg())
    result = train(root / "dataset", root / "run", root / "network.cfg", epochs=epochs, size=128)
    assert result is not None
    detect(result.best, root / "new-images", out=root / "detections")
    return DemoResult(result.best, result.report, root / "detections", result.evaluation)
