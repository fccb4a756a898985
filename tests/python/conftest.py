"""Tests the package that PYTHONPATH leads to, in a fresh folder, on models written in ONNX's text syntax."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    os.environ["INFER_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    os.environ.pop("INFER_PRECISION", None)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def model():
    """Saves a graph, with the given arrays as its initializers."""

    def save(graph, path="model.onnx", header="", opset=17, **weights):
        versions = f'ir_version: 10, opset_import: ["" : {opset}, "ai.onnx.ml" : 3]'
        proto = onnx.parser.parse_model(f"<{versions} {header}> model {graph}")
        for name, array in weights.items():
            proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
        onnx.save(proto, path)
        return path

    return save


@pytest.fixture
def negate(model):
    return model("(float[batch, 3] x) => (float[batch, 3] y) { y = Neg(x) }", "negate.onnx")


@pytest.fixture
def python():
    """Runs a new interpreter."""

    def run(*arguments, status=0, **variables):
        result = subprocess.run(
            [sys.executable, *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | variables,
            timeout=600,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run
