"""infer.onnxruntime gives what ONNX Runtime gives, and takes its place in a program."""

import importlib
import importlib.metadata
import inspect
import queue
from pathlib import Path

import numpy as np
import pytest

import infer.onnxruntime as ours

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def theirs(environment):
    return importlib.import_module("onnxruntime")


def plain(value):
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tolist()
    return [plain(element) for element in value] if isinstance(value, list) else value


def outcome(action, ort):
    try:
        return plain(action(ort))
    except Exception as error:
        return type(error).__name__


def describe(session):
    groups = session.get_inputs(), session.get_overridable_initializers(), session.get_outputs()
    return [[(port.name, port.type, port.shape) for port in group] for group in groups]


CASES = {
    "plain": (
        "(float[n, ?] x, float[1] w) => (float[n, ?] y, float total) "
        "{ y = Mul(x, w) total = ReduceSum<keepdims = 0>(y) }",
        [{"x": X}, {"x": X.T}, {"x": X.tolist()}, {"x": X, "w": X[1, :1]}, {"x": X[0]}, {"x": X.astype("f8")}, {}],
    ),
    "strings": (
        "(string[n] x) => (string[n] y) { y = Identity(x) }",
        [{"x": ["a", "é"]}, {"x": np.array(["abc", ""])}, {"x": np.array(["b", np.nan, 1], object)}],
    ),
    "containers": (
        "(seq(float[n]) x, optional(float[3]) o) => (seq(float[n]) y, optional(float[3]) p) "
        "{ y = SequenceErase(x) p = Identity(o) }",
        [{"x": [X[0], X[1, :2], X[1]]}, {"x": [X[0]], "o": X[1]}, {"x": [X[0]], "o": None}],
    ),
    "classes": (
        "(float[n, 3] x) => (seq(map(string, float)) y) "
        '{ y = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b", "c"]>(x) }',
        [{"x": X}],
    ),
    "features": (
        "(map(string, float) x) => (float[1, 2] y) "
        '{ y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x) }',
        [{"x": {"b": 2.0}}],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_ports_and_results(theirs, model, case):
    graph, feeds = CASES[case]
    path = model(graph, **({"w": np.float32([2])} if case == "plain" else {}))
    mine, reference = ours.InferenceSession(path), theirs.InferenceSession(path)
    assert describe(mine) == describe(reference)
    assert isinstance(reference.run(None, feeds[0]), list)
    for names, feed in [(None, feed) for feed in feeds] + [(names, feeds[0]) for names in ([], ["y", "y"], ["absent"])]:
        run = lambda session: session.run(names, feed)  # noqa: B023, E731
        assert outcome(run, mine) == outcome(run, reference), (names, feed)


def test_metadata_options_and_errors(theirs, model, negate):
    header = ', producer_name: "maker", model_version: 3, doc_string: "é", metadata_props: ["names" : "{0: 1}"]'
    described = model("(float x) => (float y) { y = Neg(x) }", header=header)
    unknown = model("(float x) => (float y) { y = Frobnicate(x) }", "unknown.onnx")

    def public(value):
        members = {name: getattr(value, name) for name in dir(value) if not name.startswith("_")}
        return {name: getattr(member, "name", member) for name, member in members.items() if not callable(member)}

    def with_fixed_batch(ort):
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_free_dimension_override_by_name("batch", 2)
        session = ort.InferenceSession(Path(negate), options, ["CPUExecutionProvider"], [{}])
        return [describe(session), session.get_providers(), session.get_provider_options(), session._model_path]

    def terminated(ort):
        options = ort.RunOptions()
        options.terminate = True
        ort.InferenceSession(negate).run(None, {"x": X}, options)

    def later(ort):
        results, session = queue.Queue(), ort.InferenceSession(Path(negate).read_bytes(), threads(ort))
        session.run_async(None, {"x": X}, lambda *reply: results.put(list(reply)), "mine")
        return results.get(timeout=60)

    def threads(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 2
        return options

    for expected, action in [
        (dict, lambda ort: public(ort.InferenceSession(described).get_modelmeta())),
        (dict, lambda ort: public(ort.InferenceSession(negate).get_modelmeta())),
        (dict, lambda ort: public(ort.SessionOptions())),
        (dict, lambda ort: public(ort.RunOptions())),
        (list, with_fixed_batch),
        (list, later),
        ("Fail", terminated),
        ("NoSuchFile", lambda ort: ort.InferenceSession("absent.onnx")),
        ("InvalidProtobuf", lambda ort: ort.InferenceSession(b"not a model")),
        ("InvalidGraph", lambda ort: ort.InferenceSession(unknown)),
        ("TypeError", lambda ort: ort.InferenceSession(3)),
    ]:
        result = outcome(action, ours)
        assert result == outcome(action, theirs)
        assert expected in (result, type(result))


def test_signatures(theirs):
    for name in "InferenceSession", "IOBinding", "OrtValue":
        for method, function in inspect.getmembers(getattr(ours, name), inspect.isroutine):
            if not method.startswith("_"):
                mine, reference = (
                    inspect.signature(f).parameters for f in (function, getattr(getattr(theirs, name), method))
                )
                assert list(mine) == list(reference)[: len(mine)], method


def test_bindings(theirs, model):
    path = model("(float[n, 3] x) => (float[n, 3] y, float[n, 3] z) { y = Neg(x) z = Abs(x) }")

    def bound(ort):
        session, source, destination = ort.InferenceSession(path), X.copy(), np.zeros_like(X)
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, X.shape, source.ctypes.data)
        binding.bind_output("z")
        binding.bind_output("y", "cpu", 0, 1, X.shape, destination.ctypes.data)
        source -= 3
        session.run_with_iobinding(binding)
        first = [destination.copy(), *binding.copy_outputs_to_cpu()]

        value = ort.OrtValue.ortvalue_from_shape_and_type(X.shape, np.float32)
        value.update_inplace(X)
        binding.bind_ortvalue_input("x", value)
        session.run_with_iobinding(binding)
        [last] = session.run_with_ort_values(["y"], {"x": binding.get_outputs()[1]})
        return [
            *first,
            destination,
            last.numpy(),
            last.shape(),
            last.data_type(),
            last.element_type(),
            last.device_name(),
        ]

    assert plain(bound(ours)) == plain(bound(theirs))


def test_what_cannot_be_honoured_is_refused(negate):
    errors = ours.capi.onnxruntime_pybind11_state
    assert not any("CUDA" in name for name in ours.get_available_providers())
    session = ours.InferenceSession(negate, providers=[("CUDAExecutionProvider", {"device_id": 0})])
    binding = session.io_binding()
    with pytest.raises(errors.InvalidArgument, match="CUDA's memory"):
        binding.bind_input("x", "cuda", 0, np.float32, X.shape, 4096)
    binding.bind_ortvalue_input("x", ours.OrtValue.ortvalue_from_numpy(X, "cuda", 0))
    binding.bind_ortvalue_output("y", ours.OrtValue.ortvalue_from_shape_and_type((4, 3), np.float32))
    with pytest.raises(errors.InvalidArgument, match=r"bound to float32 \(4, 3\)"):
        session.run_with_iobinding(binding)
    with pytest.raises(errors.NotImplemented, match="custom operators"):
        ours.SessionOptions().register_custom_ops_library("libcustom.so")
    with pytest.raises(errors.NotImplemented, match="quantize_dynamic"):
        importlib.import_module("infer.onnxruntime.quantization").quantize_dynamic("a.onnx", "b.onnx")


PROGRAM = """
import importlib.metadata, importlib.util, multiprocessing, subprocess, sys
assert importlib.util.find_spec("onnxruntime")
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from onnxruntime.quantization import QuantType, quantize_dynamic
import onnxruntime as ort
import infer

assert importlib.metadata.version("onnxruntime") == ort.__version__
assert ort.capi._pybind_state.InvalidArgument is InvalidArgument
session = ort.InferenceSession("negate.onnx")

def run(number):
    assert "onnxruntime_pybind11_state.cpython" not in open("/proc/self/maps").read()
    return session.run(None, {"x": [[number, 0, 0]]})[0].item(0)

if __name__ == "__main__":
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(run, [1, 2]), flush=True)
    print(run(3), sys.argv[1:], hasattr(infer, "mine"), flush=True)
    subprocess.run([sys.executable, "-c", "import onnxruntime as o; print(o.get_build_info().split()[0])"], check=True)
    sys.exit(7)
"""


@pytest.mark.parametrize("has_own_infer", [False, True])
def test_unchanged_program(python, negate, has_own_infer):
    Path("program.py").write_text(PROGRAM)
    if has_own_infer:
        Path("infer.py").write_text("mine = True")
    start = (
        ["-P", "-m", "infer.onnxruntime", "program.py"]
        if has_own_infer
        else ["-m", "infer.onnxruntime", "-m", "program"]
    )
    result = python(*start, "--help", "-m", status=7)
    assert result.stdout == f"[-1.0, -2.0]\n[-1.0, -2.0]\n-3.0 ['--help', '-m'] {has_own_infer}\ninfer\n"
    assert result.stderr.count("infer: running on ") == 3


def test_usage(python):
    assert "usage" in python("-m", "infer.onnxruntime", status=2).stderr
