"""`infer build` fills a cache from which later runs take all that they need."""

import json
import os
from pathlib import Path

import numpy as np

LAYER = str(Path(os.environ["INFER"]).resolve().with_name("libfaulty_driver.so"))


def test_after_a_build_no_run_compiles_or_changes_the_cache(infer, model, folder):
    weights = np.arange(32, dtype=np.float32).reshape(8, 4)
    layer = model("(float[2, 8] x) => (float[2, 4] y) { z = MatMul(x, weights)  y = Relu(z) }", weights=weights)
    assert json.loads(infer("build", layer, "--cache-dir", "cache", "--json").stdout)["cache_dir"] == "cache"
    built = sorted((folder / "cache").rglob("*"))

    result = infer(layer, "x:=1", "-o", "y.npy", "--cache-dir", "cache", OPENCL_LAYERS=LAYER, FAULT_TRACE="1")
    assert "buffer " in result.stderr
    assert "source " not in result.stderr
    assert sorted((folder / "cache").rglob("*")) == built
    np.testing.assert_allclose(np.load("y.npy"), np.ones((2, 8)) @ weights)


def test_a_build_needs_a_cache_that_it_can_write(infer, model):
    layer = model("(float[2] x) => (float[2] y) { y = Relu(x) }")
    assert "--cache-dir" in infer.error("build", layer, "--no-cache")
    assert "cannot create" in infer.error("build", layer, "--cache-dir", Path(layer) / "cache")
