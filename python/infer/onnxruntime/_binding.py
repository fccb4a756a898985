"""Values and bindings. All are in host memory, whichever device a program asks for, and say so."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._errors import InputError
from .._tensors import Array, on_another_device, require_host_memory
from ._errors import InvalidArgument, translated
from ._types import NAMES, NUMBERS, dtype_of


class OrtValue:
    """An array, or else a list or None, as a run gives for a sequence or an absent value."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        # As in ONNX Runtime, only a value on the CPU follows later changes to the array.
        return cls(np.asarray(numpy_obj, order="C") if device_type.lower() == "cpu" else numpy_obj.copy())

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> Self:
        return cls(data.view(dtype_of(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        return cls(np.zeros(shape, dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        try:
            require_host_memory("the tensor", data)
        except InputError as error:
            raise translated(error) from None
        return cls(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not self.is_tensor():
            raise InvalidArgument("only an OrtValue that holds a tensor converts to an array")
        array: Array = self._value
        return array

    def data_ptr(self) -> int:
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        return f"tensor({NAMES[self.numpy().dtype]})"

    def element_type(self) -> int:
        return NUMBERS[self.numpy().dtype]

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def update_inplace(self, data: "Array | OrtValue") -> None:
        np.copyto(self.numpy(), np.asarray(data).reshape(self.shape()), casting="no")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


class IOBinding:
    """The inputs of `InferenceSession.run_with_iobinding`, and where its outputs go."""

    def __init__(self, session: object) -> None:
        self._inputs: dict[str, Any] = {}
        self._destinations: dict[str, OrtValue | None] = {}
        self._outputs: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self, name: str, device_type: str, device_id: int, element_type: Any, shape: Sequence[int], buffer_ptr: int
    ) -> None:
        self._inputs[name] = _array_at(f'input "{name}"', device_type, element_type, shape, buffer_ptr)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._destinations[name] = self._outputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._destinations[name], self._outputs[name] = None, OrtValue(None)
        elif element_type is None or shape is None:
            raise ValueError(f'output "{name}" is bound to memory, so it needs element_type and shape too')
        else:
            array = _array_at(f'output "{name}"', device_type, element_type, shape, buffer_ptr)
            self.bind_ortvalue_output(name, OrtValue(array))

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [output.numpy().copy() if output.is_tensor() else output._value for output in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._destinations.clear()
        self._outputs.clear()

    def synchronize_inputs(self) -> None: ...

    def synchronize_outputs(self) -> None: ...

    def _receive(self, results: list[Any]) -> None:
        for (name, destination), result in zip(self._destinations.items(), results, strict=True):
            if destination is None:
                self._outputs[name] = OrtValue(result)
                continue
            array = destination.numpy()
            if (array.dtype, array.shape) != (result.dtype, result.shape):
                raise InvalidArgument(
                    f'output "{name}" is {result.dtype} {result.shape}, but is bound to {array.dtype} {array.shape}'
                )
            array[...] = result


def _array_at(subject: str, device_type: str, element_type: Any, shape: Sequence[int], address: int) -> Array:
    if device_type.lower() != "cpu":
        raise translated(on_another_device(subject, device_type.upper()))
    dtype, count = dtype_of(element_type), math.prod(shape)
    if count == 0:
        return np.empty(shape, dtype)
    if not address:
        raise InvalidArgument(f"{subject} is bound to a null pointer")
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)
