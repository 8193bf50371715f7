"""`python -m benchmarks [AREA | AREA.PART]...` runs the named areas, or else all of them."""

import argparse
import subprocess
import sys

from benchmarks.harness import ROOT

# Each is a module that takes the names of its parts as arguments.
AREAS = (
    "detection",
    "video",
    "stress",
    "interfaces",
    "tiles",
    "serving",
    "datasets",
    "evaluation",
    "export",
    "training",
)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="AREA[.PART]", help=", ".join(AREAS))
    jobs = [name.split(".") for name in parser.parse_args().names or AREAS]
    if unknown := [area for area, *_ in jobs if area not in AREAS]:
        parser.error(f"there is no area {unknown[0]!r}; choose from {', '.join(AREAS)}")
    failed = []
    for area, *parts in jobs:
        print("==", area, *parts, flush=True)
        command = [sys.executable, "-m", f"benchmarks.{area}", *parts]
        if subprocess.run(command, cwd=ROOT, check=False).returncode:
            failed.append(area)
    if failed:
        sys.exit(f"These did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
