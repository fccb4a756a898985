import os
from pathlib import Path

from . import _native
from ._options import StrPath
from ._ports import read_ports


class Model:
    """An ONNX file that has been read, which takes no device. Pickles as its path, or else as its bytes."""

    def __init__(self, source: StrPath | bytes | bytearray | memoryview) -> None:
        self.source: Path | bytes
        if isinstance(source, bytes | bytearray | memoryview):
            self.source = bytes(source)
            self.native = _native.Model.from_bytes(self.source)
        else:
            self.source = Path(source).absolute()
            self.native = _native.Model.open(os.fsencode(source))
        self.inputs = read_ports(self.native.inputs())

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self.source,)
