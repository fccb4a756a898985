"""What drivers need of the environment, which the engine itself never changes."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def prepare_drivers() -> None:
    # Otherwise PoCL compiles each kernel twice, and runs it no faster.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    if "POCL_CACHE_DIR" not in os.environ and not _can_write_pocl_cache():
        os.environ["POCL_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="infer-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def _can_write_pocl_cache() -> bool:
    """PoCL lists no device unless it can."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path(os.environ.get("HOME", "/tmp"), ".cache"), "pocl/kcache")
    nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
    return nearest.is_dir() and os.access(nearest, os.W_OK)
