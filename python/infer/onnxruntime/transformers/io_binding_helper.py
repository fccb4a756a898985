"""The conversions between types that optimum uses."""

import importlib
from typing import Any

import numpy as np

from ..._tensors import DType
from .._session import InferenceSession
from .._types import NAMES, NUMBERS

_DTYPES = {f"tensor({name})": dtype for dtype, name in NAMES.items()}


def _dtype(ort_type: str) -> DType:
    if ort_type not in _DTYPES:
        raise ValueError(f"{ort_type} is not the type of a tensor")
    return _DTYPES[ort_type]


class TypeHelper:
    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> Any:
        return _dtype(ort_type).type

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return NUMBERS[_dtype(ort_type)]

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return TypeHelper.numpy_type_to_torch_type(_dtype(ort_type))

    @staticmethod
    def numpy_type_to_torch_type(numpy_type: Any) -> Any:
        return getattr(importlib.import_module("torch"), np.dtype(numpy_type).name)

    @staticmethod
    def torch_type_to_numpy_type(torch_type: Any) -> Any:
        return np.dtype(str(torch_type).removeprefix("torch.")).type

    @staticmethod
    def get_io_numpy_type_map(ort_session: InferenceSession) -> dict[str, Any]:
        return {port.name: _dtype(port.type).type for port in ort_session.get_inputs() + ort_session.get_outputs()}
