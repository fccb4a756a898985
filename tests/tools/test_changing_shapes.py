"""One engine meets ever new sizes. The trace of devices/faulty_driver.cpp shows what it builds and allocates."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

LAYER = str(Path(os.environ["INFER"]).resolve().with_name("libfaulty_driver.so"))
SIMULATOR = Path(LAYER).with_name("libsimulated_gpu.so")
SIMULATED = {"INFER_DEVICE": "Simulated", "OCL_ICD_VENDORS": str(SIMULATOR)}
needs_simulator = pytest.mark.skipif(not SIMULATOR.exists(), reason="needs the simulator")


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def save_run(number, inputs, outputs):
    folder = Path(f"test_data_set_{number:04}")
    folder.mkdir(exist_ok=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for place, array in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{kind}_{place}.pb")


@pytest.fixture
def trace(infer):
    """Checks model.onnx against ONNX Runtime for each list of inputs in turn, and gives what the driver did."""

    def run(runs, *flags, **variables):
        session = onnxruntime.InferenceSession("model.onnx")
        for number, inputs in enumerate(runs):
            outputs = session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})
            save_run(number, inputs, outputs)
        errors = infer("test", ".", "--no-cache", *flags, OPENCL_LAYERS=LAYER, FAULT_TRACE="1", **variables).stderr
        assert "warning" not in errors
        return errors.splitlines()

    return run


def builds(lines):
    return sum(line.startswith("source ") for line in lines)


def buffer_sizes(lines):
    return [int(line.split()[1]) for line in lines if line.startswith("buffer ")]


@pytest.fixture
def encoder(model):
    """Attention as exporters write it, with arithmetic on the shape and a slice of a table of positions."""
    return model(
        """(float[B, N, 16] x) => (float[B, 16] y) {
            shape = Shape(x)  length = Slice(shape, one, two)  leading = Slice(shape, zero, two)
            places = Slice(table, zero, length)  placed = Add(x, places)
            apart = Concat<axis=0>(leading, heads)  projected = MatMul(placed, weights)
            split = Reshape(projected, apart)
            queries = Transpose<perm=[0, 2, 1, 3]>(split)  keys = Transpose<perm=[0, 2, 3, 1]>(split)
            scores = MatMul(queries, keys)  shares = Softmax(scores)  mixed = MatMul(shares, queries)
            back = Transpose<perm=[0, 2, 1, 3]>(mixed)  joined = Reshape(back, shape)
            y = ReduceMean<axes=[1], keepdims=0>(joined) }""",
        zero=[0],
        one=[1],
        two=[2],
        heads=[2, -1],
        table=normal(512, 16),
        weights=normal(16, 16) / 16,
    )


def test_all_lengths_take_a_build_for_each_size_class(encoder, trace):
    lengths = (40, 2, 1, 129, 16, 8, 17, 128, 512, 3, 32, 64, 200)
    assert builds(trace([[normal(1, length, 16)] for length in lengths])) == 4


def test_a_thousand_shapes_take_one_build_and_a_few_buffers(encoder, trace):
    shapes = [(batch, length) for length in range(17, 84) for batch in range(2, 17)]
    lines = trace([[normal(batch, length, 16)] for batch, length in shapes], "--kernel", "gemm")
    assert len(shapes) > 1000
    assert builds(lines) == 1
    assert len(buffer_sizes(lines)) < 100


def test_results_have_the_same_bits_whatever_ran_before(encoder, infer):
    inputs = [normal(1, length, 16) for length in (100, 17, 64)]
    for number, x in enumerate(inputs):
        np.save("x.npy", x)
        save_run(number, [x], [infer.values(encoder, "x.npy")])
    infer("test", ".", "--rtol", 0, "--atol", 0)


def test_attention_with_its_own_cache_and_trees_build_once(model, trace):
    proto = onnx.load(
        model(
            """(float[1, 1, 48] x, float[1, 1, past, 16] k, float[1, 1, past, 16] v, int32[1] last, float[N, 1] rows)
                => (float[] y, float[] keys, float[] values, float[] scores) {
                shape = Shape(rows)  count = Gather(shape, zero)  total = Cast<to=6>(count)
                y, keys, values = com.microsoft.GroupQueryAttention<num_heads=1, kv_num_heads=1, do_rotary=1>(
                    x, , , k, v, last, total, table, table)
                scores = ai.onnx.ml.TreeEnsembleRegressor<n_targets=1, nodes_treeids=[0, 0, 0], nodes_nodeids=[0, 1, 2],
                    nodes_modes=["BRANCH_LT", "LEAF", "LEAF"], nodes_featureids=[0, 0, 0], nodes_values=[0.0, 0.0, 0.0],
                    nodes_truenodeids=[1, 0, 0], nodes_falsenodeids=[2, 0, 0], target_treeids=[0, 0],
                    target_nodeids=[1, 2], target_ids=[0, 0], target_weights=[3.0, 4.0]>(rows) }""",
            zero=0,
            table=normal(128, 8),
        )
    )
    proto.opset_import.extend(map(onnx.helper.make_opsetid, ("com.microsoft", "ai.onnx.ml"), (1, 3)))
    onnx.save(proto, "model.onnx")
    caches = [normal(1, 1, past, 16) for past in range(17, 100, 7)]
    runs = [[normal(1, 1, 48), x, -x, np.int32([x.shape[2]]), normal(x.shape[2] + 1, 1)] for x in caches]
    assert builds(trace(runs)) == 1


def test_a_growing_cache_builds_nothing(model, trace):
    model(
        """(float[1, 16] x, float[past, 16] cache, float[total] mask) => (float[1, 16] y, float[total, 16] present) {
            shape = Shape(cache)  count = Gather(shape, zero)  end = Add(count, one)  place = Range(count, end, one)
            position = Gather(table, place)  placed = Add(x, position)  present = Concat<axis=0>(cache, placed)
            scores = Gemm<transB=1>(placed, present)  masked = Add(scores, mask)  shares = Softmax(masked)
            y = MatMul(shares, present) }""",
        zero=0,
        one=1,
        table=normal(128, 16),
    )
    assert builds(trace([[normal(1, 16), normal(past, 16), normal(past + 1)] for past in range(17, 128)])) == 1


def test_other_image_sizes_build_nothing(model, trace):
    """Windows, padding that follows parity, and both kinds of resizing."""
    model(
        """(float[N, 3, H, W] x) => (float[N, 8, H, W] y, float[N, 8, A, B] repeated, float[N, 8, 1, 1] mean) {
            half = Conv<strides=[2, 2], auto_pad="SAME_UPPER">(x, stem)
            spread = Conv<group=8, pads=[1, 1, 1, 1]>(half, depthwise)
            pooled = AveragePool<kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]>(spread)
            repeated = Resize<mode="nearest">(pooled, "", twice)  mean = GlobalAveragePool(pooled)
            before = Shape<end=2>(pooled)  after = Shape<start=2>(x)  sizes = Concat<axis=0>(before, after)
            y = Resize<mode="linear">(pooled, "", "", sizes) }""",
        stem=normal(8, 3, 3, 3),
        depthwise=normal(8, 1, 3, 3),
        twice=np.float32([1, 1, 2, 2]),
    )
    shapes = ((2, 20, 32), (3, 33, 17), (5, 47, 50), (2, 64, 64))
    assert builds(trace([[normal(batch, 3, *size)] for batch, *size in shapes], "--atol", 1e-4)) == 1


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_padding_to_a_multiple_builds_once(model, trace, mode):
    """By both idioms, -n % 8 and (8 - n % 8) % 8, and with windows and a resizing that round."""
    model(
        f"""(float[N, 3, H, W] x) => (float[N, 8, A, B] y) {{
            height = Shape<start=2, end=3>(x)  rest = Mod(height, eight)
            gap = Sub(eight, rest)  below = Mod(gap, eight)
            width = Shape<start=3>(x)  negated = Neg(width)  beside = Mod(negated, eight)
            pads = Concat<axis=0>(zeros, below, beside)  padded = Pad<mode="{mode}">(x, pads)
            features = Conv<strides=[2, 2]>(padded, stem)
            pooled = AveragePool<kernel_shape=[4, 4], strides=[3, 3], ceil_mode=1>(features)
            small = Conv<strides=[2, 2], auto_pad="SAME_UPPER">(pooled, mixer)
            y = Resize<mode="linear">(small, "", halved) }}""",
        eight=np.int64([8]),
        zeros=np.zeros(6, np.int64),
        stem=normal(8, 3, 3, 3),
        mixer=normal(8, 8, 1, 1),
        halved=np.float32([1, 1, 0.5, 0.5]),
    )
    sizes = ((72, 88), (73, 91), (101, 67), (66, 96), (128, 70))
    assert builds(trace([[normal(2, 3, *size)] for size in sizes], "--atol", 1e-4)) == 1


def test_a_range_of_floats_from_the_data_builds_once(model, trace):
    model(
        """(float start, float limit, float step) => (float[N] y) {
            all = Range(start, limit, step)  y = Mul(all, all) }"""
    )
    ranges = ((0, 20.5, 1), (0.25, 10, 0.25), (30, 1.5, -1), (-3, 90, 1))
    runs = [[np.array(number, np.float32) for number in numbers] for numbers in ranges]
    assert builds(trace(runs)) == 1


def test_negative_positions_from_the_data_build_once(model, trace):
    """A slice from the end, a range that falls below zero and a padding that crops."""
    model(
        """(float[N] x, int64[1] start, int64 limit, int64[2] pads) => (float[A] y, int64[B] z, float[C] w) {
            tail = Slice(x, start, end)  y = Mul(tail, tail)
            z = Range(three, limit, down)
            cropped = Pad(x, pads)  w = Neg(cropped) }""",
        end=np.int64([2**62]),
        three=np.int64(3),
        down=np.int64(-1),
    )

    def inputs(length, back):
        return [normal(length), np.int64([-back]), np.array(-back - 5), np.int64([-back, 2 - back])]

    once = builds(trace([inputs(100, 20)]))
    assert builds(trace([inputs(100, 20), inputs(120, 33), inputs(111, 27)])) == once
    trace([inputs(100, back) for back in (20, 2, 1, 0, -3, 50)])


def test_relative_positions_build_once(model, trace):
    """Transformer-XL's shift reads rows of one length as rows of another."""
    model(
        """(float[N, 8] x) => (float[N, M] y) {
            twice = Concat<axis=0>(x, x)  offsets = Slice(twice, one, end)  keys = Transpose(offsets)
            scores = MatMul(x, keys)  padded = Pad(scores, pads)
            rows = Shape<end=1>(x)  columns = Shape<start=1>(padded)  turned_shape = Concat<axis=0>(columns, rows)
            turned = Reshape(padded, turned_shape)  cut = Slice(turned, one, end)
            shape = Shape(scores)  shifted = Reshape(cut, shape)  own = Slice(shifted, zero, rows, one)
            shares = Softmax(own)  y = MatMul(shares, own) }""",
        zero=np.int64([0]),
        one=np.int64([1]),
        end=np.int64([2**62]),
        pads=np.int64([0, 1, 0, 0]),
    )
    assert builds(trace([[normal(length, 8)] for length in (17, 18, 23, 32, 47, 100)], "--atol", 1e-4)) == 1


