"""Fuzz one parser with atheris, which is installed apart since it has few wheels.

python -m tests.fuzz.run cfg corpus/cfg -max_total_time=120

The corpus folder is kept, so a later run goes on from it. Further flags are libFuzzer's. To
replay a finding, give its file in place of the folder.
"""

import logging
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["yolokit"]):
    import yolokit.api.datasets
    from tests.fuzz.targets import AWKWARD_WORDS, TARGETS


def main(name, corpus, *flags):
    target = TARGETS[name]
    if not Path(corpus).is_file():
        Path(corpus).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(target.seeds):
            Path(corpus, f"seed-{number}").write_bytes(seed)
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as scratch:
        words = Path(scratch, "words")
        escaped = ("".join(f"\\x{byte:02x}" for byte in word[:64]) for word in AWKWARD_WORDS)
        words.write_text("".join(f'"{word}"\n' for word in escaped if word))

        def check(data):
            with suppress(yolokit.YolokitError):
                target.check(data, Path(scratch))

        limits = ["-max_len=4096", "-timeout=5", "-rss_limit_mb=2048"]
        places = [f"-dict={words}", f"-artifact_prefix={Path(corpus)}-", corpus]
        atheris.Setup([sys.argv[0], *limits, *flags, *places], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
