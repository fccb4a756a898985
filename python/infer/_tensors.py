"""Takes users' arrays to and from the three forms that native/tensors.hpp describes."""

from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InputError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
ElementType: TypeAlias = tuple[int, int]  # DLPack's code and bits.

STRING = np.dtype(object)

_INT, _UINT, _FLOAT, _BOOL = 0, 1, 2, 6
_IN_NUMPY: dict[ElementType, DType] = {
    **{(_INT, bits): np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{(_UINT, bits): np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{(_FLOAT, bits): np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    (_BOOL, 8): np.dtype(bool),
}
DTYPES: dict[ElementType, DType] = {
    **_IN_NUMPY,
    (3, 128): STRING,
    (4, 16): np.dtype(ml_dtypes.bfloat16),
    (10, 8): np.dtype(ml_dtypes.float8_e4m3fn),
    (11, 8): np.dtype(ml_dtypes.float8_e4m3fnuz),
    (12, 8): np.dtype(ml_dtypes.float8_e5m2),
    (13, 8): np.dtype(ml_dtypes.float8_e5m2fnuz),
    (14, 8): np.dtype(ml_dtypes.float8_e8m0fnu),
    (17, 4): np.dtype(ml_dtypes.float4_e2m1fn),
    (_INT, 2): np.dtype(ml_dtypes.int2),
    (_INT, 4): np.dtype(ml_dtypes.int4),
    (_UINT, 2): np.dtype(ml_dtypes.uint2),
    (_UINT, 4): np.dtype(ml_dtypes.uint4),
}
_ELEMENT_TYPES = {dtype: element_type for element_type, dtype in DTYPES.items()}
_PLAIN = frozenset(_IN_NUMPY.values())

# DLPack's devices. The host's are ordinary memory, and what CUDA and ROCm have pinned.
_HOST_DEVICES = {1, 3, 11}
_DEVICE_NAMES = {2: "CUDA", 8: "Metal", 10: "ROCm", 13: "CUDA"}


def element_type_of(dtype: DTypeLike) -> ElementType:
    try:
        return _ELEMENT_TYPES[np.dtype(dtype)]
    except (KeyError, TypeError):
        raise InputError(f"{dtype} is not a type of element that a model can have") from None


def on_another_device(subject: str, device: str) -> InputError:
    return InputError(
        f"{subject} is in {device}'s memory, which OpenCL cannot read. "
        "Copy it to the host first, as with PyTorch's .cpu()."
    )


def require_host_memory(subject: str, value: Any) -> None:
    if hasattr(value, "__dlpack_device__"):
        device, _ = value.__dlpack_device__()
        if device not in _HOST_DEVICES:
            raise on_another_device(subject, _DEVICE_NAMES.get(device, "another device"))
    elif hasattr(value, "__cuda_array_interface__"):
        raise on_another_device(subject, "CUDA")


def to_native(name: str, value: Any, declared: DType | None) -> Any:
    """Copies no elements, where DLPack can describe them as they lie."""
    if type(value) is np.ndarray and value.dtype in _PLAIN and value.flags.aligned:
        return value
    subject = f'input "{name}"'
    try:
        if not isinstance(value, np.ndarray | np.generic):
            require_host_memory(subject, value)
            if hasattr(value, "__dlpack__"):
                return (value.detach() if getattr(value, "requires_grad", False) else value).__dlpack__()
        is_typed = isinstance(value, np.generic) or not isinstance(value, list | tuple | int | float)
        array = np.asarray(value) if is_typed or declared is None else _in_type(subject, value, declared)
    except InputError:
        raise
    except (BufferError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{subject} cannot be read as an array: {error}") from error
    return _strings_to_native(subject, array) if array.dtype.kind in "OSTU" else _numbers_to_native(subject, array)


def from_native(tensor: Any) -> Array:
    if type(tensor) is not tuple:
        return tensor  # type: ignore[no-any-return]
    elements, detail = tensor
    if isinstance(elements, list):
        return np.array(elements, STRING).reshape(detail)
    array: Array = elements.astype(DTYPES[detail]) if detail[0] in (_INT, _UINT) else elements.view(DTYPES[detail])
    return array


def _in_type(subject: str, value: Any, declared: DType) -> Array:
    """Python's own numbers have no width, so they take the model's."""
    array = np.asarray(value, STRING if declared == STRING else None)
    if array.dtype.kind not in "biuf":
        return array
    with np.errstate(invalid="ignore"):
        converted = array.astype(declared)
    if declared.kind in "biu" and not np.array_equal(converted, array):
        raise InputError(f"{subject} is {declared}, which cannot hold {array[converted != array].flat[0]}")
    return converted


def _numbers_to_native(subject: str, array: Array) -> Any:
    array = np.require(array, array.dtype.newbyteorder("=") if not array.dtype.isnative else None, "A")
    if array.dtype in _PLAIN:
        return array
    element_type = _ELEMENT_TYPES.get(array.dtype)
    if element_type is None:
        raise InputError(f"{subject} is {array.dtype}, which is not a type of element that a model can have")
    integers = array.astype(np.int8) if element_type[0] in (_INT, _UINT) else array.view(f"i{array.itemsize}")
    return integers, element_type


def _strings_to_native(subject: str, array: Array) -> Any:
    strings = array.ravel().tolist()
    for index, string in enumerate(strings):
        if not isinstance(string, str | bytes):
            raise InputError(f"{subject} must hold numbers or strings, not values of type {type(string).__name__}")
        try:
            strings[index] = (string.encode() if isinstance(string, str) else string).decode()
        except UnicodeError as error:
            raise InputError(f"{subject} holds a string that is not UTF-8: {error}") from None
    return strings, array.shape
