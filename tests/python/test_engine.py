import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import infer

ROOT = Path(__file__).resolve().parents[2]
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def engine(negate):
    return infer.Engine(negate)


@pytest.fixture
def accumulate(model):
    return infer.Engine(
        model("(float[2] sum, float[2] x) => (float[2] y, float[2] next) { next = Add(sum, x) y = Neg(next) }")
    )


class OnlyDLPack:
    def __init__(self, array, device=1):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = lambda: (device, 0)


class OnlyArray:
    def __array__(self, dtype=None, copy=None):
        return X


def test_example(python):
    digits = ROOT / "models/digits"
    assert python(ROOT / "examples/classify.py", digits / "digits.onnx", digits / "seven.bin").stdout == "7\n"


def test_ports_and_order(model):
    graph = "(float[n, ?] a, float b, float[1] bias) => (float[] z, float[n, ?] y) { y = Sub(a, b) z = Add(y, bias) }"
    engine = infer.Engine(model(graph, bias=np.float32([10])))
    assert [(port.name, port.dtype, port.shape) for port in engine.inputs] == [
        ("a", "f4", ("n", None)),
        ("b", "f4", ()),
    ]
    assert [(port.name, port.shape) for port in engine.outputs] == [("z", None), ("y", ("n", None))]
    assert engine.device in infer.devices()

    for outputs in engine.run(X, np.float32(1)), engine.run({"b": 1, "a": X}):
        assert list(outputs) == ["z", "y"]
        assert_array_equal(outputs["z"], X + 9, strict=True)
    assert_array_equal(engine.run({"a": X, "b": 1, "bias": [0.5]})["z"], X - 0.5)


def test_any_strides_and_protocols(engine):
    big = np.arange(48, dtype=np.float32).reshape(6, 8)
    record = np.zeros((2, 3), [("tag", "u1"), ("value", "f4")])
    record["value"] = X
    for array in [
        big[::-3, 7:1:-2],
        big.T[:2, :3],
        np.broadcast_to(X[0], (2, 3)),
        record["value"],
        X.astype(">f4"),
        np.frombuffer(X.tobytes(), np.float32).reshape(2, 3),
        np.ma.array(X),
        X[:0],
    ]:
        assert_array_equal(engine.run(array)["y"], -np.array(array, np.float32), strict=True)
    for value in X.tolist(), memoryview(X), OnlyArray(), OnlyDLPack(np.asfortranarray(X)), OnlyDLPack(X, device=3):
        assert_array_equal(engine.run(value)["y"], -X, strict=True)


def test_every_kind_of_element(model):
    arrays = {
        "bool": np.array([True, False]),
        "uint64": np.array([2**64 - 1, 0], np.uint64),
        "float16": np.float16([1.5, -2]),
        "bfloat16": np.array([1.5, -2], ml_dtypes.bfloat16),
        "float8e4m3fn": np.array([1.5, -2], ml_dtypes.float8_e4m3fn),
        "int4": np.array([-8, 7], ml_dtypes.int4),
        "string": np.array(["a\0b", "żółć"], object),
    }
    inputs, outputs = (", ".join(f"{name}[2] {prefix}{name}" for name in arrays) for prefix in ("x_", "y_"))
    nodes = " ".join(f"y_{name} = Identity(x_{name})" for name in arrays)
    engine = infer.Engine(
        model(f"({inputs}) => ({outputs}, int32[2] wide) {{ {nodes} wide = Cast<to = 6>(x_int4) }}", opset=21)
    )
    assert [port.dtype for port in engine.inputs] == [array.dtype for array in arrays.values()]
    *results, wide = engine.run(*(array[::-1] for array in arrays.values())).values()
    assert wide.tolist() == [7, -8]
    for result, array in zip(results, arrays.values(), strict=True):
        assert (result.dtype, result.tolist()) == (array.dtype, array[::-1].tolist())


