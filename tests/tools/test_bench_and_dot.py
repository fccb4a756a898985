"""The reports on a model's speed and structure. No test depends on how long anything takes."""

import itertools
import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

QUICK = ["--warmup", 0, "--iterations", 4]
STAGED = "(float[1, 99] x) => (int64[2, count] y) { places = NonZero(x) y = Neg(places) }"


def rendered(dot):
    """The text in each node of a picture, and on each edge, as Graphviz draws them."""
    svg = subprocess.run(["dot", "-Tsvg"], input=dot, capture_output=True, text=True, check=True).stdout
    groups = list(ElementTree.fromstring(svg).iterfind(".//{*}g"))

    def texts(kind):
        chosen = [group for group in groups if group.get("class") == kind]
        return [" ".join(" ".join(text.text for text in group.iterfind("{*}text")).split()) for group in chosen]

    return texts("node"), texts("edge")


def test_bench_json(infer, block):
    report = infer.json("bench", block, "--batch", 2, "--profile", *QUICK)
    assert (report["precision"], report["batch"], report["iterations"]) == ("f32", 2, 4)
    assert report["version"] == infer("--version").stdout.split()[1]
    assert all(report[key] for key in ["device", "driver", "load_ms", "launches", "device_bytes", "throughput"])
    assert report["end_to_end_throughput"] > 0
    for times in [report["latency_ms"], report["end_to_end_ms"]]:
        assert 0 < times["min"] <= times["median"] <= times["p90"] <= times["p99"] <= times["max"]
        assert times["min"] <= times["mean"] <= times["max"]
    [layer] = [layer for layer in report["layers"] if "Conv" in layer["operators"]]
    assert layer["nodes"] == ["node_convolved", "node_sum", "node_y"]


def test_the_trace_follows_the_trace_event_format(infer):
    digits = Path(__file__).parents[2] / "models" / "digits" / "digits.onnx"
    layers = infer.json("bench", digits, "--profile", "--trace", "trace.json", *QUICK)["layers"]
    *events, title = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert (title["ph"], title["name"], list(title["args"])) == ("M", "process_name", ["name"])
    assert all(
        event["name"] and (event["ph"], event["pid"], event["tid"]) == ("X", title["pid"], 1) for event in events
    )
    assert [event["dur"] / 1000 for event in events] == pytest.approx([layer["ms"] for layer in layers], abs=2e-4)
    # A thread's events must not overlap, also once a viewer has cut their times down to nanoseconds.
    for event, following in itertools.pairwise(events):
        assert int(1000 * event["ts"]) + int(1000 * event["dur"]) == int(1000 * following["ts"])


def test_bench_text(infer, block):
    result = infer("bench", block, "--profile", *QUICK)
    assert all(word in result.stdout for word in ["latency", "with copies", "TFLOP/s", "GB/s", "node_convolved"])
    assert "taking 1x4x6x6" in result.stderr


def test_bench_checks_its_output(infer, negate):
    np.save("x.npy", np.array([[1, 2, 3]], np.float32))
    np.save("y.npy", np.array([[-1, -2, -3]], np.float32))
    assert infer.json("bench", negate, "x.npy", "--batch", 2, "--expect", "y.npy", *QUICK)["batch"] == 2
    infer("bench", negate, "x.npy", "--expect", "x.npy", *QUICK, status=1)


def test_bench_seeds_valid_indices(infer, model):
    path = model("(int64[1, 9] ids) => (float[1, 9] y) { y = Gather(table, ids) }", table=np.ones(2, np.float32))
    assert infer.json("bench", path, *QUICK)["iterations"] == 4


def test_a_model_that_runs_in_stages(infer, model):
    path = model(STAGED)
    assert any("stages" in warning for warning in infer.json("bench", path, "--profile", *QUICK)["warnings"])
    assert infer.values(path, "x:=2", "--mean", 1).tolist() == [[0] * 99, list(range(0, -99, -1))]
    assert any("NonZero" in node for node in rendered(infer("dot", path).stdout)[0])
    assert infer.json("verify", path)["passed"]


def test_dot_has_a_box_a_kernel(infer, block):
    nodes, edges = rendered(infer("dot", block, "--precision", "f16").stdout)
    assert sum("Conv node_convolved Add node_sum Relu node_y" in node for node in nodes) == 1
    assert "f32 1x4x6x6 bfyx" in edges

    nodes, _ = rendered(infer("dot", block, "--after", "import").stdout)
    assert nodes == ["x", "conv by 4x4x3x3 Conv node_convolved", "add Add node_sum", "maximum Relu node_y", "y"]
    assert " ms" in infer("dot", block, "--profile").stdout
    assert "%2: f32 1x4x6x6 = conv " in infer("dot", block, "--after", "import", "--text").stdout


def test_names_stay_text_in_a_picture(infer, model):
    name = '<b>"a" & \\N é]'

    def rename(graph):
        graph.node[0].name = graph.node[0].input[0] = graph.input[0].name = name

    infer("dot", model("(float[3] x) => (float[3] y) { y = Neg(x) }", edit=rename), "-o", "fused.dot")
    nodes, _ = rendered(Path("fused.dot").read_text())
    assert nodes[0] == name
    assert name in nodes[1]
