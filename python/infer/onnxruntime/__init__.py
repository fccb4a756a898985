"""ONNX Runtime's Python interface, on infer's engine.

    import infer.onnxruntime as ort               # one line changed
    python -m infer.onnxruntime script.py ARGS    # none changed

INFER_PRECISION, INFER_DEVICE and INFER_CACHE_DIR choose how models run. Nothing is handed to ONNX Runtime itself.
"""

import logging as _logging

from .. import __version__ as _infer_version
from . import capi
from ._binding import IOBinding, OrtValue
from ._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    RunOptions,
    SessionOptions,
    get_all_providers,
    get_available_providers,
    get_device,
)
from ._session import InferenceSession, ModelMetadata, NodeArg

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "create_and_register_allocator",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]

# The release whose interface this follows, since programs compare it with the least that they need.
__version__ = "1.32.0"


def get_version_string() -> str:
    return __version__


def get_build_info() -> str:
    return f"infer {_infer_version}, in place of ONNX Runtime {__version__}"


def get_ep_devices() -> list[object]:
    return []


def set_default_logger_severity(severity: int) -> None:
    """From 0, verbose, to 4, fatal. Sets the level of the logger "infer"."""
    if severity not in range(5):
        raise RuntimeError(f"a logger's severity is from 0 to 4, not {severity}")
    _logging.getLogger("infer").setLevel(_logging.DEBUG + severity * (_logging.INFO - _logging.DEBUG))


def _no_effect(*arguments: object, **keywords: object) -> None:
    """Sets up a part of ONNX Runtime that infer does not have."""


create_and_register_allocator = disable_telemetry_events = enable_telemetry_events = preload_dlls = _no_effect
set_default_logger_verbosity = set_global_thread_pool_sizes = set_seed = _no_effect
