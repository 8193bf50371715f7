"""Writing a dataset in another format, into a folder that appears whole or not at all."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.core.files import reading, scratch_folder, writing
from yolokit.core.progress import progress_bar
from yolokit.data.dataset import Dataset, ImageRecord
from yolokit.data.formats import coco_writer, voc, yolo
from yolokit.data.formats.layout import Output
from yolokit.data.options import Target

WRITERS: dict[Target, Callable[[Dataset], Iterator[Output]]] = {
    "yolo": yolo.write,
    "voc": voc.write,
    "coco": coco_writer.write,
}


def require_vacant(out: Path) -> None:
    """Refuse a destination that holds anything, so that no file is ever replaced."""
    with reading(out):
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise YolokitError("is in use", "Give --out a new or empty folder", file=out)


def write_dataset(dataset: Dataset, target: Target, out: Path) -> None:
    """Write the labels and copy the images. `out` must be new or empty."""
    require_vacant(out)
    is_new = not out.exists()
    with writing(out):
        try:
            # Inside `out`, which may be a mount point or the working folder.
            with scratch_folder(out) as staging:
                _write_files(dataset, target, staging)
                for entry in list(staging.iterdir()):
                    entry.rename(out / entry.name)
        finally:
            if is_new and out.is_dir() and not any(out.iterdir()):
                out.rmdir()


def _write_files(dataset: Dataset, target: Target, folder: Path) -> None:
    made = set()
    with progress_bar("Copying images", sum(map(len, dataset.splits.values()))) as advance:
        for relative, content in WRITERS[target](dataset):
            path = folder / relative
            if path.parent not in made:
                path.parent.mkdir(parents=True, exist_ok=True)
                made.add(path.parent)
            if isinstance(content, ImageRecord):
                shutil.copyfile(content.path, path)
                advance(1)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
