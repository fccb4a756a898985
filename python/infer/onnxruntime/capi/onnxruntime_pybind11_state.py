# ruff: noqa: F401, F403
from .._binding import IOBinding, OrtValue
from .._errors import *
from .._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    get_all_providers,
    get_available_providers,
    get_device,
)
from .._session import InferenceSession, ModelMetadata, NodeArg