def test_an_image_has_the_same_bits_whatever_proportions_came_before(model, infer):
    network = model(
        """(float[1, 8, H, W] x) => (float[1, 8, 1, 1] y) {
            wide = Conv<pads=[1, 1, 1, 1]>(x, weights)  y = GlobalAveragePool(wide) }""",
        weights=normal(8, 8, 3, 3),
    )
    for number, sides in enumerate([(9, 200), (100, 100), (140, 30), (9, 20)]):
        np.save("x.npy", x := normal(1, 8, *sides))
        save_run(number, [x], [infer.values(network, "x.npy", "--no-cache")])
    infer("test", ".", "--rtol", 0, "--atol", 0)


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
    scores = np.linspace(1, 2, 99, dtype=np.float32).reshape(1, 1, 99)
    # One stage comes before the host's work, and one after.
    assert builds(trace([[boxes, scores * (np.arange(99) < count)] for count in (33, 35, 64, 17, 97)])) == 2


def test_a_longer_recurrence_builds_nothing(model, trace):
    model(
        """(float[N, 1, 3] x) => (float[1, 1, 7] last) { "", last = GRU<hidden_size=7>(x, weights, recurrence) }""",
        weights=normal(1, 21, 3),
        recurrence=normal(1, 21, 7) / 3,
    )
    first = builds(trace([[normal(19, 1, 3)]]))
    assert builds(trace([[normal(size, 1, 3)] for size in (19, 21, 55, 127)])) == first


