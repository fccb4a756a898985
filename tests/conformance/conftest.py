"""Runs models through `infer test`, on the device that INFER_DEVICE names or the default one."""

import json
import os
import subprocess
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest


def run_cases(folders, *flags):
    """The report of `infer test` on each of the folders."""
    command = [os.environ["INFER"], "test", *map(str, folders), "--json", "--no-cache", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)["cases"]


def parse(graph, opset):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "ai.onnx.ml" : 3, "local" : 1]>'
    return onnx.parser.parse_model(f"{header} model {graph}")


@pytest.fixture(autouse=True)
def _seed():
    np.random.seed(0)


def normal(*shape):
    """Different for each call in a test, and the same in every run of it."""
    return np.random.standard_normal(shape).astype(np.float32)


def single(operator, order, inputs, outputs=1, domain="com.microsoft", opset=23, **attributes):
    """A model of one node, and its inputs. `order` names all that the operator has."""
    names = [name if name in inputs else "" for name in order.split()]
    while not names[-1]:
        names.pop()
    results = [f"y{place}" for place in range(outputs)]
    node = onnx.helper.make_node(operator, names, results, domain=domain, **attributes)
    ports = [
        onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in inputs.items()
    ]
    graph = onnx.helper.make_graph([node], "single", ports, [onnx.ValueInfoProto(name=name) for name in results])
    imports = [onnx.helper.make_opsetid("", opset), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=10), inputs


def seeded(port, generator):
    """Normal floats, or integers from 0 to 2."""
    shape = [dimension.dim_value for dimension in port.type.tensor_type.shape.dim]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    values = generator.standard_normal(shape) if dtype.kind == "f" else generator.integers(0, 3, shape)
    return np.asarray(values, dtype)


def onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    with warnings.catch_warnings(action="ignore"):
        return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def save_data_set(folder, inputs, outputs):
    folder.mkdir(exist_ok=True)
    for kind, arrays in (("input", inputs), ("output", outputs)):
        for place, array in enumerate(arrays):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), folder / f"{kind}_{place}.pb")


@pytest.fixture
def check_models(tmp_path):
    """Checks named cases in one process. Each is a model, its inputs by name, and outputs or else ONNX Runtime's."""

    def check_all(cases, *flags):
        for name, (model, inputs, *expected) in cases.items():
            (tmp_path / name).mkdir(exist_ok=True)
            onnx.save(model, tmp_path / name / "model.onnx")
            given = [inputs[port.name] for port in model.graph.input]
            save_data_set(tmp_path / name / "test_data_set_0", given, expected or onnx_runtime(model, inputs))
        reports = run_cases([tmp_path / name for name in cases], *flags)
        problems = [
            (Path(report["folder"]).name, report.get("error") or [x for x in report["comparisons"] if not x["passed"]])
            for report in reports
            if not report["passed"]
        ]
        assert len(reports) == len(cases)
        assert not problems, "\n".join(map(str, problems))

    return check_all


@pytest.fixture
def check(tmp_path):
    """Checks a graph, in ONNX's text syntax, against the expected outputs or else ONNX Runtime's.

    Each of `runs` gives some inputs by name, and the rest are seeded. Those in `constants` become initializers.
    """

    def check_graph(graph, *runs, opset=21, expected=None, constants="", flags=()):
        model = parse(graph, opset)
        generator = np.random.default_rng(0)

        def value(port, given):
            dtype = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
            return np.asarray(given[port.name], dtype) if port.name in given else seeded(port, generator)

        runs = runs or [{}]
        for port in [port for port in model.graph.input if port.name in constants.split()]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value(port, runs[0]), port.name))
            model.graph.input.remove(port)
        onnx.save(model, tmp_path / "model.onnx")

        for number, given in enumerate(runs):
            inputs = {port.name: value(port, given) for port in model.graph.input}
            if expected is None:
                outputs = onnx_runtime(model, inputs)
            else:
                outputs = [value(port, {port.name: x}) for port, x in zip(model.graph.output, expected, strict=True)]
            save_data_set(tmp_path / f"test_data_set_{number}", inputs.values(), outputs)
        [case] = run_cases([tmp_path], *flags)
        assert case["passed"], case

    return check_graph