def test_results_belong_to_the_caller(negate):
    with infer.Engine(negate) as engine:
        results = [engine.run(X + step)["y"] for step in range(20)]
        results[0] += 1
    with pytest.raises(infer.InputError, match="closed"):
        engine.run(X)
    del engine
    assert_array_equal(results, [1 - X] + [-X - step for step in range(1, 20)])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((X.astype(np.float64),), "f64|float64"),
        ((X.T,), "3"),
        (({"w": X},), '"w"'),
        (({},), '"x"'),
        (({0: X},), "named by strings"),
        ((X, X), r'takes 1 input \("x"\), but got 2'),
        ((None,), "not optional"),
        (([[1, 2, 3], [4]],), "cannot be read"),
        ((object(),), "of type object"),
        ((X.astype(np.complex64),), "complex64"),
        ((OnlyDLPack(X, device=2),), "CUDA's memory, which OpenCL cannot read"),
    ],
)
def test_bad_inputs(engine, inputs, message):
    with pytest.raises(infer.InputError, match=message):
        engine.run(*inputs)
    assert_array_equal(engine.run(X)["y"], -X)


def test_lists_are_not_rounded(model):
    engine = infer.Engine(model("(uint8[n] x) => (uint8[n] y) { y = Identity(x) }"))
    assert engine.run([1, 2.0])["y"].tolist() == [1, 2]
    for value in 1.5, 256, -1:
        with pytest.raises(infer.InputError, match=f"cannot hold {value}"):
            engine.run([1, value])


def test_bad_engines(model, negate):
    for error, message, arguments in [
        (infer.InputError, "absent.onnx", {"model": "absent.onnx"}),
        (infer.InputError, "f17", {"model": negate, "precision": "f17"}),
        (infer.InputError, "nothing", {"model": negate, "keep_float": "nothing"}),
        (infer.ModelError, "ONNX", {"model": b"not a model"}),
        (infer.ModelError, "Frobnicate", {"model": model("(float x) => (float y) { y = Frobnicate(x) }")}),
        (infer.DeviceError, "no such card", {"model": negate, "device": "no such card"}),
    ]:
        with pytest.raises(error, match=message) as caught:
            infer.Engine(**arguments)
        assert type(pickle.loads(pickle.dumps(caught.value))) is error


def test_keywords_survive_pickling(model, monkeypatch):
    path = model("(float[n, 3] x) => (float[n, 3] y) { inner = Mul(x, x) y = Neg(inner) }")
    keywords = {"outputs": iter(["inner"]), "device": infer.devices()[0], "cache_dir": "kept"}
    engines = infer.Engine(path, **keywords), infer.Engine(Path(path).read_bytes(), outputs="inner")
    monkeypatch.chdir("..")
    for engine in pickle.loads(pickle.dumps(engines[0])), copy.deepcopy(engines[1]):
        assert {name: value.tolist() for name, value in engine.run(X).items()} == {"inner": (X * X).tolist()}
    assert not Path("kept").exists()


def test_detect(model):
    path = model("(float[1, 3, 8, 8] image, float[1, 3, 6] found) => (float[1, 3, 6] boxes) { boxes = Relu(found) }")
    engine = pickle.loads(pickle.dumps(infer.Engine(path, detect=infer.Detect(confidence=0.5, head="yolov10"))))
    found = np.float32([[[0, 0, 2, 2, 0.625, 1], [4, 4, 7, 7, 0.875, 0], [3, 0, 5, 2, 0.375, 0]]])
    [rows] = engine.run(np.zeros((1, 3, 8, 8), np.float32), found)["detections"]
    assert_array_equal(rows[rows[:, 4] > 0], found[0, [1, 0]])


def test_precision(model, monkeypatch):
    # A product of less depth is taken for geometry, and stays in floats.
    x = np.tile(X, 2) / 3
    path = model("(float[2, 6] x) => (float[2, 2] y) { y = MatMul(x, w) }", w=x.T / 7)
    exact, half = (infer.Engine(path, precision=precision).run(x)["y"] for precision in ("f32", "f16"))
    assert 0 < np.abs(half - exact).max() < 1e-2
    monkeypatch.setenv("INFER_PRECISION", "f16")
    assert_array_equal(infer.Engine(path).run(x)["y"], half)
    assert_array_equal(infer.Engine(path, keep_float=["MatMul"]).run(x)["y"], exact)