def test_a_loop_whose_state_grows_stops_building(model, trace):
    model(
        """(float[20] x, int64 steps) => (float[N] y) <bool go = {1}> {
            y = Loop<body = step (int64 i, bool c, float[A] a) => (bool more, float[B] b) {
                more = Identity(c)  mean = ReduceMean(a)  count = Cast<to=1>(i)  next = Add(mean, count)
                b = Concat<axis=0>(a, next) }>(steps, go, x) }"""
    )
    assert builds(trace([[normal(20), np.array(steps)] for steps in (30, 70)])) <= 4


def test_weights_reach_the_device_once(model, trace):
    weights = normal(200, 160)
    model("(float[N, 200] x) => (float[N, 160] y) { y = MatMul(x, weights) }", weights=weights)
    lines = trace([[normal(size, 200)] for size in (9, 10, 1, 20)])
    # As they are in the file, and reordered.
    assert sum(size >= weights.nbytes for size in buffer_sizes(lines)) == 2


@needs_simulator
def test_hoppers_plans_read_one_copy_of_the_weights(model, trace):
    """Each class splits the convolution's depth its own way, and a single image takes a decoder's tiles."""
    taps, matrix = normal(128, 512, 3, 3) / 70, normal(512, 328) / 20
    model(
        """(float[N, 512, 8, 8] x) => (float[N, 328] y) {
            sums = Conv<pads = [1, 1, 1, 1]>(x, taps)
            pooled = MaxPool<kernel_shape = [4, 4], strides = [4, 4]>(sums)  rows = Flatten(pooled)
            y = MatMul(rows, matrix) }""",
        taps=taps,
        matrix=matrix,
    )
    runs = [[normal(batch, 512, 8, 8)] for batch in (1, 2, 17)]
    lines = trace(runs, "--precision", "f16", **SIMULATED)
    # Each layout is made from an upload of its own.
    for weights in (taps, matrix):
        assert sum(0 <= size - weights.nbytes < 1000 for size in buffer_sizes(lines)) == 1


