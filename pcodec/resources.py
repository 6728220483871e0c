"""Where the shipped weights and recipes are, and the cache."""

import os
from pathlib import Path


def shipped(folder: str) -> Path:
    """`weights` or `train`: inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def cache_folder() -> Path:
    import platformdirs

    return Path(os.environ.get("PCODEC_CACHE") or platformdirs.user_cache_dir("pcodec"))
