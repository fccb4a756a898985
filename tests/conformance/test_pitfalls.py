"""Faults that other engines have shipped. The expected values follow from the specification."""

import math

import numpy as np
import pytest

LEAST, GREATEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


@pytest.mark.parametrize(("opset", "share"), [(11, 1 / 12), (13, 1 / 3)])
def test_softmax_flattens_before_opset_13(check, opset, share):
    graph = "(float[2,3,4] x) => (float[2,3,4] y) { y = Softmax<axis=1>(x) }"
    check(graph, {"x": np.ones((2, 3, 4))}, opset=opset, expected=[np.full((2, 3, 4), share)])


@pytest.mark.parametrize(("mode", "picked"), [("ceil", [1, 5, 8, 11, 15, 18]), ("floor", [1, 4, 8, 11, 14, 18])])
def test_nearest_resize_keeps_ties_exact(check, mode, picked):
    graph = f"""(float[20] x) => (float[6] y) <int64[1] sizes = {{6}}> {{
        y = Resize<mode="nearest", nearest_mode="round_prefer_{mode}">(x, , , sizes) }}"""
    check(graph, {"x": np.arange(20)}, expected=[picked])


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_resize_copies_an_axis_of_scale_1(check, mode):
    graph = f"""(float[3,1] x) => (float[3,2] y) <float[0] roi = {{}}, float[2] scales = {{1, 2}}> {{
        y = Resize<mode="{mode}", nearest_mode="ceil",
                   coordinate_transformation_mode="tf_half_pixel_for_nn">(x, roi, scales) }}"""
    check(graph, {"x": [[1], [5], [2]]}, opset=11, expected=[[[1, 1], [5, 5], [2, 2]]])


def test_resize_takes_empty_scales_as_absent(check):
    graph = """(float[2] x) => (float[4] y) <float[0] none = {}, int64[1] sizes = {4}> {
        y = Resize(x, none, none, sizes) }"""
    check(graph, {"x": [1, 2]}, opset=11, expected=[[1, 1, 2, 2]])


@pytest.mark.parametrize(("pool", "pooled"), [("MaxPool", [1, 3]), ("AveragePool", [1, 2.5])])
def test_ceil_mode_drops_a_window_in_the_padding(check, pool, pooled):
    graph = f"""(float[1,1,3] x) => (float[1,1,2] y) {{
        y = {pool}<kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1>(x) }}"""
    check(graph, {"x": [[[1, 2, 3]]]}, expected=[[[pooled]]])


@pytest.mark.parametrize("clip", ["", ", clip=9.0"])
def test_an_empty_sequence_ends_in_zeros(check, clip):
    graph = f"""(float[3,2,1] x, float[1,4,1] w, float[1,2,1] h) => (float[] y, float[] last, float[] cell)
        <int32[2] lengths = {{0, 2}}> {{ y, last, cell = LSTM<hidden_size=1{clip}>(x, w, w, , lengths, h, h) }}"""
    check(graph, {"x": np.ones((3, 2, 1)), "w": np.ones((1, 4, 1)), "h": np.ones((1, 2, 1))})


def test_average_pool_does_not_count_the_overhang(check):
    graph = """(float[1,1,4] x) => (float[1,1,3] y) {
        y = AveragePool<kernel_shape=[3], strides=[2], pads=[1,1], ceil_mode=1, count_include_pad=1>(x) }"""
    check(graph, {"x": [[[3, 3, 3, 3]]]}, expected=[[[[2, 3, 1.5]]]])


def test_transposed_convolution_keeps_the_size(check):
    graph = """(float[1,1,2,3] x, float[1,1,3,3] w) => (float[1,1,2,3] y) {
        y = ConvTranspose<auto_pad="SAME_UPPER">(x, w) }"""
    check(graph, {"x": np.ones((1, 1, 2, 3)), "w": np.ones((1, 1, 3, 3))}, expected=[[[[[4, 6, 4], [4, 6, 4]]]]])


