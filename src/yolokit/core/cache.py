"""Where downloads and compiled models are kept."""

import os
from pathlib import Path

import platformdirs


def cache_folder(purpose: str) -> Path:
    """A folder in `YOLOKIT_CACHE`, or else in the user's cache. It may not exist yet."""
    root = os.environ.get("YOLOKIT_CACHE") or platformdirs.user_cache_dir("yolokit", False)
    return Path(root) / purpose
