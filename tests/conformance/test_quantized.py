"""Quantized operators beside ONNX Runtime. Weights are small, since its sums of larger bytes saturate on some CPUs."""

import numpy as np
import pytest

GENERATOR = np.random.default_rng(0)
SCALES = "float s = {0.0713}, float t = {0.0131}, uint8 z = {7}, uint8 m = {100}"


def spread(shape, low=0, high=256):
    return GENERATOR.integers(low, high, shape)


def test_activations_and_pooling(check):
    graph = f"""(uint8[2,5,4,3] x) => (uint8[] a, uint8[] b, uint8[] c, uint8[] d) <{SCALES}, float u = {{0.00390625}},
        uint8 none = {{0}}> {{
        a = com.microsoft.QLinearLeakyRelu<alpha=0.3>(x, t, m, t, z)
        b = com.microsoft.QLinearAveragePool<kernel_shape=[3,3], pads=[1,1,0,1]>(x, t, m, s, z)
        c = com.microsoft.QLinearAveragePool<kernel_shape=[3,1], strides=[2,1], channels_last=1>(x, s, m, s, m)
        d = com.microsoft.QLinearSoftmax<axis=1, opset=13>(x, s, m, u, none) }}"""
    check(graph, {"x": spread((2, 5, 4, 3))}, flags=["--atol", "1"])


def test_gemm(check):
    graph = f"""(uint8[37,3] x, int8[9,37] w, int32[9] bias, float[9] ws, int8[9] wz) => (uint8[] a, float[] b)
        <{SCALES}> {{
        a = com.microsoft.QGemm<transA=1, transB=1, alpha=0.5>(x, t, m, w, ws, wz, bias, s, m)
        b = com.microsoft.QGemm<transA=1, transB=1>(x, t, z, w, ws, wz) }}"""
    given = {"x": spread((37, 3)), "w": spread((9, 37), -60, 60), "bias": spread(9, -999, 999)}
    check(graph, given | {"ws": spread(9, 1, 9) / 300, "wz": spread(9, -3, 3)}, constants="w bias ws wz")


@pytest.mark.parametrize("constants", ["w ws wz bias", ""])
def test_convolution_with_zero_points_is_exact(check, constants):
    graph = f"""(uint8[2,12,6,5] x, uint8[18,6,3,3] w, float[18] ws, uint8[18] wz, int32[18] bias)
        => (uint8[] a, int32[] b) <{SCALES}> {{
        a = QLinearConv<group=2, pads=[1,2,0,1], strides=[2,1]>(x, t, m, w, ws, wz, s, m, bias)
        b = ConvInteger<group=2, pads=[1,1,1,1], dilations=[1,2]>(x, w, z, m) }}"""
    given = {"x": spread((2, 12, 6, 5)), "w": spread((18, 6, 3, 3)), "bias": spread(18, -9999, 9999)}
    check(graph, given | {"ws": spread(18, 1, 9) / 999, "wz": spread(18, 120, 136)}, constants=constants)


def test_scales_found_at_run_time(check):
    graph = """(float[2,3,21] x, int8[21,10] w) => (float[] y) {
        q, scale, zero = DynamicQuantizeLinear(x)  sums = MatMulInteger(q, w, zero)
        real = Cast<to=1>(sums)  y = Mul(real, scale) }"""
    check(graph, {"w": spread((21, 10), -60, 60)}, constants="w")


def test_an_odd_zero_point_does_not_turn_ties(check):
    graph = "(float[4] x) => (uint8[4] y) <float scale = {2}, uint8 zero = {3}> { y = QuantizeLinear(x, scale, zero) }"
    check(graph, {"x": [1, 3, -9, 505]}, expected=[[3, 5, 0, 255]])


def test_terms_for_zero_points_cancel_before_halves_are_stored(check):
    """As in attention, whose shares lie just above their zero point. Each term is thousands of times the result."""
    graph = """(uint8[2, 16, 300] a, uint8[2, 300, 24] b, float[24, 8] w) => (float[2, 16, 8] y)
        <float fine = {0.002}, float step = {0.04}, uint8 middle = {128}> {
      shares = DequantizeLinear(a, fine, middle)  values = DequantizeLinear(b, step, middle)
      mixed = MatMul(shares, values)  y = MatMul(mixed, w) }"""
    given = {"a": np.random.randint(128, 131, (2, 16, 300)), "b": np.random.randint(118, 139, (2, 300, 24))}
    check(graph, given, constants="w", flags=["--precision", "f16", "--atol", "2e-4"])


@pytest.mark.parametrize("pads", ["0, 0, 0, 0", "1, 1, 1, 1"])
def test_an_open_images_zero_point_is_taken_out_in_floats(check, pads):
    graph = f"""(uint8[1, 64, h, w] x, int8[16, 64, 2, 2] taps) => (uint8[1, 16, rows, columns] y)
        <float step = {{0.125}}, float fine = {{0.0078125}}, uint8 high = {{201}}, int8 zero = {{0}}> {{
      image = DequantizeLinear(x, step, high)  weights = DequantizeLinear(taps, fine, zero)
      sums = Conv<pads = [{pads}]>(image, weights)  y = QuantizeLinear(sums, step, high) }}"""
    given = {"x": np.random.randint(199, 204, (1, 64, 9, 7)), "taps": np.random.randint(-20, 127, (16, 64, 2, 2))}
    check(graph, given, constants="taps", flags=["--precision", "f16"])
