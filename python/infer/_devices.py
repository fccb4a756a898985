from dataclasses import dataclass

from . import _native


@dataclass(frozen=True)
class Device:
    """An OpenCL device. Its `kind` is "gpu", "cpu" or "other"."""

    index: int
    name: str
    kind: str
    platform: str
    driver: str
    memory_bytes: int


def devices() -> list[Device]:
    """Every OpenCL device. There may be none."""
    return [Device(*device) for device in _native.devices()]