def test_build_fills_the_cache(model, folder):
    infer.Engine(model("(float[3] x) => (float[3] y) { y = Exp(x) }"), cache_dir="cache").build()
    assert any(path.is_file() for path in (folder / "cache").rglob("*"))


def test_threads(engine):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda step: engine.run(X + step)["y"], range(200)))
    assert_array_equal(results, [-X - step for step in range(200)])


def test_map_of_one_refilled_buffer(engine):
    buffer = engine.empty((50_000, 3), np.float32)
    taken = []

    def batches():
        for step in range(20):
            taken.append(step)
            buffer[:] = step
            yield [{"x": buffer}, (buffer,), buffer][step % 3]

    for step, outputs in enumerate(engine.map(batches())):
        assert (outputs["y"] == -step).all()
        assert len(taken) == min(step + 3, 20)
    assert step == 19


def test_map_gives_what_precedes_an_error(engine):
    results = engine.map([X, X + 1, X.T, X])
    assert_array_equal([next(results)["y"], next(results)["y"]], [-X, -X - 1])
    with pytest.raises(infer.InputError):
        next(results)
    next(engine.map([X] * 10))  # Abandoned with runs in flight.
    assert_array_equal(engine.run(X)["y"], -X)


def test_empty(engine):
    assert engine.empty(4, "int64").shape == (4,)
    assert engine.empty((0, 3), ml_dtypes.bfloat16).dtype == ml_dtypes.bfloat16
    for shape, dtype in ((-1, 3), "f4"), ((2,), object), ((2,), "c8"):
        with pytest.raises(infer.InputError):
            engine.empty(shape, dtype)
    with pytest.raises(infer.Error):
        engine.empty(2**50, "f4")


def test_stream(accumulate):
    one = np.ones(2, np.float32)
    stream, other = (accumulate.stream({"sum": "next"}) for _ in range(2))
    assert [{name: value[0] for name, value in stream.run(one).items()} for _ in range(2)] == [{"y": -1}, {"y": -2}]
    assert other.run({"x": one, "sum": 10 * one})["y"][0] == -11
    with pytest.raises(infer.InputError):
        stream.run(X)
    assert stream.run({"x": one})["y"][0] == -3
    stream.reset()
    assert stream.run(one)["y"][0] == -1
    assert other.run(one)["y"][0] == -12
    with pytest.raises(infer.InputError, match="absent"):
        accumulate.stream({"sum": "absent"})


def test_home_that_cannot_be_written(python, negate):
    program = "import os, infer; print(os.environ['POCL_CACHE_DIR'], os.path.isdir(os.environ['POCL_CACHE_DIR']))"
    folder, was_there = python("-c", program, XDG_CACHE_HOME=str(Path(negate).resolve())).stdout.split()
    assert (was_there, Path(folder).exists()) == ("True", False)


def test_forked_child_gets_an_error(python, negate):
    program = f"""
import os, infer
engine = infer.Engine("{negate}")
engine.run([[1, 2, 3]])
if os.fork() == 0:
    try:
        engine.run([[1, 2, 3]])
    except infer.DeviceError as error:
        print(error, flush=True)
    del engine
    os._exit(0)  # A driver's own exit handler may wait for a lock of a thread that is gone.
assert os.wait()[1] == 0
"""
    assert "fork" in python("-c", program).stdout


@pytest.mark.parametrize("order", ["infer, onnx, onnxruntime, torch", "torch, onnxruntime, onnx, infer"])
def test_beside_other_runtimes(python, model, order):
    path = model("(float[3, 2] x, bfloat16[2] b) => (float[3, 2] y) { wide = Cast<to = 1>(b) y = Add(x, wide) }")
    negate = model("(float[2] x) => (float[2] y) { y = Neg(x) }", "negate.onnx")
    program = f"""
import {order}
x = torch.arange(6.0, requires_grad=True).reshape(2, 3).T
y = infer.Engine("{path}").run(x, torch.tensor([1, 2], dtype=torch.bfloat16))["y"]
onnx.checker.check_model("{path}", full_check=True)
print(onnxruntime.InferenceSession("{negate}").run(None, {{"x": y[1]}})[0], torch.from_dlpack(y).sum().item())
"""
    assert python("-c", program).stdout == "[-2. -6.] 24.0\n"
