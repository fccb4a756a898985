"""Every kind of array file, as NumPy, ONNX and spreadsheets write it."""

import gzip
import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

X = np.array([[1.5, -2, 3], [4, 5.25, 6000]], np.float32)

TWO_INPUTS = """(int64[batch, length] ids, int64[batch, length] mask) => (int64[batch, length] y) {
    y = Sub(ids, mask)
}"""


@pytest.mark.parametrize("array", [X, X.astype(">f4"), np.asfortranarray(X), np.asfortranarray(X, ">f8")])
def test_npy_in_any_order(infer, negate, array):
    np.save("x.npy", array)
    assert_array_equal(infer.values(negate, "x.npy"), -X)


def test_raw_pb_and_npz(infer, negate):
    X.tofile("x.bin")
    onnx.save_tensor(onnx.numpy_helper.from_array(X), "x.PB", format="protobuf")
    np.savez("unnamed.npz", X)
    np.savez_compressed("named.npz", x=X, caption="not a number")
    for file in ["x.bin", "x.PB", "unnamed.npz", "named.npz", "x=named.npz"]:
        assert_array_equal(infer.values(negate, file), -X)


def test_an_array_may_leave_out_the_batch(infer, negate):
    np.save("x.npy", X[0])
    assert_array_equal(infer.values(negate, "x.npy"), -X[:1])


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2   3\n4 5.25 6e3\n",
        "\ufeff1.5,-2,3\r\n4,5.25,6000\r\n\r\n",
        "1.5\t-2\t3\r4\t5.25\t6000",
        "Readings;;\na;b;c\n1,5;-2;3\n;;\n4;5,25;6000;\n",
        '# saved by NumPy\n"1,5",-2,3\n4,"5,25",+6000\n',
        "1.5\n-2\n3\n4\n5.25\n6000\n",
    ],
)
def test_text(infer, negate, text):
    Path("x.csv").write_bytes(text.encode())
    assert_array_equal(infer.values(negate, "x.csv"), -X)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"1,,3\n", "line 1: a cell is empty"),
        (b"1,2,3\n4,five,6\n", 'line 2: "five"'),
        (b'1,2,"6,000"\n', '"6,000" is ambiguous'),
        (b"#DIV/0!,2,3\n4,5,6\n", 'line 1: "#DIV/0!"'),
        (b"1,2\n3,4\n5,6\n", "6 numbers in 3 lines"),
        (b"1,2,3\n4\n5,6\n", "equally many"),
        ("1,2,3".encode("utf-16"), "not UTF-8"),
        (b"", "no numbers"),
    ],
)
def test_bad_text(infer, negate, text, message):
    Path("x.csv").write_bytes(text)
    assert message in infer.error(negate, "x.csv")


def test_a_row_of_empty_cells_is_named(infer, negate):
    Path("x.csv").write_text("a,b,c\n1.5,-2,3\n,,\n4,5.25,6000\n,,\n")
    result = infer(negate, "x.csv")
    assert "2x3" in result.stdout
    assert "warning: x.csv, line 3: skipping" in result.stderr


def test_contents_show_the_format_where_the_extension_does_not(infer, negate):
    Path("in").mkdir()
    for name, save in [("npy", np.save), ("npy.bin", np.save), ("npz", np.savez)]:
        with Path("in", name).open("wb") as file:
            save(file, X)
    onnx.save_tensor(onnx.numpy_helper.from_array(X), "in/proto", format="protobuf")
    np.savetxt("in/text.dat", X, header="x y z")
    Path("in/short.bin").write_text("1.5 -2 3\n4 5.25 6e3\n")
    Path("in/nested.json").write_text(json.dumps(X.tolist()))
    Path("in/flat.json").write_text(json.dumps(X.ravel().tolist()))
    lines = infer.lines(negate, "in", "--values")
    assert [line["outputs"][0]["values"] for line in lines] == [(-X).ravel().tolist()] * 8

    command = [infer.path, negate, "/dev/stdin", "-o", "y.npy"]
    subprocess.run(command, input=Path("in/npy").read_bytes(), env=infer.environment, capture_output=True, check=True)
    assert_array_equal(np.load("y.npy"), -X)

    # Every byte of these is a letter.
    np.full(30, 0.7, np.float32).tofile("letters.dat")
    assert_array_equal(infer.values(negate, "letters.dat"), np.full((10, 3), -0.7, np.float32))
    for name, contents, message in [
        ("x.json", b'{"x": [1,2]}', "JSON list"),
        ("x.dat", b"1 2 3\nab cd\n", "line 2"),
        ("x.gz", gzip.compress(bytes(12)).ljust(36, b"\0"), "gzip"),
    ]:
        Path(name).write_bytes(contents)
        assert message in infer.error(negate, name)


