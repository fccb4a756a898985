"""ONNX's numbers and ONNX Runtime's names for the types of elements."""

from typing import Any

import numpy as np

from .._ports import MAP, OPTIONAL, SEQUENCE, Port
from .._tensors import DType

# TensorProto.DataType, the name in "tensor(...)", and the name in NumPy or ml_dtypes.
_TYPES = [
    (1, "float", "float32"),
    (2, "uint8", "uint8"),
    (3, "int8", "int8"),
    (4, "uint16", "uint16"),
    (5, "int16", "int16"),
    (6, "int32", "int32"),
    (7, "int64", "int64"),
    (8, "string", "object"),
    (9, "bool", "bool"),
    (10, "float16", "float16"),
    (11, "double", "float64"),
    (12, "uint32", "uint32"),
    (13, "uint64", "uint64"),
    (16, "bfloat16", "bfloat16"),
    (17, "float8e4m3fn", "float8_e4m3fn"),
    (18, "float8e4m3fnuz", "float8_e4m3fnuz"),
    (19, "float8e5m2", "float8_e5m2"),
    (20, "float8e5m2fnuz", "float8_e5m2fnuz"),
    (21, "uint4", "uint4"),
    (22, "int4", "int4"),
    (23, "float4e2m1", "float4_e2m1fn"),
    (24, "float8e8m0", "float8_e8m0fnu"),
    (25, "uint2", "uint2"),
    (26, "int2", "int2"),
]
NUMBERS: dict[DType, int] = {np.dtype(dtype): number for number, _, dtype in _TYPES}
NAMES: dict[DType, str] = {np.dtype(dtype): name for _, name, dtype in _TYPES}
_BY_NUMBER = {number: dtype for dtype, number in NUMBERS.items()}


def dtype_of(element_type: Any) -> DType:
    """From one of NumPy's types, or ONNX's number."""
    return _BY_NUMBER[element_type] if isinstance(element_type, int) else np.dtype(element_type)


def type_string(port: Port) -> str:
    text = f"tensor({NAMES[port.dtype]})"
    if port._flags & MAP and port._key_dtype is not None:
        text = f"map({NAMES[port._key_dtype]},{text})"
    if port._flags & SEQUENCE:
        text = f"seq({text})"
    return f"optional({text})" if port._flags & OPTIONAL else text
