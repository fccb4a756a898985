"""ONNX Runtime's exceptions. Each is an infer.Error too."""

# ruff: noqa: N818
from .._errors import DeviceError, Error, InputError, ModelError

__all__ = [
    "EPFail",
    "EngineError",
    "Fail",
    "InvalidArgument",
    "InvalidGraph",
    "InvalidProtobuf",
    "ModelLoaded",
    "NoModel",
    "NoSuchFile",
    "NotFound",
    "NotImplemented",
    "RuntimeException",
]


class Fail(Error): ...


class InvalidArgument(Error): ...


class NoSuchFile(Error): ...


class NoModel(Error): ...


class NotFound(Error): ...


class EngineError(Error): ...


class RuntimeException(Error): ...


class InvalidProtobuf(Error): ...


class ModelLoaded(Error): ...


class NotImplemented(Error): ...


class InvalidGraph(Error): ...


class EPFail(Error): ...


def translated(error: Error) -> Error:
    """What ONNX Runtime raises when a run fails in this way."""
    kinds: dict[type[Error], type[Error]] = {InputError: InvalidArgument, ModelError: Fail, DeviceError: EPFail}
    return kinds.get(type(error), Fail)(*error.args)
