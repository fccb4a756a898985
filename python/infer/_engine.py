import operator
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, Self

from numpy.typing import DTypeLike

from . import _native
from ._devices import Device
from ._errors import InputError
from ._model import Model
from ._options import Detect, Keywords, StrPath, native_options, settled
from ._ports import HAS_DEFAULT, NamedTensors, Port, Signature, read_ports
from ._tensors import Array, element_type_of, from_native

# One is uploaded while one is computed and one is downloaded.
_RUNS_IN_FLIGHT = 3


class Engine:
    """One model on one device. Any number of threads may share it.

    Args:
        model: The path of an ONNX file, or its bytes.
        precision: "f32", "tf32", "f16" or "int8". The default is $INFER_PRECISION, or else "f32".
        device: One of `devices()`, its index, "gpu", "cpu" or part of a name. The default is $INFER_DEVICE, or else
            the strongest.
        calibration: The table of `infer calibrate`, which a float model needs at int8.
        keep_float: Patterns for the names or operators of nodes that stay in f32.
        outputs: The tensors that a run gives, which may be inner ones. The default is the model's outputs.
        cache_dir: Where built kernels are kept, or "" for nowhere. The default is $INFER_CACHE_DIR, or else
            ~/.cache/infer.
        portable: Uses only the kernels that are standard OpenCL.
        detect: Adds the output "detections" to a detector: for each image, rows of a box, its score and its class.

    A pickle holds the model's path or bytes, as it was given, and these keywords.
    """

    inputs: list[Port]
    """Those that a run needs. An input that has an initializer is left out, but may be given by name."""
    outputs: list[Port]
    device: Device

    def __init__(
        self,
        model: StrPath | bytes,
        *,
        precision: str | None = None,
        device: Device | int | str | None = None,
        calibration: StrPath | None = None,
        keep_float: Iterable[str] = (),
        outputs: Iterable[str] = (),
        cache_dir: StrPath | None = None,
        portable: bool = False,
        detect: Detect | None = None,
    ) -> None:
        keywords = Keywords(
            precision=precision,
            device=device,
            calibration=calibration,
            keep_float=keep_float,
            outputs=outputs,
            cache_dir=cache_dir,
            portable=portable,
            detect=detect,
        )
        self._open(Model(model), keywords)

    @classmethod
    def _of(cls, model: Model) -> Self:
        engine = cls.__new__(cls)
        engine._open(model, {})
        return engine

    def _open(self, model: Model, keywords: Keywords) -> None:
        self._source, self._keywords = model.source, settled(keywords)
        self._native: _native.Engine | None = _native.Engine(model.native, native_options(self._keywords))
        self._all_inputs = model.inputs
        self.inputs = [port for port in model.inputs if not port._flags & HAS_DEFAULT]
        self.outputs = read_ports(self._native.outputs())
        self.device = Device(*self._native.device())
        self._signature = Signature(model.inputs, tuple(self.outputs))

    def run(self, *inputs: Any) -> dict[str, Any]:
        """Takes a dict of arrays, or arrays in the model's order, and gives a dict of new NumPy arrays.

        An array is anything in host memory that has NumPy's or DLPack's protocol. ONNX's sequences are lists, its
        maps are dicts, and an optional value that is absent is None. Other threads run meanwhile.
        """
        return self._signature.unpack(self._opened().run(self._signature.pack(inputs)))

    def map(self, batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
        """Yields what `run` gives for each batch, in order, while the next two are copied and computed.

        A batch is a dict, a tuple of arrays in the model's order, or the model's only input. It has been read by the
        time that the next is asked for, so `batches` may refill one buffer.
        """
        in_flight: deque[Future[NamedTensors]] = deque()
        failure = None
        remaining = iter(batches)
        with ThreadPoolExecutor(_RUNS_IN_FLIGHT, "infer") as threads:
            while True:
                try:
                    in_flight.append(self._start(next(remaining), threads))
                except StopIteration:
                    break
                except Exception as error:
                    failure = error  # The batches before it come first.
                    break
                if len(in_flight) == _RUNS_IN_FLIGHT:
                    yield self._signature.unpack(in_flight.popleft().result())
            while in_flight:
                yield self._signature.unpack(in_flight.popleft().result())
        if failure is not None:
            raise failure

    def _start(self, batch: Any, threads: ThreadPoolExecutor) -> Future[NamedTensors]:
        """Returns once the run has read the batch, or has failed."""
        inputs = self._signature.pack(batch if isinstance(batch, tuple) else (batch,))
        news: SimpleQueue[object] = SimpleQueue()
        run = threads.submit(self._opened().run_notify, inputs, news.put)
        run.add_done_callback(news.put)
        news.get()
        return run

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = "float32") -> Array:
        """An uninitialised array in memory that the device reads directly, which makes it the fastest input."""
        extents = [operator.index(extent) for extent in (shape if isinstance(shape, Iterable) else [shape])]
        return from_native(self._opened().empty(element_type_of(dtype), extents))

    def stream(self, carried: Mapping[str, str]) -> "Stream":
        """Runs that feed outputs back to inputs on the device. `carried` maps each such input to its output."""
        inputs = [port for port in self._all_inputs if port.name not in carried]
        outputs = [port for port in self.outputs if port.name not in carried.values()]
        return Stream(self._opened().stream(list(carried), list(carried.values())), Signature(inputs, outputs))

    def build(self) -> None:
        """Builds every size class ahead and keeps it in the cache, so that no run waits for the compiler."""
        self._opened().build()

    def close(self) -> None:
        """Frees the device's memory, once the runs and streams that use it have ended. Results stay valid."""
        self._native = None

    def _opened(self) -> _native.Engine:
        native = self._native
        if native is None:
            raise InputError("the engine has been closed")
        return native

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[object, Keywords]:
        return self._source, self._keywords

    def __setstate__(self, state: tuple[StrPath | bytes, Keywords]) -> None:
        source, keywords = state
        self._open(Model(source), keywords)

    def __repr__(self) -> str:
        model = f"{len(self._source):,} bytes" if isinstance(self._source, bytes) else self._source
        return f"<infer.Engine: {model} on {self.device.name}>"


class Stream:
    """The runs of a model that hands state back to itself. `Engine.stream` makes one."""

    def __init__(self, native: _native.Stream, signature: Signature) -> None:
        self._native = native
        self._signature = signature
        self._lock = threading.Lock()

    def run(self, *inputs: Any) -> dict[str, Any]:
        """As `Engine.run`, without the state. That starts as zeros, unless it is given by name."""
        tensors = self._signature.pack(inputs)
        with self._lock:
            return self._signature.unpack(self._native.run(tensors))

    def reset(self) -> None:
        """Forgets the state."""
        with self._lock:
            self._native.reset()