@needs_simulator
def test_hoppers_plans_fold_a_norm_into_the_same_weights(model, trace):
    """Many rows take the norm in their products' tiles, and a few in a layer of its own."""
    first, up, down = normal(16, 128) / 4, normal(128, 328) / 11, normal(328, 128) / 18
    model(
        """(float[1, L, 16] x) => (float[1, L, 128] y) {
            rows = MatMul(x, first)  norm = LayerNormalization(rows, gain, shift)
            wide = MatMul(norm, up)  active = Relu(wide)  branch = MatMul(active, down)  y = Add(branch, norm) }""",
        first=first,
        gain=normal(128),
        shift=normal(128),
        up=up,
        down=down,
    )

    def copies(*lengths):
        lines = trace([[normal(1, length, 16)] for length in lengths], "--precision", "f16", **SIMULATED)
        return sum(0 <= size - up.nbytes < 1000 for size in buffer_sizes(lines))

    assert 0 < copies(40) == copies(3, 40, 200)


@needs_simulator
@pytest.mark.parametrize(("architecture", "flags"), [("sm_90", []), ("sm_86", []), ("sm_86", ["--portable"])])
@pytest.mark.parametrize(("room", "copies"), [(2.5, 1), (6, 2)])
def test_large_weights_take_a_second_layout_only_where_it_fits(model, trace, architecture, flags, room, copies):
    """The first plan is needed again after the second, and the weights are far over an eighth of the memory."""
    matrix = normal(1024, 1536) / 32
    model(
        """(float[N, 8] x) => (float[N, 1536] y) {
            wide = MatMul(x, first)  rows = LayerNormalization(wide, gains)  y = MatMul(rows, matrix) }""",
        first=normal(8, 1024),
        gains=normal(1024),
        matrix=matrix,
    )
    runs = [[normal(rows, 8)] for rows in (20, 1, 20, 1)]
    halves = matrix.nbytes // 2
    memory = str(int(room * halves))
    lines = trace(runs, "--precision", "f16", *flags, INFER_ARCHITECTURE=architecture, FAULT_MEMORY=memory, **SIMULATED)
    assert sum(halves <= size < 1.1 * halves for size in buffer_sizes(lines)) == copies


