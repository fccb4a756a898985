"""A model's inputs and outputs, and how their values become the flat list of named tensors in a run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ._errors import InputError
from ._tensors import DTYPES, Array, DType, ElementType, from_native, to_native

Shape: TypeAlias = tuple[int | str | None, ...]
NamedTensors: TypeAlias = list[tuple[str, Any]]

# As in infer.h.
HAS_DEFAULT, OPTIONAL, SEQUENCE, MAP = 1, 2, 4, 8


@dataclass(frozen=True)
class Port:
    """An input or an output, as the model declares it.

    In `shape`, an open dimension is its name, or None. `shape` itself is None where even the rank is open.
    """

    name: str
    dtype: DType
    shape: Shape | None
    _flags: int = field(default=0, repr=False)
    _key_dtype: DType | None = field(default=None, repr=False)


def read_ports(descriptions: Iterable[tuple[str, ElementType, Shape | None, int, ElementType]]) -> list[Port]:
    return [
        Port(name, DTYPES[element_type], shape, flags, DTYPES[key_type] if flags & MAP else None)
        for name, element_type, shape, flags, key_type in descriptions
    ]


class Signature:
    """What a run takes and gives."""

    def __init__(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
        self._inputs = {port.name: port for port in inputs}
        self._positional = [port.name for port in inputs if not port._flags & HAS_DEFAULT]
        self._outputs = outputs
        self._has_plain_outputs = not any(port._flags & (OPTIONAL | SEQUENCE | MAP) for port in outputs)

    def pack(self, arguments: tuple[Any, ...]) -> NamedTensors:
        """From one mapping of names to values, or values in the model's order."""
        values = arguments[0] if len(arguments) == 1 else None
        if type(values) is not dict and not isinstance(values, Mapping):
            values = self._name(arguments)
        tensors: NamedTensors = []
        for name, value in values.items():
            port = self._inputs.get(name)
            if port is not None and (port._flags > HAS_DEFAULT or value is None):
                tensors += [(name, tensor) for tensor in _tensors_of(port, value)]
            elif isinstance(name, str):
                tensors.append((name, to_native(name, value, port.dtype if port else None)))
            else:
                raise InputError(f"inputs are named by strings, not by {name!r}")
        return tensors

    def unpack(self, tensors: NamedTensors) -> dict[str, Any]:
        if self._has_plain_outputs:
            return {name: from_native(tensor) for name, tensor in tensors}
        return {
            port.name: _value_of(port, [from_native(tensor) for name, tensor in tensors if name == port.name])
            for port in self._outputs
        }

    def _name(self, values: tuple[Any, ...]) -> dict[str, Any]:
        if len(values) != len(self._positional):
            names = ", ".join(f'"{name}"' for name in self._positional) or "none"
            count = "1 input" if len(self._positional) == 1 else f"{len(self._positional)} inputs"
            raise InputError(f"the model takes {count} ({names}), but got {len(values)}")
        return dict(zip(self._positional, values, strict=True))


def _tensors_of(port: Port, value: Any) -> list[Any]:
    if value is None:
        if not port._flags & (OPTIONAL | HAS_DEFAULT):
            raise InputError(f'input "{port.name}" is None, but is not optional')
        return []
    if port._flags & MAP:
        entries = value[0] if isinstance(value, list) and len(value) == 1 else value
        if not isinstance(entries, Mapping):
            raise InputError(f'input "{port.name}" is a map, so it takes a dict, not a {type(value).__name__}')
        return [
            to_native(port.name, list(entries.keys()), port._key_dtype),
            to_native(port.name, list(entries.values()), port.dtype),
        ]
    if port._flags & SEQUENCE:
        if not isinstance(value, list | tuple):
            raise InputError(f'input "{port.name}" is a sequence, so it takes a list, not a {type(value).__name__}')
        return [to_native(port.name, element, port.dtype) for element in value]
    return [to_native(port.name, value, port.dtype)]


def _value_of(port: Port, arrays: list[Array]) -> Any:
    if not arrays and port._flags & OPTIONAL:
        return None
    if port._flags & MAP:
        keys, values = (array.tolist() for array in arrays)
        if port._flags & SEQUENCE:
            return [dict(zip(keys, row, strict=True)) for row in values]
        return dict(zip(keys, values, strict=True))
    return arrays if port._flags & SEQUENCE else arrays[0]
