import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._engine import Engine
from .._errors import Error, InputError, ModelError
from .._model import Model
from .._ports import HAS_DEFAULT, MAP, OPTIONAL, SEQUENCE, Port, read_ports
from .._tensors import STRING
from ._binding import IOBinding, OrtValue
from ._errors import Fail, InvalidArgument, InvalidGraph, InvalidProtobuf, NoSuchFile, translated
from ._options import PROVIDER, RunOptions, SessionOptions
from ._types import type_string

# Set where the program believes that it runs on ONNX Runtime, until its user has been told otherwise.
must_name_device = False


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    domain: str
    description: str
    graph_name: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """A model. The device is opened by the first run, so a program may still fork its workers after making one."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Sequence[str | tuple[str, dict[Any, Any]]] | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | bytes | os.PathLike):
            raise TypeError(f"a model is a path or bytes, not a {type(path_or_bytes).__name__}")
        # Programs read these three, private though they are. Subclasses may use any name that is not mangled.
        self._model_path = None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._sess_options = sess_options or SessionOptions()
        self._providers = [PROVIDER]

        self.__model = _load(path_or_bytes)
        self.__outputs = read_ports(self.__model.native.outputs())
        self.__required = [port.name for port in self.__model.inputs if not port._flags & (HAS_DEFAULT | OPTIONAL)]
        self.__textual = {port.name for port in self.__model.inputs if port.dtype == STRING}
        self.__extents = dict(self._sess_options._extents)
        self.__engine: Engine | None = None
        self.__opening = threading.Lock()

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        if missing := [name for name in self.__required if name not in input_feed]:
            raise ValueError(f"Required inputs ({missing}) are missing from input feed ({list(input_feed)}).")
        if run_options is not None and run_options.terminate:
            raise Fail("the run's options have terminate set")
        feed = {name: value._value if type(value) is OrtValue else value for name, value in input_feed.items()}
        for name in self.__textual.intersection(feed):
            feed[name] = _spelt_out(feed[name])
        try:
            results = (self.__engine or self.__open()).run(feed)
        except Error as error:
            raise translated(error) from None
        try:
            return [results[name] for name in output_names or [port.name for port in self.__outputs]]
        except KeyError as error:
            raise InvalidArgument(f"the model has no output {error}; its outputs are {list(results)}") from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(value) for value in InferenceSession.run(self, output_names, input_dict_ort_values, run_options)
        ]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(results, user_data, error)` on another thread. The error is empty if there is none."""
        feed = dict(input_feed)

        def job() -> None:
            try:
                results, message = InferenceSession.run(self, output_names, feed, run_options), ""
            except (Error, ValueError) as error:
                results, message = [], str(error)
            callback(results, user_data, message)

        threading.Thread(target=job).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        if not iobinding._destinations:
            raise InvalidArgument("no output is bound")
        iobinding._receive(InferenceSession.run(self, list(iobinding._destinations), iobinding._inputs, run_options))

    def get_inputs(self) -> list[NodeArg]:
        return [self.__describe(port) for port in self.__model.inputs if not port._flags & HAS_DEFAULT]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [self.__describe(port) for port in self.__model.inputs if port._flags & HAS_DEFAULT]

    def get_outputs(self) -> list[NodeArg]:
        return [self.__describe(port) for port in self.__outputs]

    # More private names that programs read.
    _inputs_meta = property(get_inputs)
    _outputs_meta = property(get_outputs)

    def get_modelmeta(self) -> ModelMetadata:
        metadata = ModelMetadata(**self.__model.native.metadata())
        if metadata.version == -1:
            metadata.version = 2**63 - 1
        return metadata

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {PROVIDER: {}}

    def set_providers(self, providers: object = None, provider_options: object = None) -> None: ...

    def disable_fallback(self) -> None: ...

    def enable_fallback(self) -> None: ...

    def end_profiling(self) -> str:
        """The name of no file. `infer bench --profile` times a model's kernels."""
        return ""

    def __describe(self, port: Port) -> NodeArg:
        shape = () if port.shape is None or port._flags & (SEQUENCE | MAP) else port.shape
        extents = [self.__extents.get(extent, extent) if isinstance(extent, str) else extent for extent in shape]
        return NodeArg(port.name, type_string(port), extents)

    def __open(self) -> Engine:
        global must_name_device
        with self.__opening:
            if self.__engine is None:
                self.__engine = Engine._of(self.__model)
                if must_name_device:
                    must_name_device = False
                    print(f"infer: running on {self.__engine.device.name}", file=sys.stderr, flush=True)
            return self.__engine


def _spelt_out(value: Any) -> Any:
    """ONNX Runtime takes any object as its text, such as the NaN for a gap in a column of pandas."""
    if not isinstance(value, np.ndarray) or value.dtype != STRING:
        return value
    return np.array([str(element) for element in value.flat], STRING).reshape(value.shape)


def _load(source: str | bytes | os.PathLike[str]) -> Model:
    try:
        model = Model(source)
    except InputError as error:
        raise NoSuchFile(*error.args) from None
    except ModelError as error:
        raise InvalidProtobuf(*error.args) from None
    try:
        model.native.check()
    except ModelError as error:
        raise InvalidGraph(*error.args) from None
    return model