@needs_simulator
def test_tiles_reach_weights_in_very_many_buffers(model, trace):
    """Each matrix takes an allocation of its own, which is more than the first program has arguments for."""
    matrices = {f"w{layer}": matrix.astype(np.float16) for layer, matrix in enumerate(normal(14, 256, 256) / 16)}
    layers = "  ".join(f"x{layer + 1} = MatMul(x{layer}, w{layer})" for layer in range(14))
    model(f"(float16[9, 256] x0) => (float16[9, 256] x14) {{ {layers} }}", **matrices)
    runs = [[normal(9, 256).astype(np.float16)]]
    few, many = (
        builds(trace(runs, "--precision", "f16", FAULT_ALLOCATION=size, **SIMULATED)) for size in ("9000000", "200000")
    )
    assert many > few


@needs_simulator
@pytest.mark.parametrize("architecture", ["sm_90", "sm_86"])
@pytest.mark.parametrize("cut", [0, 1])
def test_channels_attend_over_an_open_number_of_tokens(infer, model, trace, architecture, cut):
    """The tokens are then the features. With one cut off, no alignment of N makes them a multiple of 8."""
    model(
        """(float[B, N, 8] x) => (float[B, M, 24] y) {
            tokens = Pad(x, pads)  turned = Transpose<perm=[0, 2, 1]>(tokens)
            queries = MatMul(first, turned)  keys = MatMul(tokens, second)  values = MatMul(third, turned)
            scores = MatMul(queries, keys)  shares = Softmax(scores)  mixed = MatMul(shares, values)
            back = Transpose<perm=[0, 2, 1]>(mixed)  y = MatMul(back, last) }""",
        pads=[0, -cut, 0, 0, 0, 0],
        first=normal(24, 8) / 8,
        second=normal(8, 40) / 8,
        third=normal(40, 8),
        last=normal(24, 24),
    )
    variables = {"INFER_ARCHITECTURE": architecture, **SIMULATED}
    trace([[normal(2, length + cut, 8)] for length in (120, 24, 72, 70)], "--precision", "f16", **variables)
    flags = ["--precision", "f16", "--profile", "--iterations", 1, "--warmup", 0]
    assert " attention " in infer("bench", "model.onnx", "test_data_set_0000/input_0.pb", *flags, **variables).stdout


def test_only_conditions_and_sizes_come_to_the_host(model, trace):
    model(
        """(float[N] x) => (float y) {
            bent = Tanh(x)  sum = ReduceSum<keepdims=0>(bent)  is_positive = Greater(sum, zero)
            start = If<then_branch = same () => (float[N] a) { a = Relu(bent) },
                       else_branch = other () => (float[N] b) { b = Neg(bent) }>(is_positive)
            last = Loop<body = step (int64 i, bool c, float[N] p) => (bool more, float[N] q) {
                q = Add(p, bent)  top = ReduceMax<keepdims=0>(q)  more = Less(top, five) }>(rounds, go, start)
            is_kept = Greater(last, zero)  kept = Compress(last, is_kept)
            y = ReduceMax<keepdims=0>(kept) }""",
        zero=np.float32(0),
        five=np.float32(5),
        rounds=np.int64(1000),
        go=True,
    )
    lines = trace([[normal(20_000) + shift] for shift in (np.float32(1), np.float32(-1))])
    reads = [int(line.split()[1]) for line in lines if line.startswith("read ")]
    assert len(reads) > 10
    assert max(reads) < 2000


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
