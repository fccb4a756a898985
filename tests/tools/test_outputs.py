"""What `run` prints and writes, and how it compares."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

X = np.array([[0.1, -2, 3], [4, 5, -6]], np.float32)


@pytest.fixture(autouse=True)
def input_file():
    np.save("x.npy", X)


@pytest.fixture
def pair(model):
    def rename(graph):
        graph.node[1].output[0] = graph.output[1].name = "../up/b"

    return model("(float[2, 3] x) => (float[2, 3] a, float[2, 3] b) { a = Neg(x) b = Abs(x) }", edit=rename)


def test_plain_text(infer, negate):
    result = infer(negate, "x.npy")
    assert result.stdout == "y: f32 2x3\n  -0.1 2 -3 -4 -5 6\n"
    assert result.stderr.startswith("device: ")


def test_single_files(infer, negate):
    readers = {
        "y.npy": np.load,
        "y.npz": lambda file: np.load(file)["y"],
        "y.bin": lambda file: np.fromfile(file, np.float32).reshape(2, 3),
        "y.pb": lambda file: onnx.numpy_helper.to_array(onnx.load_tensor(file)),
    }
    for file, read in readers.items():
        [output] = infer.json(negate, "x.npy", "-o", file)["outputs"]
        assert output == {"name": "y", "dtype": "f32", "shape": [2, 3], "file": file}
        assert_array_equal(read(file), -X)
        infer(negate, "x.npy", "--expect", file, "--rtol", 0, "--atol", 0)


def test_a_name_cannot_leave_the_folder(infer, pair):
    outputs = infer.json(pair, "x.npy", "-o", "out/new/")["outputs"]
    assert [Path(output["file"]).parent for output in outputs] == [Path("out/new")] * 2
    assert_array_equal(np.load(outputs[1]["file"]), abs(X))
    assert len(infer.json(pair, "x.npy", "--expect", "out/new")["comparisons"]) == 2


def test_a_failed_write_loses_nothing(infer, pair, folder):
    Path("y.npy").write_text("precious")
    assert "--output" in infer.error(pair, "x.npy", "-o", "y.npy")
    assert "read by this command" in infer.error(pair, "x.npy", "--output", "a", "-o", "x.npy")
    assert "end it in" in infer.error(pair, "x.npy", "-o", "y.xyz")
    assert "cannot write" in infer.error(pair, "x.npy", "--output", "a", "-o", "missing/y.npy")
    assert Path("y.npy").read_text() == "precious"
    assert sorted(path.name for path in folder.iterdir()) == ["model.onnx", "x.npy", "y.npy"]


def test_nothing_that_is_read_is_replaced(infer, model, folder):
    graph = "(float[n, 3] x) => (float[n, 3] y) { y = Add(x, w) }"
    proto = onnx.load(model(graph, w=X[0]))
    Path("net").mkdir()
    onnx.save(proto, "net/model.onnx", save_as_external_data=True, location="y.bin", size_threshold=0)
    for file in ["in/a.npy", "in/a/y.npy", "here/y.npy", "mean.npy"]:
        Path(file).parent.mkdir(parents=True, exist_ok=True)
        np.save(file, X[0])
    Path("link.npy").symlink_to("x.npy")
    Path("table.csv").write_text("1,2,3\n")
    Path("labels.csv").write_text("a\nb\nc\n")

    def contents():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = contents()
    for arguments in [
        ["x.npy", "-o", "net/y.bin"],
        ["x.npy", "-o", "net/", "--format", "bin"],
        ["in", "-o", "in/a.npy"],
        ["x=in/a.npy", "x=in/a", "-o", "in/a"],
        ["here/y.npy", "-o", "here/"],
        ["x=x.npy", "-o", "link.npy"],
        ["x.npy", "--mean", "mean.npy", "-o", "mean.npy"],
        ["x.npy", "--expect", "y=here/y.npy", "-o", "here"],
        ["table.csv", "-o", "./table.csv"],
        ["table.csv", "--labels", "labels.csv", "-o", "labels.csv"],
    ]:
        assert "is read by this command" in infer.error("net/model.onnx", *arguments), arguments
    for command, flag in [("dot", "-o"), ("calibrate", "-o"), ("bench", "--trace")]:
        assert "is read by this command" in infer.error(command, "net/model.onnx", "in", flag, "net/y.bin")
    assert contents() == before


def test_inner_tensor(infer, model):
    path = model("(float[2, 3] x) => (float[2, 3] y) { inner = Neg(x) y = Relu(inner) }")
    assert_array_equal(infer.values(path, "x.npy", "--output", "inner"), -X)
    assert "nowhere" in infer.error(path, "x.npy", "--output", "nowhere")


def test_top(infer, negate):
    Path("labels.txt").write_bytes('\ufeffcafé\r\n"b", c\r\nd\r\n\r\n'.encode())
    top = infer.json(negate, "x.npy", "--top", 2, "--labels", "labels.txt")["outputs"][0]["top"]
    assert top[0] == [{"index": 1, "score": 2, "label": '"b", c'}, {"index": 0, "score": -0.1, "label": "café"}]
    assert [entry["index"] for entry in top[1]] == [2, 0]

    np.save("x.npy", X[:1])
    top = infer.json(negate, "x.npy", "--top", 9, "--softmax")["outputs"][0]["top"]
    assert_allclose([entry["score"] for entry in top], np.sort(np.exp(-X[0]) / np.exp(-X[0]).sum())[::-1], 1e-6)

    Path("labels.txt").write_text("background\na\nb\nc\n")
    assert '4 lines, but output "y" has 3 classes' in infer.error(negate, "x.npy", "--labels", "labels.txt")


def test_expect(infer, negate):
    for change, status in [(1e-4, 0), (0.1, 1), (np.nan, 1), (np.inf, 1)]:
        expected = -X
        expected[1, 0] += change
        np.save("y.npy", expected)
        [comparison] = infer.json(negate, "x.npy", "--expect", "y=y.npy", status=status)["comparisons"]
        assert comparison["mismatches"] == status

    np.save("y.npy", -X + 0.1)
    infer(negate, "x.npy", "--expect", "y.npy", "--atol", 0.2)
    onnx.save_tensor(onnx.numpy_helper.from_array(-X.astype(np.float64)), "y.pb")
    assert "f64 was expected" in infer(negate, "x.npy", "--expect", "y.pb", status=1).stdout
    np.save("y.npy", -X.T)
    assert "3x2 was expected" in infer(negate, "x.npy", "--expect", "y.npy", status=1).stdout


def test_a_large_u64_is_not_negative(infer, model):
    path = model("(uint64[1] x) => (uint64[1] y) { y = Identity(x) }")
    np.save("x.npy", np.uint64([10**19]))
    np.save("y.npy", np.uint64([12 * 10**18]))
    assert "is 1e+19, but 1.2e+19 was expected" in infer(path, "x.npy", "--expect", "y.npy", status=1).stdout


def test_sequences(infer, model):
    path = model("(seq(float[3]) rows) => (seq(float[3]) y) { y = SequenceErase(rows) }")
    Path("rows.pb").write_bytes(onnx.numpy_helper.from_list([X[0], X[1], X[0]]).SerializeToString())
    infer(path, "rows.pb", "-o", "y.pb")
    assert_array_equal(onnx.numpy_helper.to_list(onnx.SequenceProto.FromString(Path("y.pb").read_bytes())), X)
    assert "holds 2 tensors, but 3" in infer(path, "rows.pb", "--expect", "rows.pb", status=1).stdout
    infer(path, "rows.pb", "-o", "y.npz")
    assert list(np.load("y.npz")) == ["y", "y_1"]


def test_strings(infer, model):
    path = model("(string[n] x) => (string[n] y) { y = Identity(x) }")
    Path("words.txt").write_text(' café\t\r\n\r\n"two" words \r\n')
    assert infer.values(path, "words.txt").tolist() == [" café\t", "", '"two" words ']
    assert ".pb" in infer.error(path, "words.txt", "-o", "y.npy")