@pytest.mark.parametrize(
    ("start", "end", "step", "kept"),
    [
        (LEAST, GREATEST, 2, [0, 2, 4]),
        (GREATEST, LEAST, -1, [4, 3, 2, 1, 0]),
        (1, GREATEST, GREATEST, [1]),
        (-2, LEAST, LEAST, [3]),
    ],
)
def test_slice_does_not_overflow(check, start, end, step, kept):
    graph = "(float[5] x, int64[1] a, int64[1] b, int64[1] c) => (float[N] y) { y = Slice(x, a, b, , c) }"
    check(graph, {"x": np.arange(5), "a": [start], "b": [end], "c": [step]}, expected=[kept])


def test_an_empty_slice_concatenates(check):
    graph = """(float[3] x) => (float[3] y, float[0] none) <int64[1] one = {1}> {
        none = Slice(x, one, one)  y = Concat<axis=0>(none, x, none) }"""
    check(graph, {"x": [1, 2, 3]}, expected=[[1, 2, 3], []])


@pytest.mark.parametrize(("operator", "result"), [("Sub", [6, 4]), ("Div", [4, 2])])
def test_a_constant_on_the_left_stays_there(check, operator, result):
    graph = f"""(float[1,1,2] x) => (float[1,1,2] y) <float[1,1,1] w = {{2}}, float c = {{8}}> {{
        z = Conv(x, w)  y = {operator}(c, z) }}"""
    check(graph, {"x": [[[1, 2]]]}, expected=[[[result]]])


def test_reductions_without_axes(check):
    graph = """(float s, float[2] x) => (float a, float[2] b) {
        a = ReduceSum(s)  b = ReduceSum<noop_with_empty_axes=1>(x) }"""
    check(graph, {"s": 3, "x": [1, 2]}, expected=[3, [1, 2]])


def test_an_identity_transpose_is_no_transposition(check):
    graph = """(float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 0, 0, 1}> {
        t = Transpose<perm=[0,1]>(x)  y = Gemm(t, w) }"""
    check(graph, {"x": [[1, 2], [3, 4]]}, expected=[[[1, 2], [3, 4]]])


def test_batch_norm_folds_along_a_transposed_convolutions_outputs(check):
    graph = """(float[1,2,1] x) => (float[1,4,1] y)
        <float[2,2,1] w = {1, 2, 3, 4}, float[4] scale = {1, 10, 100, 1000},
         float[4] zero = {0, 0, 0, 0}, float[4] one = {1, 1, 1, 1}> {
        z = ConvTranspose<group=2>(x, w)  y = BatchNormalization<epsilon=0.0>(z, scale, zero, zero, one) }"""
    check(graph, {"x": [[[1], [2]]]}, expected=[[[[1], [20], [600], [8000]]]])


@pytest.mark.parametrize(("pool", "pooled"), [("MaxPool", [0, -2, 0]), ("AveragePool", [-1, -3, -2])])
def test_padding_before_a_pool_is_data(check, pool, pooled):
    graph = f"""(float[1,1,2] x) => (float[1,1,3] y) <int64[6] pads = {{0, 0, 1, 0, 0, 1}}> {{
        z = Pad(x, pads)  y = {pool}<kernel_shape=[2]>(z) }}"""
    check(graph, {"x": [[[-2, -4]]]}, expected=[[[pooled]]])


def test_a_fused_value_is_still_produced(check):
    graph = """(float[1,1,2] x) => (float[1,1,2] z, float[1,1,2] y) <float[1,1,1] w = {2}> {
        z = Conv(x, w)  r = Relu(z)  y = Add(r, z) }"""
    check(graph, {"x": [[[-1, 3]]]}, expected=[[[[-2, 6]]], [[[-2, 12]]]])


def test_quantizing_saturates_and_rounds_to_even(check):
    graph = "(float[4] x) => (int8[4] y) <float scale = {1}, int8 zero = {0}> { y = QuantizeLinear(x, scale, zero) }"
    check(graph, {"x": [-129, -128, 0.5, 1.5]}, expected=[[-128, -128, 0, 2]])


