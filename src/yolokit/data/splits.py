"""The names of splits, and the choice of data to train and to score on."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from yolokit.core.errors import YolokitError, require
from yolokit.data.dataset import Dataset, Samples

ALL = "all"
UNLISTED = "unlisted"
SPLIT_ORDER = ("train", "val", "test", UNLISTED, ALL)

_SPLIT_WORD = re.compile(
    r"(?<![a-z])(?:mini)?(?:(?P<train>train(?:ing|val)?)|(?P<val>val(?:id(?:ation|ate)?)?|eval)"
    r"|(?P<test>test(?:ing)?))(?:set|data|images|imgs|labels)?(?![a-z])"
)


def split_in(names: Iterable[str]) -> str | None:
    """The split that the last of some file or folder names speaks of: `valid2017` is `val`."""
    words = list(_SPLIT_WORD.finditer("/".join(names).lower()))
    return words[-1].lastgroup if words else None


@dataclass(frozen=True)
class TrainingSplit:
    """The samples to learn from and to validate on."""

    train: Samples
    val: Samples
    seed: int | None
    """The seed that drew `val` from the training images; None if the dataset has its own."""


def training_pool(dataset: Dataset) -> str:
    """The split to learn from: `train`, or whatever else there is."""
    return next(name for name in ("train", ALL, UNLISTED, "val", "test") if name in dataset.splits)


def training_split(dataset: Dataset, seed: int = 0, val_share: float = 0.1) -> TrainingSplit:
    """The dataset's own split, or a seeded one. Test images are never used to validate."""
    require(0 < val_share < 1, f"the validation share must lie between 0 and 1, not {val_share}")
    splits = dataset.splits
    name = training_pool(dataset)
    pool = splits[name]
    if "val" in splits and name != "val" and len(splits["val"].objects):
        return TrainingSplit(pool, splits["val"], None)
    if len(pool) < 2:
        cause = "one image cannot be split into training and validation"
        raise YolokitError(cause, "Add more images", file=dataset.path)
    order = np.random.default_rng(seed).permutation(len(pool))
    count = min(max(1, round(len(pool) * val_share)), len(pool) - 1)
    labelled = np.flatnonzero(np.diff(pool.starts)[order])
    if len(labelled) > 1 and labelled[0] >= count:  # without an object there is no AP
        order[[0, labelled[0]]] = order[[labelled[0], 0]]
    train, val = np.sort(order[count:]), np.sort(order[:count])
    return TrainingSplit(pool.select(train), pool.select(val), seed)


def scoring_split(dataset: Dataset, name: str | None = None) -> str:
    """The split called `name`; by default the one that a model is least likely to have seen."""
    splits = dataset.splits
    if name is None:
        order = ("val", "test", ALL, "train", UNLISTED)
        present = [split for split in order if split in splits]
        return next((split for split in present if len(splits[split].objects)), present[0])
    chosen = name if name in splits else split_in([name])
    if chosen is None or chosen not in splits:
        remedy = f"Choose from {', '.join(splits)}"
        raise YolokitError(f"has no split called {name!r}", remedy, file=dataset.path)
    return chosen
