"""Many files in one run."""

import os
import pty
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

ROWS = np.arange(15, dtype=np.float32).reshape(5, 3)
FILES = ["in/a.npy", "in/b c.npy", "in/deep/a.npy", "in/deep/z.npy", "in/e.npy"]


@pytest.fixture(autouse=True)
def samples():
    Path("in/deep").mkdir(parents=True)
    Path("in/.DS_Store").write_text("hidden")
    for file, row in zip(FILES, ROWS, strict=True):
        np.save(file, row)


def values(lines):
    return [line["outputs"][0]["values"] for line in lines]


@pytest.mark.parametrize(("declared", "flags"), [("n", []), ("n", ["--batch", 2]), (2, []), (1, ["--batch", 2])])
def test_any_batch_gives_each_sample_its_result(infer, model, declared, flags):
    path = model(f"(float[{declared}, 3] x) => (float[{declared}, 3] y) {{ y = Neg(x) }}")
    lines = infer.lines(path, "in", "--values", *flags)
    assert [line["sample"] for line in lines] == FILES
    assert [line["outputs"][0]["shape"] for line in lines] == [[1, 3]] * 5
    assert_array_equal(values(lines), -ROWS)


def test_a_bad_sample_is_reported_in_its_place(infer, negate):
    Path(FILES[1]).write_text("damaged")
    lines = infer.lines(negate, "in/", "--batch", 2, "-o", "all.npy", status=2)
    assert [line.get("row") for line in lines] == [0, None, 1, 2, 3]
    assert set(lines[1]) == {"sample", "error"}
    assert_array_equal(np.load("all.npy"), -ROWS[[0, 2, 3, 4]])


def test_a_subfolder_a_sample(infer, negate):
    ROWS[4].tofile("in/a.bin")
    lines = infer.lines(negate, "in/a.bin", *FILES[:3], "--batch", 2, "-o", "out/")
    files = [line["outputs"][0]["file"] for line in lines]
    assert files == ["out/a.bin/y.npy", "out/a.npy/y.npy", "out/b c/y.npy", "out/deep/a/y.npy"]
    assert_array_equal(np.concatenate([np.load(file) for file in files]), -ROWS[[4, 0, 1, 2]])

    np.save(files[2], ROWS[:1])
    lines = infer.lines(negate, "in/a.bin", *FILES[:3], "--batch", 2, "--expect", "out", status=1)
    assert [line["comparisons"][0]["passed"] for line in lines] == [True, True, False, True]


def test_only_equal_shapes_share_a_batch(infer, model):
    path = model("(float[n, length] x, float[n, length] z) => (float[n, length] y) { y = Add(x, z) }")
    Path("pairs").mkdir()
    for number, length in enumerate([2, 2, 3, 2]):
        np.savez(f"pairs/{number}.npz", x=np.arange(length), z=np.full(length, 10 * number))
    assert values(infer.lines(path, "pairs", "--values")) == [[0, 1], [10, 11], [20, 21, 22], [30, 31]]
    assert_array_equal(values(infer.lines(path, "in", "z:=1", "--batch", 1, "--values")), ROWS + 1)


def test_an_input_whose_extent_happens_to_be_the_batch(infer, model):
    path = model("(float[3, 3] x, float[3] bias) => (float[3, 3] y) { y = Add(x, bias) }")
    for number in range(2):
        np.savez(f"{number}.npz", x=ROWS[number], bias=ROWS[number + 2])
    assert_array_equal(values(infer.lines(path, "0.npz", "1.npz", "--values")), ROWS[:2] + ROWS[2:4])


def test_a_batch_on_another_axis(infer, model):
    path = model("(float[n, 3] x) => (float[3, n] y) { y = Transpose(x) }")
    assert_array_equal(values(infer.lines(path, "in", "--values")), ROWS)


def test_a_model_that_mixes_its_batch_runs_one_at_a_time(infer, model):
    path = model("(float[n, 3] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }")
    assert_array_equal(values(infer.lines(path, "in", "--values")), ROWS.sum(1, keepdims=True))
    assert "use --batch 1" in infer.error(path, "in", "--batch", 2)


