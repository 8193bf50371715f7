"""The manual's `sh` and `python` blocks run, each page in a folder of stand-ins, and its links hold.

`console` and `text` blocks are only shown: they install, download, serve or take minutes.
"""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import pytest

from tests.support.datasets import build
from tests.support.pictures import scene, write_video
from yolokit.media.images import encode_image

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
SHOWN_ONLY = {"console", "text", "json", "toml", "yaml"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory, small_model):
    folder = tmp_path_factory.mktemp("stand-ins")
    for file in small_model.parent.glob("small.*"):
        shutil.copy(file, folder / f"model{file.suffix}")
    files = {"photo.jpg": encode_image(scene(640, 480)), "dataset/classes.txt": "cat\ndog\nbird"}
    for number in range(12):
        image, split = encode_image(scene(320, 240, number)), "train" if number < 8 else "val"
        files[f"photos/{number}.jpg"] = files[f"dataset/images/{split}/{number}.jpg"] = image
        files[f"dataset/labels/{split}/{number}.txt"] = "\n".join(
            f"{n} 0.{2 + 3 * n} 0.5 0.{11 + number} 0.{2 + n}" for n in range(3)
        )
    frames = [np.roll(scene(320, 240), 4 * number, axis=0) for number in range(6)]
    write_video(folder / "clip.mp4", frames)
    return build(folder, files)


def run_shell(block, run):
    for line in block.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["yolokit"] and not {"|", ">", "&&"} & set(words):
            outcome = run(*words[1:])
            assert outcome.status == 0, f"{line}\n{outcome.err}"
        elif words:
            subprocess.run(line, shell=True, check=True, timeout=120)


@each_page
def test_the_commands_and_snippets_run(page, stand_ins, tmp_path, monkeypatch, run):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    text, variables = page.read_text("utf-8"), {}
    for match in BLOCK.finditer(text):
        language, block = match[2], textwrap.dedent(match[3])
        if language == "sh":
            run_shell(block, run)
        elif language == "python":
            above = "\n" * text.count("\n", 0, match.start(3))  # tracebacks give the page's lines
            exec(compile(above + block, page, "exec"), variables)
        else:
            assert language in SHOWN_ONLY, f"say whether this block runs:\n{block}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text("utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text("utf-8")))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
