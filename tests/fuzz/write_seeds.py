"""Usage: write_seeds.py FOLDER. Fills a subfolder for each fuzzer with the files that it starts from."""

import io
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx

TESTS = Path(__file__).resolve().parents[1]
sys.path.append(str(TESTS / "conformance"))

from conftest import parse  # noqa: E402
from test_operators import MICROSOFT, STANDARD  # noqa: E402

LARGEST_SEED = 4096


def with_constant_inputs(case: Path, skipped: int) -> bytes:
    """A case of ONNX's suite with its small inputs as initializers, so that the fuzzer can change axes and sizes."""
    model = onnx.load(case / "model.onnx")
    for place, port in list(enumerate(model.graph.input))[skipped:]:
        path = case / f"test_data_set_0/input_{place}.pb"
        if not port.type.HasField("tensor_type") or path.stat().st_size > 200:
            continue
        tensor = onnx.load_tensor(path)
        if tensor.data_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.INT64, onnx.TensorProto.INT32):
            values = onnx.numpy_helper.to_array(tensor).ravel()
            tensor = onnx.helper.make_tensor("", tensor.data_type, tensor.dims, values)
        tensor.name = port.name
        model.graph.initializer.append(tensor)
        model.graph.input.remove(port)
    return bytes(model.SerializeToString())


def models() -> Iterator[bytes]:
    for graph in (MICROSOFT | STANDARD).values():
        yield parse(graph, opset=21).SerializeToString()
    for case in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
        if "expanded" not in case.name:
            yield from (with_constant_inputs(case, skipped) for skipped in (0, 1))


def saved(save: Callable[..., None], *arrays: np.ndarray, **named: np.ndarray) -> bytes:
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def tensor_files() -> Iterator[bytes]:
    """After the three bytes by which tensor_file_fuzzer.cpp picks the extension, the type and the shape."""
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    for array in (x, np.asfortranarray(x), x.astype(">f8"), x.astype(np.int64), x.astype(np.float16), x > 2, x[0, 0]):
        yield b"\0\0\0" + saved(np.save, array)
        yield b"\1\3\1" + saved(np.savez, x=array, y=x)
        yield b"\1\5\2" + saved(np.savez_compressed, array)
        yield b"\2\0\1" + onnx.numpy_helper.from_array(array.astype(array.dtype.name)).SerializeToString()
        yield b"\4\0\1" + array.tobytes()
    for kind in (onnx.TensorProto.INT4, onnx.TensorProto.INT8, onnx.TensorProto.UINT64, onnx.TensorProto.BFLOAT16):
        yield b"\2\0\0" + onnx.helper.make_tensor("x", kind, [2, 3], range(6)).SerializeToString()
    yield b"\2\7\0" + onnx.numpy_helper.from_array(np.array(["a", "bc"], object)).SerializeToString()
    yield b"\2\0\x40" + onnx.numpy_helper.from_list([x, x]).SerializeToString()
    yield b"\2\0\x80" + onnx.numpy_helper.from_optional(x).SerializeToString()
    for text in ("1 2 3\n4 5 6\n", '\ufeffa;b;c\r\n"1,5";2;-3e2\r\n', "# note\n1,2,true\n\nnan,inf,.5,\n", "1\t2\n3"):
        yield from (bytes([3, kind, form]) + text.encode() for kind, form in ((0, 1), (3, 2), (7, 0)))


def calibration_tables() -> Iterator[bytes]:
    yield b"""{"version": 1, "method": "mse", "samples": 8, "model": "model.onnx", "fingerprint": "0f1e",
        "preprocessing": {"scale": "1/255"},
        "tensors": {"x": {"range": [-1.5, 2], "channels": [[-1.5, 1, 0.25], [0, 2, 1e-3]]}, "y": {"range": [0, 6]}}}"""
    yield b"TRT-8401-EntropyCalibration2\nx: 3c010a14\n(Unnamed Layer* 3) y:0: 3d8a\r\nmask: 7f800000\n"
    yield b"\xef\xbb\xbfx 2.64\nan inner tensor [0.5]\nmask inf\n"


def write(folder: Path, seeds: Iterator[bytes]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, seed in enumerate(dict.fromkeys(seeds)):
        if len(seed) <= LARGEST_SEED:
            (folder / str(number)).write_bytes(seed)


if __name__ == "__main__":
    write(Path(sys.argv[1], "model"), models())
    write(Path(sys.argv[1], "tensor_file"), tensor_files())
    write(Path(sys.argv[1], "calibration"), calibration_tables())