def test_an_input_of_bytes_stays_raw(infer, model):
    path = model("(uint8[n] x) => (uint8[n] y) { y = Identity(x) }")
    Path("in").mkdir()
    contents = [b"\x93NUMPY\1\0", b"[1, 2, 3]", b"RIFF....WAVE"]
    for name, each in zip(["a", "b.json", "c.wav"], contents, strict=True):
        Path("in", name).write_bytes(each)
    assert [bytes(line["outputs"][0]["values"]) for line in infer.lines(path, "in", "--values")] == contents


def test_wrong_raw_size_gets_the_likely_cause(infer, model):
    path = model("(float[1, 3, 20, 20] data) => (float[1, 3, 20, 20] y) { y = Neg(data) }")
    np.zeros(1200).tofile("x.bin")
    message = infer.error(path, "x.bin")
    assert 'x.bin holds 9,600 bytes, but input "data" (f32, 1x3x20x20) needs 4,800' in message
    assert "float64" in message
    np.zeros(1200, np.uint8).tofile("x.bin")
    assert "uint8" in infer.error(path, "x.bin")
    np.save("x.npy", np.zeros((20, 20, 3), np.float32))
    assert "channels seem to come last" in infer.error(path, "x.npy")


def test_damaged_files(infer, negate):
    np.save("x.npy", X)
    whole = Path("x.npy").read_bytes()
    for length in [0, 9, 40, len(whole) - 1]:
        Path("cut.npy").write_bytes(whole[:length])
        assert "cut.npy" in infer.error(negate, "cut.npy")
    np.save("complex.npy", X.astype(complex))
    assert "c16" in infer.error(negate, "complex.npy")
    for name in ["x.npz", "x.pb"]:
        Path(name).write_bytes(b"\xff" * 30)
        assert name in infer.error(negate, name)
    assert "missing.bin" in infer.error(negate, "missing.bin")


def test_several_inputs(infer, model):
    path = model(TWO_INPUTS)
    ids = np.array([[2**60 + 1, 7, 9]])
    mask = np.array([[1, 1, 0]], np.int32)
    np.save("é a=b.npy", ids)
    np.save("mask.npy", mask)
    np.savez("both.npz", mask=mask, ids=ids)
    Path("ids.txt").write_text(f"{2**60 + 1} 7 9")
    for arguments in [
        ["é a=b.npy", "mask.npy"],
        ["mask.npy", "ids=é a=b.npy"],
        ["both.npz"],
        ["ids.txt", "mask=both.npz"],
    ]:
        assert_array_equal(infer.values(path, *arguments), ids - mask)
    assert_array_equal(infer.values(path, "mask:=1", "ids.txt"), ids - 1)

    assert 'nothing fills input "mask"' in infer.error(path, "ids.txt")
    assert '"ids", "mask"' in infer.error(path, "ids.txt", "maks=mask.npy")
    Path("short.txt").write_text("1 1")
    assert '"length" is 3 in input "ids", but 2 in "mask"' in infer.error(path, "ids.txt", "short.txt")
    assert "given twice" in infer.error(path, "ids=ids.txt", "ids:=1")
    assert "no input is left" in infer.error(path, "ids.txt", "ids.txt", "ids.txt")


def test_scalars_and_defaults(infer, model):
    path = model("(float[2, 3] x, float gain) => (float[2, 3] y) { y = Mul(x, gain) }", gain=np.float32(2))
    X.tofile("x.bin")
    assert_array_equal(infer.values(path, "x.bin"), 2 * X)
    assert_array_equal(infer.values(path, "x.bin", "gain:=0.5"), X / 2)


def test_conversions_that_lose_something(infer, model, negate):
    np.save("x.npy", X.astype(np.float64) / 7)
    assert "loses precision" in infer(negate, "x.npy").stderr
    np.save("x.npy", X.astype(np.float64))
    assert "loses precision" not in infer(negate, "x.npy").stderr
    path = model("(uint8[2, 3] x) => (uint8[2, 3] y) { y = Identity(x) }")
    assert "outside the range" in infer.error(path, "x.npy")


def test_open_dimensions(infer, model):
    path = model("(float[batch, height, width] x) => (float[batch, height, width] y) { y = Neg(x) }")
    X.tofile("x.bin")
    assert "--shape" in infer.error(path, "x.bin")
    assert infer.values(path, "x.bin", "--dim", "width=3").shape == (1, 2, 3)
    assert infer.values(path, "x.bin", "--dim", "width=3", "--batch", 2).shape == (2, 1, 3)
    assert infer.values(path, "x.bin", "--shape", "x=1x2x3").shape == (1, 2, 3)
    assert "does not fit" in infer.error(path, "x.bin", "--shape", "x=2x3")
    assert '"depth"' in infer.error(path, "x.bin", "--dim", "depth=3")