def test_quantized_convolution_pads_with_the_zero_point(check):
    graph = """(uint8[1,1,2] x) => (uint8[1,2,2] y)
        <float one = {1}, uint8 x0 = {10}, uint8[2,1,2] w = {3, 4, 7, 9}, uint8[2] w0 = {1, 6}, uint8 y0 = {0}> {
        y = QLinearConv<pads=[1,0]>(x, one, x0, w, one, w0, one, y0) }"""
    check(graph, {"x": [[[11, 13]]]}, expected=[[[[3, 11], [3, 10]]]])


@pytest.mark.parametrize(("element", "flags"), [("float", ["--precision", "f16"]), ("float16", [])])
def test_halves_stay_finite(check, element, flags):
    graph = f"""({element}[1,1] x, {element}[1,2] w, {element}[1] m) => ({element}[1,2] y, {element}[1] z) {{
        s = MatMul(x, w)  y = Softmax(s)  z = Mish(m) }}"""
    check(graph, {"x": [[300]], "w": [[300, 1]], "m": [12]}, expected=[[[1, 0]], [12]], flags=flags)


def test_nearest_resize_picks_as_frameworks_do(check):
    scales = [0.1, 0.2, 0.3, 1 / 3, 0.6, 0.7, 1.1, 2.2]
    methods = [("asymmetric", "floor"), ("half_pixel", "round_prefer_floor"), ("half_pixel", "ceil")]
    nodes = [
        f"""s{place}_{kind} = Constant<value_floats=[{scale}]>()  y{place}_{kind} = Resize<nearest_mode="{rounding}",
            coordinate_transformation_mode="{transform}">(x, , s{place}_{kind})"""
        for place, scale in enumerate(scales)
        for kind, (transform, rounding) in enumerate(methods)
    ]
    names = ", ".join(f"y{place}_{kind}" for place in range(len(scales)) for kind in range(len(methods)))
    check(f"(float[60] x) => (float[] y) {{ {' '.join(nodes)}  y = Concat<axis=0>({names}) }}")


def test_negative_pads_crop_first(check):
    graph = """(float[5] x) => (float[6] a, float[5] b, float[5] c) <int64[2] p = {-1, 2}, int64[2] q = {2, -2}> {
        a = Pad<mode="wrap">(x, p)  b = Pad<mode="wrap">(x, q)  c = Pad<mode="reflect">(x, q) }"""
    check(graph, {"x": np.arange(5)}, expected=[[1, 2, 3, 4, 1, 2], [1, 2, 0, 1, 2], [2, 1, 0, 1, 2]])


def test_unpooling_counts_within_the_output_shape(check):
    graph = """(float[1,2,3,5] x) => (float[] y) <int64[4] shape = {1, 2, 3, 5}> {
        best, places = MaxPool<kernel_shape=[2,2], strides=[2,2]>(x)
        y = MaxUnpool<kernel_shape=[2,2], strides=[2,2]>(best, places, shape) }"""
    check(graph)


def test_regions_take_only_their_own_samples(check):
    graph = """(float[1,2,8,8] x) => (float[] best, float[] mean)
        <float[3,4] regions = {1, 1, 7.3, 7.4, 2.2, 2.3, 4, 4.1, 3, 3, 3, 3}, int64[3] images = {0, 0, 0}> {
        best = RoiAlign<mode="max", output_height=2, output_width=2>(x, regions, images)
        mean = RoiAlign<output_height=2, output_width=2>(x, regions, images) }"""
    check(graph, {"x": -1 - np.arange(128).reshape(1, 2, 8, 8)})


@pytest.mark.parametrize("constants", ["", "x n"])
def test_casts_reach_the_top_of_uint64(check, constants):
    graph = """(double[2] x, uint64[2] n, bool[1] unused) => (uint64[2] a, double[2] b) {
        a = Cast<to=13>(x)  b = Cast<to=11>(n) }"""
    large = [10**19, 3]
    check(graph, {"x": large, "n": large}, expected=[large, large], constants=constants)


