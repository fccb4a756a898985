"""The keywords that engines and generators share."""

import logging
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias, TypedDict

from . import _native
from ._devices import Device

StrPath: TypeAlias = str | os.PathLike[str]

_PROGRESS, _NOTE = 0, 1


@dataclass(frozen=True)
class Detect:
    """Decodes a detector's boxes. The keywords mean what the flags of `infer run --detect` mean."""

    confidence: float = 0.25
    iou: float = 0.45
    head: str | None = None


class Keywords(TypedDict, total=False):
    precision: str | None
    device: Device | int | str | None
    calibration: StrPath | None
    keep_float: Iterable[str]
    outputs: Iterable[str]
    cache_dir: StrPath | None
    portable: bool
    detect: Detect | None


def settled(keywords: Keywords) -> Keywords:
    """The same keywords, in a form that still means the same after pickling or in another folder."""
    if unknown := sorted(keywords.keys() - Keywords.__optional_keys__):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    result = keywords.copy()
    for path in "calibration", "cache_dir":
        if value := keywords.get(path):
            result[path] = Path(value).absolute()  # type: ignore[arg-type]
    for names in "keep_float", "outputs":
        given = keywords.get(names) or ()
        result[names] = [given] if isinstance(given, str) else list(given)  # type: ignore[call-overload]
    return result


def native_options(keywords: Keywords) -> _native.Options:
    """Takes settled keywords. The engine checks them, and gives those that are None their defaults."""
    options = _native.Options()
    device = keywords.get("device")
    for value, store in [
        (keywords.get("precision"), options.set_precision),
        (device.index if isinstance(device, Device) else device, options.set_device),
        (keywords.get("calibration"), options.set_calibration),
        (keywords.get("cache_dir"), options.set_cache_dir),
        *((pattern, options.add_keep_float) for pattern in keywords["keep_float"]),
        *((name, options.add_output) for name in keywords["outputs"]),
    ]:
        if value is not None:
            store(os.fsencode(str(value)))
    options.set_portable(bool(keywords.get("portable")))
    if detect := keywords.get("detect"):
        options.set_detection(detect.confidence, detect.iou, detect.head)
    options.set_log(_log)
    return options


def _log(severity: int, message: str) -> None:
    if severity != _PROGRESS:
        logging.getLogger("infer").log(logging.INFO if severity == _NOTE else logging.WARNING, "%s", message)
    elif sys.stderr is not None and sys.stderr.isatty():
        print(f"\r{message}\x1b[K", end="", file=sys.stderr, flush=True)
