"""`--precision f16`, and models that declare halves, on values that a half cannot hold."""

from pathlib import Path

import numpy as np
import pytest

LAYERS = "(float[1, 8] x) => (float[1, 8] y) { hidden = MatMul(x, up) y = MatMul(hidden, down) }"


def test_an_input_that_overflows_runs_again_and_changes_no_other(infer, model):
    random = np.random.default_rng(0)
    up, down, usual = (random.standard_normal(shape, np.float32) for shape in [(8, 8), (8, 8), (1, 8)])
    path = model(LAYERS, up=up, down=down)
    Path("samples").mkdir()
    for name, x in [("a", usual), ("b", usual * 1e5), ("c", usual), ("d", usual * 1e6)]:
        np.save(f"samples/{name}.npy", x)
    result = infer(path, "samples", "--precision", "f16", "-o", "y.npy")
    assert result.stderr.count("too large for f16") == 1
    assert "runs in floats" in infer("verify", path, "samples/b.npy", "--precision", "f16").stderr
    a, b, c, d = np.load("y.npy").reshape(4, 8)
    right = (usual @ up @ down)[0]
    assert np.array_equal(a, c)
    assert a != pytest.approx(right, rel=1e-5), "halves were not used"
    assert np.stack([a, b / 1e5, d / 1e6]) == pytest.approx(np.tile(right, (3, 1)), abs=0.03)


def test_one_weight_that_overflows_widens_the_model(infer, model):
    up = np.ones((8, 1000), np.float32)
    up[7, 999] = 1e5
    path = model(LAYERS, up=up, down=np.full((1000, 8), 1 / 64, np.float32))
    assert "weights are too large" in infer(path, "x:=1", "--precision", "f16").stderr
    assert infer.values(path, "x:=1", "--precision", "f16") == pytest.approx(107_999 / 64, rel=2e-3)


@pytest.mark.parametrize("outlier", [800, 60000])
def test_a_spelt_out_layer_norm_of_halves_needs_no_second_run(infer, model, outlier):
    path = model(
        """(float16[2, 64] x) => (float16[2, 64] y) {
            mean = ReduceMean<axes = [-1]>(x)
            centred = Sub(x, mean)
            squares = Pow(centred, two)
            variance = ReduceMean<axes = [-1]>(squares)
            deviation = Sqrt(variance)
            y = Div(centred, deviation)
        }""",
        two=np.float16(2),
    )
    x = np.random.default_rng(0).standard_normal((2, 64)).astype(np.float16)
    x[1, 5] = outlier
    np.save("x.npy", x)
    assert "too large" not in infer(path, "x.npy", "-o", "y.npy").stderr
    wide = x.astype(np.float64)
    right = (wide - wide.mean(1, keepdims=True)) / wide.std(1, keepdims=True)
    assert np.load("y.npy") == pytest.approx(right, abs=1e-2)


@pytest.mark.parametrize("width", [1000, 3000])
def test_a_wide_image_is_warped_between_the_right_pixels(infer, model, width):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (1, 1, 1, width)).astype(np.float32)
    pixels = np.arange(width)
    grid = np.stack([pixels * 2 / (width - 1) - 1, np.zeros(width)]).astype(np.float32)
    path = model(
        f"""(float[1, 1, 1, {width}] x) => (float[1, 1, 1, {width}] y) {{
            flow = Conv(x, to_flow)
            step = Mul(flow, pixel)
            moved = Add(grid, step)
            places = Transpose<perm = [0, 2, 3, 1]>(moved)
            warped = GridSample<align_corners = 1, padding_mode = "border">(x, places)
            y = Conv(warped, one)
        }}""",
        to_flow=np.float32([1, 0]).reshape(2, 1, 1, 1),
        pixel=np.float32(2 / (width - 1)),
        grid=grid.reshape(1, 2, 1, width),
        one=np.ones((1, 1, 1, 1), np.float32),
    )
    np.save("x.npy", x)
    infer(path, "x.npy", "--precision", "f16", "-o", "y.npy")
    assert np.load("y.npy").ravel() == pytest.approx(np.interp(pixels + x.ravel(), pixels, x.ravel()), abs=4e-3)


def test_a_predicted_transform_of_a_wide_image_finds_the_right_pixels(infer, model):
    x = np.random.default_rng(0).uniform(-1, 1, 1500).astype(np.float32)
    across = np.linspace(-1, 1, x.size)
    path = model(
        """(float[1, 1, 1, 1500] x, float[2, 8] features) => (float[1, 1, 1, 1500] y) {
            theta = MatMul(features, to_theta)
            places = MatMul(points, theta)
            warped = GridSample<align_corners = 1>(x, places)
            y = Conv(warped, one)
        }""",
        to_theta=np.tile(np.float32([0.125, 0]), (8, 1)),
        points=np.stack([across, np.ones(x.size)], -1).astype(np.float32)[None, None],
        one=np.ones((1, 1, 1, 1), np.float32),
    )
    np.save("x.npy", x.reshape(1, 1, 1, -1))
    np.save("features.npy", np.tile(np.float32([[0.75], [0.125]]), (1, 8)))
    infer(path, "x.npy", "features.npy", "--precision", "f16", "-o", "y.npy")
    assert np.load("y.npy").ravel() == pytest.approx(np.interp(across * 0.75 + 0.125, across, x), abs=4e-3)


def test_the_phase_of_a_quiet_band_is_a_number(infer, model):
    path = model(
        """(float[1, 8] x) => (float[1, 8] y) {
            wave = Tanh(x)
            real = MatMul(wave, cosines)
            imaginary = MatMul(wave, sines)
            slope = Div(imaginary, real)
            phase = Atan(slope)
            y = MatMul(phase, ones)
        }""",
        cosines=np.float32([1, 0, -1, 0] * 2).reshape(8, 1),
        sines=np.float32([0, 1, 0, -1] * 2).reshape(8, 1),
        ones=np.ones((1, 8), np.float32),
    )
    np.save("x.npy", np.arctanh(np.float32([[0.5 + 2**-13, 0.5 + 2**-14, *[0.5] * 6]])))
    assert infer.values(path, "x.npy", "--precision", "f16") == pytest.approx(np.arctan(0.5), abs=4e-3)


def test_a_running_sum_of_open_length_keeps_its_digits(infer, model):
    path = model(
        """(float[1, 1, length] x) => (float[1, 1, ?] y) {
            steps = Conv(x, one)
            sums = CumSum(steps, axis)
            long = Resize<mode = "linear", coordinate_transformation_mode = "asymmetric">(sums, , scales)
            last = ReduceMax(long)
            rest = Sub(long, last)
            y = Conv(rest, one)
        }""",
        one=np.ones((1, 1, 1), np.float32),
        axis=np.int64(2),
        scales=np.float32([1, 1, 4]),
    )
    x = np.float32([900, *np.random.default_rng(0).integers(1, 64, 20) / 256])
    np.save("x.npy", x.reshape(1, 1, -1))
    infer(path, "x.npy", "--precision", "f16", "-o", "y.npy")
    long = np.interp(np.arange(4 * x.size) / 4, np.arange(x.size), np.cumsum(x))
    assert np.load("y.npy").ravel() == pytest.approx(long - long[-1], abs=4e-3)