def test_a_scaler_may_lack_either_list(check):
    graph = """(float[1,2] x) => (float[1,2] a, float[1,2] b) {
        a = ai.onnx.ml.Scaler<scale=[2.0, 3.0]>(x)  b = ai.onnx.ml.Scaler<offset=[1.0]>(x) }"""
    check(graph, {"x": [[1, 2]]}, expected=[[[2, 6]], [[0, 1]]])


def test_opset_1_spells_things_differently(check):
    graph = """(float[1,1,1,2] x) => (float[] a, float[] b, float[] c, float[] d, float[] e)
        <int64 two = {2}, int64 last = {3}> {
        a = Pad<paddings=[0,0,0,1,0,0,0,0], value=7.0>(x)  b = Upsample<height_scale=1.0, width_scale=2.0>(x)
        c = Tile(x, two, last)  d = Concat(x, x)  e = GlobalLpPool<p=1.0>(x) }"""
    rows = [[7, 1, 2]], [[1, 1, 2, 2]], [[1, 2, 1, 2]], [[1, 2], [1, 2]], [[3]]
    check(graph, {"x": [[[[1, 2]]]]}, opset=1, expected=[np.array(row)[None, :, None] for row in rows])


def test_the_forms_before_opset_9(check):
    graph = """(float[1,2,2,3] x, float[2,3,1] steps) => (float[] a, float[] b, float[] c, float[] d)
        <int64[2] lengths = {3, 1}, float[2,1] start = {1, 2}> {
        a = MeanVarianceNormalization<across_channels=1>(x)  b = MeanVarianceNormalization<normalize_variance=0>(x)
        c, d = Scan<num_scan_inputs=1, body = step (float[1] s, float[1] e) => (float[1] t, float[1] u) {
            t = Add(s, e)  u = Neg(t) }>(lengths, start, steps) }"""
    check(graph, opset=8)


def test_batch_norm_trains_when_asked_for_statistics(check):
    graph = """(float[3,2,2] x, float[2] g, float[2] b, float[2] m) => (float[] y, float[] mean, float[] variance)
        <float[2] v = {1, 2}> { y, mean, variance, p, q = BatchNormalization(x, g, b, m, v) }"""
    check(graph, opset=9)


def test_reductions_of_integers_are_exact_without_doubles(check):
    graph = """(int32[4,2] x, int32[3,2] w) => (int32[4] length, int32[3] soft) <int64[1] axes = {1}> {
        length = ReduceL2<keepdims=0>(x, axes)  soft = ReduceLogSumExp<keepdims=0>(w, axes) }"""
    x = [[0, 0], [300_000_000, -400_000_000], [999_999_999, 44_721], [1, 1]]
    w = [[2_000_000_001, 2_000_000_001], [-5, -5], [3, -900]]
    check(graph, {"x": x, "w": w}, expected=[[0, 500_000_000, 999_999_999, 1], [2_000_000_001, -4, 3]])


def test_corners_align_when_a_scale_gives_a_fractional_size(check):
    graph = """(float[1,1,5,3] x) => (float[] y, float[] z) <float[4] scales = {1, 1, 0.5, 1.5},
        float[8] region = {0, 0, 0.1, 0.2, 1, 1, 0.9, 0.7}> {
        y = Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , scales)
        z = Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize">(x, region, scales) }"""
    check(graph, opset=18)


def test_erf_is_as_close_as_a_float_allows(check):
    x = np.float32([*np.linspace(-6, 6, 995), 1e-20, 1e30, np.inf, -np.inf, np.nan])
    check(
        "(float[1000] x) => (float[1000] y) { y = Erf(x) }",
        {"x": x},
        expected=[[math.erf(number) for number in x]],
        flags=("--rtol", "1e-6", "--atol", "0"),
    )
