"""ScatterND with indices that the model computes from its shapes, as PyTorch exports an assignment to a slice."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from conftest import normal, parse

SHAPE = (4, 3, 7)


def scatters(path, *flags):
    command = [os.environ["INFER"], "dot", path, "--text", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.count("= scatter")


def assignments(cases, dtype=np.float32):
    """A model with a ScatterND for each pair of indices and reduction, its inputs, and the right outputs."""
    inputs = {"x": (normal(*SHAPE) * 5).astype(dtype)}
    nodes, constants, expected = [], [], []
    for number, (indices, reduction) in enumerate(cases):
        updates = inputs[f"u{number}"] = (normal(*indices.shape[:-1], *SHAPE[indices.shape[-1] :]) * 5).astype(dtype)
        constants.append(onnx.numpy_helper.from_array(indices, f"i{number}"))
        operands = ["x", f"i{number}", f"u{number}"]
        nodes.append(onnx.helper.make_node("ScatterND", operands, [f"y{number}"], reduction=reduction))
        expected.append(result := inputs["x"].copy())
        fold = {"none": lambda _, new: new, "add": np.add, "mul": np.multiply, "max": np.maximum}[reduction]
        for update in np.ndindex(indices.shape[:-1]):
            result[tuple(indices[update])] = fold(result[tuple(indices[update])], updates[update])
    kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    ports = [onnx.helper.make_tensor_value_info(name, kind, array.shape) for name, array in inputs.items()]
    results = [onnx.ValueInfoProto(name=node.output[0]) for node in nodes]
    graph = onnx.helper.make_graph(nodes, "assignments", ports, results, constants)
    return onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]), inputs, *expected


def grid(*lines):
    return np.stack(np.meshgrid(*lines, indexing="ij"), -1).astype(np.int64)


def random_box(random):
    """Its axes come in any order, and some count from the end."""
    lines = []
    for extent in SHAPE[: random.integers(1, 4)]:
        start = random.integers(extent)
        line = np.arange(start, random.integers(start, extent) + 1, random.integers(1, 4))
        lines.append(line - extent * random.integers(2))
    return grid(*lines).transpose(*random.permutation(len(lines)), -1)


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.bool_])
def test_a_box_needs_no_scatter(check_models, tmp_path, dtype):
    random = np.random.default_rng(0)
    cases = [(random_box(random), random.choice(["none", "none", "add", "mul", "max"])) for _ in range(16)]
    check_models({"boxes": assignments(cases, dtype)})
    assert scatters(tmp_path / "boxes" / "model.onnx") == 0


def test_what_only_looks_like_a_box_is_scattered(check_models, tmp_path):
    diagonal = np.array([[0, 0], [1, 1], [2, 2]])
    sheared = grid([0, 1], [0, 1]) @ np.array([[1, 0], [1, 1]])
    dented = grid([0, 1, 2], [0, 1])
    dented[2, 1, 1] = 2
    others = [diagonal, sheared, dented, grid([1, 1], [0, 2]), grid([3, 2, 1]), grid([-1, 0, 1]), grid([0, 1, 3])]
    check_models({"others": assignments([(indices, "add") for indices in others])})
    assert scatters(tmp_path / "others" / "model.onnx") == len(others)


def test_a_box_of_open_sizes(check_models, tmp_path):
    model = parse(
        """(float[n, m] x) => (float[n, m] y)
        <int64 zero = {0}, int64 one = {1}, int64 two = {2}, int64[1] last = {-1}, int64[3] upright = {-1, 1, 1},
         int64[2] starts = {1, 0}, int64[2] ends = {999, 999}, int64[2] axes = {0, 1}, int64[2] steps = {1, 2}> {
            shape = Shape(x)
            n = Gather(shape, zero)
            m = Gather(shape, one)
            rows = Range(one, n, one)
            columns = Range(zero, m, two)
            tall = Reshape(rows, upright)
            wide = Unsqueeze(columns, last)
            both = Add(tall, wide)
            box = Shape(both)
            first = Expand(tall, box)
            second = Expand(wide, box)
            indices = Concat<axis = -1>(first, second)
            part = Slice(x, starts, ends, axes, steps)
            updates = Neg(part)
            y = ScatterND(x, indices, updates)
        }""",
        18,
    )
    check_models({f"{n}x{m}": (model, {"x": normal(n, m)}) for n, m in [(5, 7), (6, 6), (2, 1)]})
    assert scatters(tmp_path / "5x7" / "model.onnx", "--shape", "x=5x7") == 0