@pytest.mark.parametrize(
    "nodes",
    [
        "bytes, scale, zero = DynamicQuantizeLinear(x) y = DequantizeLinear(bytes, scale, zero)",
        "y = Softmax<axis = 0>(x)",
        "t = Transpose(z) s = MatMul(x, t) y = MatMul(s, z)",
    ],
    ids=["dynamic quantization", "across the batch", "another open axis"],
)
def test_samples_do_not_change_one_another(infer, model, nodes):
    path = model(f"(float[n, 3] x, float[m, 3] z) => (float[n, 3] y) {{ {nodes} }}")
    np.save("z.npy", ROWS[1:2])
    session = onnxruntime.InferenceSession(path)
    alone = [session.run(None, {"x": row[None], "z": ROWS[1:2]})[0][0] for row in ROWS]
    assert_allclose(values(infer.lines(path, "in", "z=z.npy", "--values")), alone, rtol=1e-5)


def test_independent_samples_share_a_batch(infer, model):
    for axis, is_alone in [(1, False), (0, True)]:
        path = model(f"(float[n, 3] x) => (float[n, 3] y) {{ y = Softmax<axis = {axis}>(x) }}")
        assert ("one at a time" in infer(path, "in").stderr) == is_alone


def test_a_recurrent_layer_keeps_its_samples_apart(infer, model):
    weights = np.random.default_rng(0).standard_normal((1, 8, 3), np.float32) / 9
    graph = """(float[n, 3] x) => (float[n, 2] y) {
        row = Unsqueeze(x, first)  steps = Concat<axis = 0>(row, row, row)
        all, last = LSTM<hidden_size = 2>(steps, w, r)  y = Squeeze(last, first) }"""
    path = model(graph, first=np.array([0]), w=weights, r=weights[..., :2].copy())
    assert "one at a time" not in infer(path, "in", "-o", "y.npy").stderr
    assert_allclose(np.load("y.npy"), onnxruntime.InferenceSession(path).run(None, {"x": ROWS})[0], atol=1e-5)


def test_a_sample_that_fails_on_the_device_is_named(infer, model):
    path = model("(int64[n, 3] x) => (float[n, 3] y) { y = Gather(table, x) }", table=np.arange(15, dtype=np.float32))
    np.save(FILES[2], np.array([1, 99, 1]))
    lines = infer.lines(path, "in", "-o", "all.npy", status=2)
    assert [line["sample"] for line in lines if "error" in line] == [FILES[2]]
    assert_array_equal(np.load("all.npy"), ROWS[[0, 1, 3, 4]])


@pytest.mark.parametrize("redirection", [">&-", ">&- 2>&-", ">/dev/full", "| true"])
def test_a_stack_is_whole_whatever_becomes_of_stdout(infer, negate, redirection):
    script = f'set -o pipefail; "$0" {negate} in -o all.npy {redirection}'
    result = subprocess.run(["bash", "-c", script, infer.path], env=infer.environment, capture_output=True, check=False)
    assert result.returncode == 2
    assert_array_equal(np.load("all.npy"), -ROWS)


def test_results_of_different_lengths(infer, model):
    path = model("(float[n, length] x) => (float[n, length] y, float[n, length] z) { y = Neg(x) z = Abs(x) }")
    np.save(FILES[4], ROWS[4, :2])
    assert ".npz or a folder" in infer(path, "in", "--output", "y", "-o", "all.npy", status=2).stderr
    infer(path, "in", "--output", "y", "-o", "all.npz")
    archive = np.load("all.npz")
    assert list(archive) == ["a", "b c", "deep/a", "deep/z", "e"]
    assert_array_equal(archive["e"], -ROWS[4:, :2])
    infer(path, "in", "-o", "all.npz")
    assert_array_equal(np.load("all.npz")["deep/a/z"], ROWS[2:3])


def test_folders_without_samples(infer, negate):
    Path("empty").mkdir()
    assert "holds no files" in infer.error(negate, "empty")
    Path("in/deep/loop").symlink_to("..")
    assert len(infer.lines(negate, "in")) == 5


def test_progress_shows_only_on_a_terminal(infer, negate):
    assert "5/5" not in infer(negate, "in").stderr
    reader, terminal = pty.openpty()
    subprocess.run(
        [infer.path, negate, "in"], stdout=subprocess.DEVNULL, stderr=terminal, env=infer.environment, check=True
    )
    assert b"5/5" in os.read(reader, 4096)
    os.close(terminal)
    os.close(reader)
