"""The tuner, its file, and the other ways to steer the choice of kernels."""

import json
from pathlib import Path

import numpy as np
import pytest

QUICKLY = ("--iterations", 1, "--warmup", 0, "--profile")
TUNING = Path("cache/tuning.json")


@pytest.fixture
def convolution(model):
    weights = np.random.default_rng(0).standard_normal((16, 16, 3, 3), np.float32) / 12
    return model("(float[1, 16, 6, 6] x) => (float[1, 16, 4, 4] y) { y = Conv(x, weights) }", weights=weights)


@pytest.fixture
def kernel(infer, convolution):
    def run(*arguments):
        return infer.json("bench", convolution, "--cache-dir", "cache", *QUICKLY, *arguments)["layers"][-1]["kernel"]

    return run


@pytest.fixture
def sample(infer, convolution):
    """Installs the first version of the file, which chooses the plain kernel for this device."""
    report = infer.json("bench", convolution, *QUICKLY)
    text = Path(__file__).with_name("tuning_v1.json").read_text()
    TUNING.parent.mkdir()
    TUNING.write_text(text.replace("DEVICE", report["device"]).replace("DRIVER", report["driver"]))


@pytest.mark.usefixtures("sample")
def test_runs_follow_the_tuning_for_their_device_and_problem(kernel):
    assert kernel() == "plain"
    assert kernel("--kernel", "gemm").startswith("gemm")
    assert "plain" not in (kernel("--portable"), kernel("--precision", "f16"), kernel("--no-cache"))


@pytest.mark.usefixtures("sample")
def test_the_tuning_holds_for_its_shape_where_the_model_leaves_that_open(model, kernel):
    model("(float[N, 16, H, W] x) => (float[N, 16, A, B] y) { y = Conv(x, w) }", w=np.ones((16, 16, 3, 3), np.float32))
    assert kernel("--shape", "x=1x16x6x6") == "plain"
    assert kernel("--shape", "x=1x16x6x7") != "plain"


@pytest.mark.usefixtures("sample")
def test_later_runs_take_what_tuning_found(infer, convolution, kernel):
    report = infer.json("tune", convolution, "--cache-dir", "cache")
    assert (report["problems"], report["untried"]) == (1, 0)
    assert report["tried"] > 0
    assert report["speedup"] >= 1

    devices = json.loads(TUNING.read_text())["devices"]
    assert list(devices.pop("Another device, driver 1.0").values()) == ["gemm 64x64"]
    [choices] = devices.values()
    assert list(choices.values()) == [kernel()]
    assert report["changed"] == (kernel() != "plain")


def test_tuning_keeps_to_its_budget(infer, convolution):
    report = infer.json("tune", convolution, "--cache-dir", "cache", "--budget", 0)
    assert report["tried"] == 0
    assert report["untried"] > 0


@pytest.mark.parametrize(("text", "cause"), [('{"version": 1, "dev', "damaged"), ('{"version": 2}', "version 2")])
def test_a_file_that_cannot_be_read_is_neither_fatal_nor_overwritten(infer, convolution, text, cause):
    TUNING.parent.mkdir()
    TUNING.write_text(text)
    assert cause in infer("bench", convolution, "--cache-dir", "cache", *QUICKLY).stderr
    assert cause in infer.error("tune", convolution, "--cache-dir", "cache")
    assert TUNING.read_text() == text


def test_tuning_needs_somewhere_to_keep_its_results(infer, convolution):
    assert "--cache-dir" in infer.error("tune", convolution, "--no-cache")


def test_a_layout_can_be_forced(infer, model):
    weights = np.ones((5, 5, 1), np.float32)
    chain = model("(float[1, 5, 7] x) => (float[1, 5, 7] y) { t = Conv(x, w) y = Conv(t, w) }", w=weights)
    layers = infer.json("bench", chain, "--layout", "b_fs_yx_fsv16", *QUICKLY)["layers"]
    assert sorted(layer["layout"] for layer in layers) == ["b_fs_x_fsv16", "bfx"]
    assert "byxf" in infer.error("bench", chain, "--layout", "nhwc")
