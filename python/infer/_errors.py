from . import _native


class Error(Exception):
    """Any failure of infer. The engine that raised it can still be used."""


class InputError(Error, ValueError):
    """A bad argument, option, tensor or file."""


class ModelError(Error):
    """An invalid or unsupported model."""


class DeviceError(Error, RuntimeError):
    """No device, a failure of the device, or too little memory."""


_native.errors.update({2: InputError, 3: ModelError, 4: DeviceError})
