"""The command line of one area."""

import sys


def run_parts(*parts):
    """Call the functions that the arguments name, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no part {min(unknown)!r}. Choose from {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
