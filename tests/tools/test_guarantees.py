"""What docs/guarantees.md promises about data, names, files and memory."""

import json
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from long_models import LINKS, SHAPE, chain, cost
from numpy.testing import assert_allclose, assert_array_equal
from test_faulty_driver import LAYER

INDEXED = {
    "Gather": "y = Gather(x, places)",
    "GatherElements": "y = GatherElements(x, places)",
    "GatherND": "y = GatherND(x, places)",
    "ScatterElements": "y = ScatterElements(x, places, row)",
    "ScatterND": "y = ScatterND(x, places, row)",
}


@pytest.mark.parametrize("node", INDEXED.values(), ids=INDEXED)
def test_an_index_from_data_is_checked(infer, model, node):
    path = model(f"(float[3, 1] x, int64[1, 1] places) => (float[] y) {{ {node} }}", row=np.ones((1, 1), np.float32))
    for index in (2, -3):
        infer(path, "x:=1", f"places:={index}")
    # The low 32 bits of 2**32 are in range.
    for index in (3, -4, 2**32, -(2**63)):
        assert "outside its tensor" in infer.error(path, "x:=1", f"places:={index}")


@pytest.mark.parametrize("kind", ["int32", "int64"])
def test_integer_division_never_traps(infer, model, kind):
    path = model(f"""({kind}[3] a, {kind}[3] b) => ({kind}[9] y) {{
        quotient = Div(a, b)  modulus = Mod(a, b)  remainder = Mod<fmod = 1>(a, b)
        y = Concat<axis = 0>(quotient, modulus, remainder) }}""")
    lowest = np.iinfo(kind).min
    np.savez("inputs.npz", a=np.array([7, lowest, -7], kind), b=np.array([0, -1, 2], kind))
    assert infer.values(path, "inputs.npz").tolist() == [0, lowest, -3, 0, 0, 1, 0, 0, -1]


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_nan_and_infinity_propagate(infer, model, precision):
    x = np.array([[np.nan, 1], [np.inf, 1], [-np.inf, 1], [1, np.nan]], np.float32)
    with np.errstate(invalid="ignore"):
        powers = np.exp(x - x.max(1, keepdims=True))
        expected = {
            "Relu(x)": np.maximum(x, 0),
            "Max(zero, x)": np.maximum(0, x),
            "Min(x, zero)": np.minimum(x, 0),
            "Clip(x, zero, six)": np.clip(x, 0, 6),
            "Mul(x, zero)": x * 0,
            "Sub(x, x)": x - x,
            "Tanh(x)": np.tanh(x),
            "Sigmoid(x)": 1 / (1 + np.exp(-x)),
            "Softmax(x)": powers / powers.sum(1, keepdims=True),
            "ReduceMax<axes = [1]>(x)": x.max(1, keepdims=True),
            "MatMul(x, weights)": (x[:, :, None] * np.eye(2)).sum(1),
        }
    ports = ", ".join(f"float[] y{place}" for place in range(len(expected)))
    nodes = " ".join(f"y{place} = {node}" for place, node in enumerate(expected))
    constants = {"zero": np.float32(0), "six": np.float32(6), "weights": np.eye(2, dtype=np.float32)}
    path = model(f"(float[4, 2] x) => ({ports}) {{ {nodes} }}", **constants)
    np.save("x.npy", x)
    infer(path, "x.npy", "--precision", precision, "-o", "y.npz")
    for place, (node, values) in enumerate(expected.items()):
        assert_allclose(np.load("y.npz")[f"y{place}"], values, atol=1e-3, err_msg=node)


