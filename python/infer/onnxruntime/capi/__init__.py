"""The places from which programs import ONNX Runtime's classes, its exceptions above all."""

import sys

from . import onnxruntime_pybind11_state

# ONNX Runtime has the same names in three modules.
_pybind_state = onnxruntime_inference_collection = onnxruntime_pybind11_state
sys.modules[f"{__name__}._pybind_state"] = _pybind_state
sys.modules[f"{__name__}.onnxruntime_inference_collection"] = onnxruntime_inference_collection
