"""One engine meets ever new sizes. The trace of devices/faulty_driver.cpp shows what it builds and allocates."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

LAYER = str(Path(os.environ["INFER"]).resolve().with_name("libfaulty_driver.so"))


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.fixture
def trace(infer):
    """Checks model.onnx against ONNX Runtime for each list of inputs in turn, and gives what the driver did."""

    def run(runs, *flags):
        session = onnxruntime.InferenceSession("model.onnx")
        for number, inputs in enumerate(runs):
            outputs = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
            folder = Path(f"test_data_set_{number:03}")
            folder.mkdir(exist_ok=True)
            for kind, arrays in (("input", inputs), ("output", outputs)):
                for place, array in enumerate(arrays):
                    onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{kind}_{place}.pb")
        errors = infer("test", ".", "--no-cache", *flags, OPENCL_LAYERS=LAYER, FAULT_TRACE="1").stderr
        assert "warning" not in errors
        return errors.splitlines()

    return run


def runs_that_built(lines):
    """Needs a model whose one output has 28 bytes. They are read behind 256 for the status, which shows a run's end."""
    ends = np.cumsum([line == "read 284" for line in lines])
    return {int(end) for end, line in zip(ends, lines, strict=True) if line.startswith("source ")}


def assert_builds_settle(trace, inputs_for, warm_up, later, *flags):
    built = runs_that_built(trace([inputs_for(size) for size in (*warm_up, *later)], *flags))
    assert 0 in built
    assert max(built) < len(warm_up)


@pytest.mark.parametrize("kernel", ["panels", "gemm"])
def test_a_longer_sequence_builds_nothing(model, trace, kernel):
    model(
        """(float[N, 16] x) => (float[7] y) {
            queries = MatMul(x, weights)  keys = Transpose(x)  scores = MatMul(queries, keys)
            shares = Softmax(scores)  mixed = MatMul(shares, x)  mean = ReduceMean<axes=[0], keepdims=0>(mixed)
            y = MatMul(mean, head) }""",
        weights=normal(16, 16) / 16,
        head=normal(16, 7),
    )
    assert_builds_settle(trace, lambda size: [normal(size, 16)], (35, 37, 77, 79), (43, 53, 71, 47), "--kernel", kernel)


def test_a_new_number_of_detections_builds_nothing(model, trace):
    model(
        """(float[1, 99, 4] boxes, float[1, 1, 99] scores) => (float[7] y) {
            kept = NonMaxSuppression(boxes, scores, most, overlap, overlap)  places = Gather<axis=1>(kept, two)
            rows = Gather(table, places)  sums = CumSum(rows, zero)  y = ReduceMax<axes=[0], keepdims=0>(sums) }""",
        most=[99],
        overlap=np.float32([0.5]),
        two=2,
        zero=0,
        table=normal(99, 7),
    )
    boxes = (np.arange(99).reshape(1, 99, 1) * 2 + [0, 0, 1, 1]).astype(np.float32)

    def inputs_for(count):
        return boxes, np.linspace(1, 2, 99, dtype=np.float32).reshape(1, 1, 99) * (np.arange(99) < count)

    assert_builds_settle(trace, inputs_for, (33, 35, 37), (39, 55, 41, 97))


def test_a_longer_recurrence_builds_nothing(model, trace):
    model(
        """(float[N, 1, 3] x) => (float[1, 1, 7] last) { "", last = GRU<hidden_size=7>(x, weights, recurrence) }""",
        weights=normal(1, 21, 3),
        recurrence=normal(1, 21, 7) / 3,
    )
    lines = trace([[normal(size, 1, 3)] for size in (3, 19, 21, 23)])
    more = trace([[normal(size, 1, 3)] for size in (3, 19, 21, 23, 55, 301)])
    assert sum(line.startswith("source ") for line in more) == sum(line.startswith("source ") for line in lines)


def test_weights_reach_the_device_once(model, trace):
    weights = normal(200, 160)
    model("(float[N, 200] x) => (float[N, 160] y) { y = MatMul(x, weights) }", weights=weights)
    lines = trace([[normal(size, 200)] for size in (9, 10, 11, 12)])
    sizes = [int(line.split()[1]) for line in lines if line.startswith("buffer ")]
    # As they are in the file, and reordered.
    assert sum(size >= weights.nbytes for size in sizes) == 2


def test_constants_that_follow_the_shape_are_not_mistaken_for_each_other(model, trace):
    """Each length has its own slice of the table: of one size, but from another place."""
    model(
        """(float[N] x) => (float[100, 100] y) {
            start = Shape(x)  end = Add(start, hundred)  rows = Slice(table, start, end)  waves = Sin(rows)
            square = MatMul(waves, waves)  total = ReduceSum(x)  y = Mul(square, total) }""",
        table=normal(110, 100),
        hundred=[100],
    )
    trace([[normal(size)] for size in (2, 3, 4)])


def test_a_loop_that_never_ends_is_stopped(infer, model):
    endless = model(
        """(float[2] x) => (float[2] y) <bool go = {1}> {
            y = Loop<body = step (int64 i, bool c, float[2] a) => (bool more, float[2] b) {
                more = Identity(c)  b = Neg(a) }>("", go, x) }"""
    )
    assert "more than 50 rounds. Raise --max-nodes" in infer.error(endless, "x:=1", "--max-nodes", 50, status=3)
