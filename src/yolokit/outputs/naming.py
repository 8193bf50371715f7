"""A distinct name in the output folder for every input."""

import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from yolokit.core.files import safe_name


def output_stems(sources: Sequence[str]) -> dict[str, str]:
    """Each source's path below the folder that the files share, without its suffix.

    Of `1.jpg` and `1.png` the second becomes `1_png`. Stems differ in more than case,
    which many disks ignore.
    """
    files = {source: Path(os.path.abspath(source)) for source in sources if os.path.isfile(source)}  # noqa: PTH100, PTH113
    levels = zip(*{path.parts[:-1] for path in files.values()}, strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    stems, taken = {}, set()
    for source in dict.fromkeys(sources):
        path = files.get(source)
        parts = (*path.parts[shared:-1], path.stem) if path else (source,)
        plain = "/".join(map(safe_name, parts))
        stem, number = plain, 0
        while stem.casefold() in taken:
            number += 1
            stem = f"{plain}_{safe_name(Path(source).suffix)}{number if number > 1 else ''}"
        taken.add(stem.casefold())
        stems[source] = stem
    return stems
