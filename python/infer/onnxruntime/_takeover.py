"""Gives this package and its submodules ONNX Runtime's names."""

import importlib
import sys

from . import _session


def take_over() -> None:
    for submodule in "transformers.io_binding_helper", "quantization":
        importlib.import_module(f"{__package__}.{submodule}")
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{__package__}."):
            sys.modules["onnxruntime" + name.removeprefix(str(__package__))] = module
    _session.must_name_device = True
