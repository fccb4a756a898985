"""ONNX's own conformance suite, from the onnx package, at its own tolerances.

Starting a program's build costs a CPU device more than a case's kernels do, so cases are joined into larger models, in
which each is a function. To look into one, run `infer test` on its folder.
"""

from pathlib import Path

import onnx
import pytest
from conftest import run_cases

DATA = Path(onnx.__file__).parent / "backend/test/data"
GROUPS = ("node", "pytorch-converted", "pytorch-operator", "simple")
CASES = [case for group in GROUPS for case in sorted((DATA / group).iterdir())]
EXPECTED_FAILURES = {
    line for line in Path(__file__).with_name("expected_failures.txt").read_text().splitlines() if line[:1].isalpha()
}
PASSING = [case for case in CASES if case.name not in EXPECTED_FAILURES]
BATCHES = [PASSING[first : first + 40] for first in range(0, len(PASSING), 40)]
TOLERANCES = ("--rtol", "1e-3", "--atol", "1e-7")


def add_case(joined, case, data_set):
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    nodes = [onnx.helper.make_node("Constant", [], [name], value=tensor) for name, tensor in constants.items()]
    inputs = [port for port in graph.input if port.name not in constants]
    formal = [[port.name for port in ports] for ports in (inputs, graph.output)]
    actual = [[f"{case.name}/{name}" for name in names] for names in formal]
    joined.functions.append(
        onnx.helper.make_function("case", case.name, *formal, [*nodes, *graph.node], model.opset_import)
    )
    joined.graph.node.append(onnx.helper.make_node(case.name, *actual, domain="case"))
    for kind, ports, declared in (("input", inputs, joined.graph.input), ("output", graph.output, joined.graph.output)):
        for place, port in enumerate(ports):
            (data_set / f"{kind}_{len(declared)}.pb").symlink_to(case / f"test_data_set_0/{kind}_{place}.pb")
            declared.append(onnx.helper.make_value_info(f"{case.name}/{port.name}", port.type))


def check_cases(cases, tmp_path, *, are_sizes_open=False):
    joined = onnx.helper.make_model(onnx.GraphProto())
    data_set = tmp_path / "test_data_set_0"
    data_set.mkdir()
    for case in cases:
        add_case(joined, case, data_set)
    for port in joined.graph.input if are_sizes_open else []:
        for dimension in port.type.tensor_type.shape.dim:
            dimension.Clear()
    onnx.save(joined, tmp_path / "model.onnx")
    [report] = run_cases([tmp_path], *TOLERANCES)
    wrong = [comparison for comparison in report["comparisons"] if not comparison["passed"]]
    assert report["passed"], report.get("error", wrong)


@pytest.mark.parametrize("cases", BATCHES, ids=lambda cases: cases[0].name)
def test_cases_pass(cases, tmp_path):
    check_cases(cases, tmp_path)


def test_cases_pass_with_every_dimension_open(tmp_path):
    check_cases(PASSING[::48], tmp_path, are_sizes_open=True)


def test_the_expected_failures_still_fail():
    reports = run_cases([case for case in CASES if case.name in EXPECTED_FAILURES], *TOLERANCES)
    assert {Path(report["folder"]).name for report in reports if not report["passed"]} == EXPECTED_FAILURES


def test_the_whole_suite_is_there():
    assert len(CASES) == 1905