def test_names_stay_text(infer, model):
    name = 'planted */ "\\ \x1b[2J\r\x9b\x7f {} %n'

    def rename(graph):
        graph.node[0].name = graph.node[0].output[0] = graph.output[0].name = name

    path = model("(float[3] x) => (float[3] y) { y = Neg(x) }", edit=rename)
    # This driver builds no source that holds the name.
    result = infer(path, "x:=1", "--json", "--no-cache", OPENCL_LAYERS=LAYER, FAULT_SOURCE="planted")
    assert json.loads(result.stdout)["outputs"][0]["name"] == name

    texts = [infer(command, path).stdout for command in ("inspect", "dot")]
    texts += [result.stdout, infer(path, "x:=1").stdout, infer("dot", path, "--text").stdout]
    texts.append(infer.error(model("(float[3] x) => (float[3] y) { y = Add(x) }", edit=rename), "x:=1", status=3))
    for text in texts:
        assert "planted" in text
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize("file", ["y.npy", "y.npz", "out/"])
@pytest.mark.parametrize("ending", [signal.SIG_IGN, signal.SIG_DFL], ids=["full disk", "killed"])
def test_a_write_that_is_cut_short_leaves_the_earlier_file(infer, model, folder, file, ending):
    arguments = [model("(float[2000000] x) => (float[] y) { y = Neg(x) }"), "-o", file]
    infer(*arguments, "x:=1")
    before = {path: path.read_bytes() for path in folder.rglob("y.np?")}

    def limit_files():
        # Past the limit, a write fails as on a full disk, and a signal kills the process unless it is ignored.
        signal.signal(signal.SIGXFSZ, ending)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, 4_000_000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    command = [infer.path, *arguments, "x:=2"]
    result = subprocess.run(command, env=infer.environment, preexec_fn=limit_files, capture_output=True, check=False)
    assert result.returncode != 0
    assert ending == signal.SIG_DFL or b"cannot write" in result.stderr
    assert len(before) == 1
    assert {path: path.read_bytes() for path in folder.rglob("y.np?")} == before


def test_processes_that_share_a_cache_give_the_same_bits(infer, model):
    generator = np.random.default_rng(0)
    weights = generator.standard_normal((16, 512, 3, 3), np.float32)
    path = model("(float[1, 512, 4, 4] x) => (float[] y) { z = Conv(x, weights) y = Softmax(z) }", weights=weights / 70)
    np.save("x.npy", generator.standard_normal((1, 512, 4, 4), np.float32))
    Path("not a folder").touch()

    def start(cache):
        command = [infer.path, path, "x.npy", "--values", "--json", "--cache-dir", cache]
        return subprocess.Popen(command, stdout=subprocess.PIPE)

    results = [process.communicate()[0] for process in list(map(start, ["cache", "cache", "cache", "not a folder"]))]
    results.append(start("cache").communicate()[0])
    assert len(json.loads(results[0])["outputs"][0]["values"]) == 64
    assert len(set(results)) == 1
    assert all(program.suffix == "" for program in Path("cache/programs").iterdir())


@pytest.mark.parametrize(("kind", "nodes"), [("transposes", 600), ("shuffles", 90), ("paddings", 150)])
def test_a_chain_too_long_for_one_kernel_keeps_its_values(infer, kind, nodes):
    onnx.save(chain(LINKS[kind], nodes), "model.onnx")
    x = np.random.default_rng(0).integers(-9, 9, SHAPE).astype(np.float32)
    np.save("x.npy", x)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    [expected] = onnxruntime.InferenceSession("model.onnx", options).run(None, {"x": x})
    assert_array_equal(infer.values("model.onnx", "x.npy"), expected)


def test_host_memory_stays_under_twice_the_model(infer, model):
    def peak(rows):
        weights = np.ones((rows, 4096), np.float32)
        path = model(f"(float[1, {rows}] x) => (float[] y) {{ y = MatMul(x, weights) }}", weights=weights)
        # The first run builds the kernels. A CPU device's memory is the host's too.
        on_device = infer.json("bench", path, "--warmup", 0, "--iterations", 1)["device_bytes"] / 1e6
        return cost(infer.path, path, "x:=1", "--cache-dir", infer.environment["INFER_CACHE_DIR"])[1] - on_device

    assert peak(4096) - peak(16) < 2 * 4096 * 4096 * 4 / 1e6
