"""Runs the built command, which INFER names, in a fresh folder on models written in ONNX's text syntax."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest


class Command:
    def __init__(self, cache):
        self.path = str(Path(os.environ["INFER"]).resolve())
        self.environment = {**os.environ, "INFER_CACHE_DIR": str(cache)}

    def __call__(self, *arguments, status=0, **variables):
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            text=True,
            env=self.environment | variables,
            check=False,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def lines(self, *arguments, status=0):
        return [json.loads(line) for line in self(*arguments, "--json", status=status).stdout.splitlines()]

    def values(self, *arguments):
        """The first output."""
        output = self.json(*arguments, "--values")["outputs"][0]
        return np.array(output["values"], np.float32 if output["dtype"] == "f32" else None).reshape(output["shape"])

    def error(self, *arguments, status=2, **variables):
        result = self(*arguments, status=status, **variables)
        assert not result.stdout
        assert "error: " in result.stderr
        return result.stderr


@pytest.fixture(scope="session")
def infer(tmp_path_factory):
    return Command(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def model():
    """Saves a graph, with the given arrays as its initializers. Each node is named after its output: `node_y`."""

    def save(graph, path="model.onnx", edit=None, **weights):
        proto = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17, "acme" : 1]> model {graph}')
        for name, array in weights.items():
            proto.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
        for node in proto.graph.node:
            node.name = "node_" + node.output[0]
        if edit:
            edit(proto.graph)
        onnx.save(proto, path)
        return path

    return save


@pytest.fixture
def negate(model):
    return model("(float[batch, 3] x) => (float[batch, 3] y) { y = Neg(x) }")


@pytest.fixture
def block(model):
    """A residual block, which fuses into one kernel."""
    weights = np.random.default_rng(0).standard_normal((4, 4, 3, 3), np.float32) / 6
    return model(
        """(float[batch, 4, 6, 6] x) => (float[batch, 4, 6, 6] y) {
            convolved = Conv<pads = [1, 1, 1, 1]>(x, weights)
            sum = Add(convolved, x)
            y = Relu(sum)
        }""",
        weights=weights,
    )
