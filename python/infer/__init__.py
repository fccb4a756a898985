"""Runs ONNX models on OpenCL devices.

>>> engine = infer.Engine("model.onnx", precision="f16")
>>> engine.run({"input_ids": ids, "attention_mask": mask})["last_hidden_state"]
"""

from . import _drivers, _native
from ._devices import Device, devices
from ._engine import Engine, Stream
from ._errors import DeviceError, Error, InputError, ModelError
from ._generator import Generator
from ._options import Detect
from ._ports import Port

__all__ = [
    "Detect",
    "Device",
    "DeviceError",
    "Engine",
    "Error",
    "Generator",
    "InputError",
    "ModelError",
    "Port",
    "Stream",
    "devices",
]
__version__ = _native.version()

_drivers.prepare_drivers()

# Tracebacks and pickles then name them as users do.
for _name in __all__:
    globals()[_name].__module__ = __name__
