"""Help, listings and exit statuses."""

import re
import subprocess
from pathlib import Path

import pytest

UNSUPPORTED = "(float[n, 3] x) => (float[n, 3] y) { a = acme.Twist(x) b = Neg(a) c = acme.Turn(b) y = acme.Twist(c) }"


def commands(infer):
    return re.findall(r"^  ([a-z]+)  ", infer("--help").stdout, re.MULTILINE)


def test_every_command_has_examples_and_is_documented(infer):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    assert {"run", "bench", "completion"} < set(commands(infer))
    for command in commands(infer):
        text = infer("help", command).stdout
        assert "Examples:" in text
        assert f"`{command}" in manual
        assert [flag for flag in re.findall(r"--[a-z-]+", text) if flag not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bnech", "model.onnx"], '"bench"'),
        (["run"], "model is required"),
        (["missing.onnx"], "missing.onnx"),
        (["model.onnx", "--frobnicate"], "--frobnicate"),
        (["model.onnx", "--precision", "f8"], '"f16"'),
        (["model.onnx", "--disable-pass", "fsue"], '"fuse"'),
        (["bench", "model.onnx", "--batch", "0"], "above 0"),
        (["bench", "model.onnx", "--duration", "nan"], "--duration"),
        (["model.onnx", "--batch", "1.5"], "whole number"),
        (["model.onnx", "--pad", "256"], "from 0 to 255"),
        (["model.onnx", "--iou", "0.5"], "--detect"),
        (["model.onnx", "--detect", "--confidence", "25"], "from 0 to 1"),
        (["dot", "model.onnx", "--profile", "--text"], "--text"),
    ],
)
@pytest.mark.usefixtures("negate")
def test_bad_usage(infer, arguments, message):
    assert message in infer.error(*arguments)


def test_bad_models(infer, model):
    Path("text.onnx").write_text("This is not a model.")
    assert "text.onnx" in infer.error("text.onnx", status=3)
    message = infer.error(model(UNSUPPORTED), "x:=0", status=3)
    assert "Twist" in message
    assert "Turn" in message


def test_devices(infer, negate):
    [chosen] = [device for device in infer.json("devices") if device["default"]]
    assert chosen["name"] in infer(negate, "x:=0", "--device", chosen["index"], INFER_DEVICE="overridden").stderr
    assert chosen["name"] in infer.error(negate, "x:=0", status=4, INFER_DEVICE="no such device")


def test_inspect_needs_no_device(infer, model):
    path = model(UNSUPPORTED)
    assert "n x 3" in infer("inspect", path, INFER_DEVICE="no such device").stdout
    report = infer.json("inspect", path)
    assert report["inputs"] == [{"name": "x", "dtype": "f32", "shape": ["n", 3]}]
    assert report["opsets"] == {"ai.onnx": 17, "acme": 1}
    assert report["operators"] == {"Neg": 1, "acme.Turn": 1, "acme.Twist": 2}
    assert [entry["nodes"] for entry in report["unsupported"]] == [["node_c"], ["node_a", "node_y"]]


def test_ops(infer):
    assert "Conv" in infer.json("ops")
    assert infer("ops").stdout.split() == infer.json("ops")


def test_the_cache_folder(infer, negate):
    infer(negate, "x:=0", "--cache-dir", "unused", "--no-cache")
    infer(negate, "x:=0", "--cache-dir", "used")
    assert not Path("unused").exists()
    assert any(Path("used").iterdir())


@pytest.mark.parametrize(
    ("words", "offers"),
    [("be", "bench"), ("bench m --prof", "--profile"), ("model.onnx --precision f", "f32 f16"), ("run mo", "")],
)
def test_completion(infer, words, offers):
    ask = f'COMP_WORDS=(infer {words}); COMP_CWORD={len(words.split())}; _infer; echo "${{COMPREPLY[*]}}"'
    script = infer("completion", "bash").stdout + ask
    assert subprocess.run(["bash", "-c", script], capture_output=True, text=True, check=True).stdout.strip() == offers
