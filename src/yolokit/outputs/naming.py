"""A distinct name in the output folder for every input."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path

from yolokit.core.files import safe_name


def output_stems(sources: Sequence[str], named: Collection[str] = ()) -> dict[str, str]:
    """Each source's path below the folder that the files share, without its suffix.

    A file that the user `named` by itself keeps only its name, unless another has it too.
    Of `1.jpg` and `1.png` the second becomes `1_png`. Stems differ in more than case,
    which many disks ignore.
    """
    files = {source: Path(os.path.abspath(source)) for source in sources if os.path.isfile(source)}  # noqa: PTH100, PTH113
    levels = zip(*{path.parts[:-1] for path in files.values()}, strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    uses = Counter(path.stem.casefold() for path in files.values())
    stems, taken = {}, set()
    for source in dict.fromkeys(sources):
        path = files.get(source)
        parts = (*path.parts[shared:-1], path.stem) if path else (source,)
        if source in named and uses[parts[-1].casefold()] == 1:
            parts = parts[-1:]
        plain = "/".join(map(safe_name, parts))
        stem, number = plain, 0
        while stem.casefold() in taken:
            number += 1
            stem = f"{plain}_{safe_name(Path(source).suffix)}{number if number > 1 else ''}"
        taken.add(stem.casefold())
        stems[source] = stem
    return stems
