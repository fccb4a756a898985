"""`infer build` fills a cache from which later runs take all that they need."""

import json
import os
import pty
import re
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

LAYER = str(Path(os.environ["INFER"]).resolve().with_name("libfaulty_driver.so"))


def files_in(cache):
    """A plan that is made again is written again, as a new file under the old name."""
    return {path: path.stat().st_ino for path in cache.rglob("*")}


def test_after_a_build_no_run_compiles_or_changes_the_cache(infer, model, folder):
    weights = np.arange(32, dtype=np.float32).reshape(8, 4)
    layer = model("(float[2, 8] x) => (float[2, 4] y) { z = MatMul(x, weights)  y = Relu(z) }", weights=weights)
    assert json.loads(infer("build", layer, "--cache-dir", "cache", "--json").stdout)["cache_dir"] == "cache"
    built = files_in(folder / "cache")

    result = infer(layer, "x:=1", "-o", "y.npy", "--cache-dir", "cache", OPENCL_LAYERS=LAYER, FAULT_TRACE="1")
    assert "buffer " in result.stderr
    assert "source " not in result.stderr
    assert files_in(folder / "cache") == built
    np.testing.assert_allclose(np.load("y.npy"), np.ones((2, 8)) @ weights)


@pytest.mark.skipif(os.cpu_count() < 2, reason="one core builds by itself")
def test_size_classes_are_built_by_other_processes(infer, model, folder):
    layer = model("(float[batch, 8] x) => (float[batch, 8] y) { y = Softmax(x) }")
    result = infer("build", layer, "--cache-dir", "cache", OPENCL_LAYERS=LAYER, FAULT_TRACE="1")
    assert "buffer " in result.stderr
    assert "source " not in result.stderr
    assert files_in(folder / "cache")


def test_a_copied_cache_serves_a_copied_model_at_any_size(infer, model, folder):
    layer = model("(float[batch, 8] x) => (float[batch, 8] y) { y = Softmax(x) }")
    infer("build", layer, "--cache-dir", "cache")
    built = files_in(shutil.copytree("cache", folder / "copy"))
    for batch in 1, 7, 100:
        np.save("x.npy", np.zeros((batch, 8), np.float32))
        assert (infer.values(shutil.copy(layer, "copy.onnx"), "x.npy", "--cache-dir", "copy") == 1 / 8).all()
    assert files_in(folder / "copy") == built


def test_after_a_build_an_image_of_any_proportions_compiles_nothing(infer, model, folder):
    """The image is halved and doubled again, as in a U-Net."""
    network = model(
        """(float[1, 2, H, W] x) => (float[1, 2, H, W] y) {
            half = Conv<strides=[2, 2], pads=[1, 1, 1, 1]>(x, weights)
            doubled = Resize<mode="nearest">(half, "", twice)  y = Add(x, doubled) }""",
        weights=np.pad(np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1), [(0, 0), (0, 0), (1, 1), (1, 1)]),
        twice=np.float32([1, 1, 2, 2]),
    )
    infer("build", network, "--cache-dir", "cache")
    built = files_in(folder / "cache")
    for sides in (64, 608), (1024, 32), (192, 608), (32, 96), (80, 208), (24, 104), (300, 50), (6, 10):
        x = np.random.default_rng(sides).standard_normal((1, 2, *sides), np.float32)
        np.save("x.npy", x)
        result = infer(network, "x.npy", "-o", "y.npy", "--cache-dir", "cache", OPENCL_LAYERS=LAYER, FAULT_TRACE="1")
        assert "buffer " in result.stderr
        assert "source " not in result.stderr
        np.testing.assert_array_equal(np.load("y.npy"), x + x[..., ::2, ::2].repeat(2, 2).repeat(2, 3))
    assert files_in(folder / "cache") == built


def test_after_a_build_two_texts_of_any_lengths_compile_nothing(infer, model, folder):
    network = model(
        """(float[1, query, 4] x, float[1, document, 4] y) => (float[1, query, document] z) {
            turned = Transpose<perm=[0, 2, 1]>(y)  z = MatMul(x, turned) }"""
    )
    infer("build", network, "--cache-dir", "cache")
    built = files_in(folder / "cache")
    for query, document in (5, 700), (100, 1), (300, 20):
        np.save("x.npy", np.ones((1, query, 4), np.float32))
        np.save("y.npy", np.ones((1, document, 4), np.float32))
        infer(network, "x.npy", "y.npy", "-o", "z.npy", "--cache-dir", "cache")
        np.testing.assert_array_equal(np.load("z.npy"), np.full((1, query, document), 4))
    assert files_in(folder / "cache") == built


def test_a_saved_plan_follows_the_calibration_table(infer, model):
    layer = model("(float[1, 16] x) => (float[1, 16] y) { y = MatMul(x, w) }", w=np.eye(16, dtype=np.float32))
    for limit in 8, 2:
        Path("table").write_text(f"TRT-8401-MinMaxCalibration\nx: {struct.pack('>f', limit / 127).hex()}\n")
        values = infer.values(layer, "x:=4", "--precision", "int8", "--calibration", "table")
        np.testing.assert_allclose(values, min(limit, 4), rtol=0.02)


def test_a_long_build_shows_its_progress_on_a_terminal(infer, negate):
    reader, terminal = pty.openpty()
    environment = infer.environment | {"OPENCL_LAYERS": LAYER, "FAULT_SLOW_BUILD": "1500"}
    command = [infer.path, negate, "x:=1", "--no-cache"]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True)
    assert re.search(rb"building kernels and loading weights \(\d+ s\)", os.read(reader, 4096))
    os.close(terminal)
    os.close(reader)


def test_a_build_needs_a_cache_that_it_can_write(infer, model):
    layer = model("(float[2] x) => (float[2] y) { y = Relu(x) }")
    assert "--cache-dir" in infer.error("build", layer, "--no-cache")
    assert "cannot create" in infer.error("build", layer, "--cache-dir", Path(layer) / "cache")
