"""No attribute, input or opset is dropped unseen."""

import json
import os
import subprocess

import onnx
import pytest
from conftest import parse

OPSETS = {"": 27, "ai.onnx.ml": 5, "ai.onnx.preview": 1}


@pytest.fixture
def inspect(tmp_path):
    def report(model):
        onnx.save(model, tmp_path / "model.onnx")
        command = [os.environ["INFER"], "inspect", tmp_path / "model.onnx", "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    return report


def fullest_node(schema):
    """Every input and attribute. One without a default is a reference, which has no value to check."""
    name = f"{schema.name}-{schema.since_version}"
    node = onnx.helper.make_node(schema.name, ["x"] * min(schema.max_input, 20), [name], domain=schema.domain)
    for key, attribute in schema.attributes.items():
        given = attribute.default_value
        node.attribute.append(given if given.name else onnx.AttributeProto(name=key, ref_attr_name=key))
    return node


def test_every_version_of_every_operator_is_understood(inspect):
    nodes = [fullest_node(schema) for schema in onnx.defs.get_all_schemas_with_history() if schema.domain in OPSETS]
    imports = [onnx.helper.make_opsetid(*entry) for entry in OPSETS.items()]
    report = inspect(onnx.helper.make_model(onnx.helper.make_graph(nodes, "all", [], []), opset_imports=imports))
    assert len(nodes) > 600
    assert report["warnings"] == []
    assert [(entry["nodes"], entry["reason"]) for entry in report["unsupported"]] == [
        (["Dropout-1", "Dropout-6"], "is_test cannot be 0")
    ]


def test_a_newer_opset_is_warned_of_and_its_new_attributes_refused(inspect):
    report = inspect(parse("(float[2] x) => (float[2] y) { z = Abs(x)  y = Relu<ceiling=6.0>(z) }", 99))
    assert ["opset 99" in line for line in report["warnings"]] == [True]
    assert [(entry["operator"], "ceiling" in entry["reason"]) for entry in report["unsupported"]] == [("Relu", True)]


def test_an_attribute_that_the_specification_lacks_is_warned_of(inspect):
    report = inspect(parse('(float[2] x) => (float[2] y) { y = Relu<exporter="mine">(x) }', 17))
    assert ["exporter" in line for line in report["warnings"]] == [True]
    assert report["unsupported"] == []
