"""The corners of ai.onnx.ml that converters seldom write, against ONNX Runtime."""

import json
import os
import subprocess

import numpy as np
import onnx
import pytest
from conftest import onnx_runtime, parse, run_cases, save_data_set

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]
# Rows take the thresholds' own values, so that every kind of tie occurs.
EDGES = [-np.inf, -2.5, -1e-45, -0.0, 0.0, 1e-45, 0.1, 3.0, np.inf]


def model_of(nodes, rows, opset=3):
    """A model that gives all that its nodes compute from `x`."""
    port = onnx.helper.make_tensor_value_info("x", onnx.helper.np_dtype_to_tensor_dtype(rows.dtype), rows.shape)
    outputs = [onnx.ValueInfoProto(name=name) for node in nodes for name in node.output]
    imports = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("ai.onnx.ml", opset)]
    graph = onnx.helper.make_graph(nodes, "tables", [port], outputs)
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=10), {"x": rows}


def node(operator, name, **attributes):
    outputs = [f"{name} label", name] if operator.endswith("Classifier") else [name]
    return onnx.helper.make_node(operator, ["x"], outputs, domain="ai.onnx.ml", **attributes)


def random_trees(generator, votes, targets, weights=(-1, 1), trees=7):
    """Attributes for lopsided trees, the first a lone leaf. `targets` gives those that a tree's leaves vote for."""
    nodes, ballots = [], []
    for tree in range(trees):
        count = 1
        for number in range(40):
            if number == count:
                break
            splits = tree > 0 and count < 38 and generator.random() < 0.8
            mode = generator.choice(MODES) if splits else "LEAF"
            test = generator.integers(3), float(generator.choice(EDGES)), generator.integers(2)
            nodes.append((tree, number, mode, count * splits, (count + 1) * splits, *test))
            count += 2 * splits
            if not splits:
                ballots += [(tree, number, target, generator.uniform(*weights)) for target in targets(tree)]
    fields = ["treeids", "nodeids", "modes", "truenodeids", "falsenodeids", "featureids", "values"]
    fields.append("missing_value_tracks_true")
    attributes = dict(zip([f"nodes_{field}" for field in fields], zip(*nodes, strict=True), strict=True))
    fields = [f"{votes}_{field}" for field in ("treeids", "nodeids", "ids", "weights")]
    return attributes | dict(zip(fields, zip(*ballots, strict=True), strict=True))


def edge_rows(generator, dtype):
    return generator.choice([*EDGES, np.nan], (300, 3)).astype(dtype)


@pytest.mark.parametrize(("dtype", "kernel"), [(np.float32, "forest staged"), (np.float64, "forest direct")])
def test_trees_test_and_fold_in_every_way(check_models, tmp_path, dtype, kernel):
    generator = np.random.default_rng(0)
    nodes = [
        node(
            "TreeEnsembleRegressor",
            f"{aggregate} {count}",
            n_targets=count,
            aggregate_function=aggregate,
            base_values=generator.random(count) * (aggregate in ("SUM", "AVERAGE")),
            **random_trees(generator, "target", targets),
        )
        for aggregate, count, targets in [
            ("SUM", 1, lambda _: [0]),
            ("AVERAGE", 19, lambda _: range(19)),
            ("MIN", 4, lambda tree: [tree % 3]),
            ("MAX", 3, lambda _: [generator.integers(3)]),
        ]
    ]
    check_models({"trees": model_of(nodes, edge_rows(generator, dtype))}, "--kernel", kernel)
    command = [os.environ["INFER"], "dot", tmp_path / "trees/model.onnx", "--text", "--kernel", kernel]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.count(kernel) == len(nodes)


def test_the_host_walks_trees_too(check_models):
    generator = np.random.default_rng(1)
    trees = node("TreeEnsembleRegressor", "y", n_targets=2, **random_trees(generator, "target", lambda t: [t % 2]))
    model, inputs = model_of([trees], edge_rows(generator, np.float32))
    model.graph.initializer.append(onnx.numpy_helper.from_array(inputs["x"], model.graph.input.pop().name))
    check_models({"folded": (model, {})})


def test_classifiers_transform_their_scores(check_models):
    generator = np.random.default_rng(2)
    names = {"classlabels_strings": ["no", "yes"]}
    three = random_trees(generator, "class", lambda tree: [tree % 3])
    shares = random_trees(generator, "class", lambda _: [0], weights=(0, 1 / 7))
    margins = random_trees(generator, "class", lambda _: [0])
    nodes = [
        *(
            node("TreeEnsembleClassifier", name, classlabels_int64s=[5, 6, 9], post_transform=name, **three)
            for name in TRANSFORMS
        ),
        node("TreeEnsembleClassifier", "shares", **names, **shares),
        node("TreeEnsembleClassifier", "margins", **names, **margins),
        node("TreeEnsembleClassifier", "odds", post_transform="LOGISTIC", base_values=[0.3], **names, **margins),
        node("TreeEnsembleRegressor", "probit", n_targets=1, post_transform="PROBIT",
             **random_trees(generator, "target", lambda _: [0], weights=(0, 1 / 7))),
    ]  # fmt: skip
    check_models({"classifiers": model_of(nodes, edge_rows(generator, np.float32))})


def test_support_vectors_without_probabilities(check_models):
    generator = np.random.default_rng(3)

    def machine(name, counts, **attributes):
        classes, total = len(counts), sum(counts)
        sizes = {
            "support_vectors": total * 3,
            "coefficients": total * (classes - 1),
            "rho": classes * (classes - 1) // 2,
        }
        lists = {key: generator.standard_normal(size) for key, size in sizes.items()}
        lists |= {"vectors_per_class": counts, "classlabels_ints": range(2, classes + 2)}
        return node("SVMClassifier", name, kernel_params=[0.3, 1.0, 3.0], **lists, **attributes)

    line = {"coefficients": [0.5, -1.0, 2.0], "rho": [0.25], "kernel_params": [0.0] * 3, "n_supports": 0}
    nodes = [
        machine("two", [2, 3], kernel_type="RBF"),
        machine("four", [2, 1, 3, 2], kernel_type="POLY"),
        machine("three", [2, 1, 3], post_transform="SOFTMAX"),
        node("SVMRegressor", "line", **line),
        node("SVMRegressor", "novel", one_class=1, **line),
    ]
    check_models({"machines": model_of(nodes, generator.standard_normal((50, 3)).astype(np.float32))})


def test_columns_are_prepared(check):
    graph = """(float[3,2] x, int64[3,2] n) => (float[] a, int64[] b, float[] c, float[] d, float[] e, string[] f,
        int64[] g, float[] h, float[] i) {
        a = ai.onnx.ml.Imputer<imputed_value_floats=[5.0, 6.0], replaced_value_float=-1.0>(x)
        b = ai.onnx.ml.Imputer<imputed_value_int64s=[9], replaced_value_int64=2>(n)
        c = ai.onnx.ml.Normalizer<norm="L1">(x)  d = ai.onnx.ml.Normalizer<norm="L2">(n)
        e = ai.onnx.ml.OneHotEncoder<cats_int64s=[2, -1, 0]>(x)
        f = ai.onnx.ml.CategoryMapper<cats_int64s=[1, 2], cats_strings=["a", "b"], default_string="?">(n)
        g = ai.onnx.ml.CategoryMapper<cats_int64s=[7], cats_strings=["b"], default_int64=-5>(f)
        h = ai.onnx.ml.FeatureVectorizer<inputdimensions=[3, 1]>(x, x)
        i = ai.onnx.ml.LabelEncoder<keys_strings=["a", "?"], values_floats=[0.5, 2.0]>(f) }"""
    check(graph, {"x": [[-1, 2.5], [0, 0], [3, -1]], "n": [[0, 0], [1, 2], [2, 5]]})


def test_the_first_label_encoder_goes_both_ways(check_models):
    nodes = [node("LabelEncoder", "names", classes_strings=["a", "b"], default_string="?")]
    nodes.append(node("LabelEncoder", "numbers", classes_strings=["b", "?"]))
    nodes[1].input[0] = "names"
    check_models({"labels": model_of(nodes, np.array([1, 0, 2, -1]), opset=1)})


def test_an_unknown_category_is_an_error_unless_it_may_be_zeros(tmp_path):
    model, inputs = model_of([node("OneHotEncoder", "y", cats_int64s=[1, 2], zeros=0)], np.array([1, 3]))
    onnx.save(model, tmp_path / "model.onnx")
    save_data_set(tmp_path / "test_data_set_0", inputs.values(), [np.eye(2, dtype=np.float32)])
    assert "category is unknown" in run_cases([tmp_path])[0]["error"]


def test_a_map_is_its_keys_and_then_its_values(tmp_path):
    model = parse("""(map(int64, float) x) => (float[] a, float[] b, int64[] c) {
        a = ai.onnx.ml.DictVectorizer<int64_vocabulary=[4, 9, 1]>(x)  b = ai.onnx.ml.CastMap(x)
        c = ai.onnx.ml.CastMap<cast_to="TO_INT64", map_form="SPARSE", max_map=6>(x) }""", 21)  # fmt: skip
    onnx.save(model, tmp_path / "model.onnx")
    save_data_set(tmp_path / "test_data_set_0", [], onnx_runtime(model, {"x": {4: 2.5, 1: -3.0}}))
    pairs = onnx.numpy_helper.from_dict({4: np.float32(2.5), 1: np.float32(-3)})
    (tmp_path / "test_data_set_0/input_0.pb").write_bytes(pairs.SerializeToString())
    [report] = run_cases([tmp_path])
    assert report["passed"], json.dumps(report)


def test_a_sequence_of_maps_is_compared_by_its_keys(tmp_path):
    model, inputs = model_of([node("ZipMap", "y", classlabels_int64s=[7, 3])], np.float32([[1, 2], [3, 4]]))
    onnx.save(model, tmp_path / "model.onnx")
    save_data_set(tmp_path / "test_data_set_0", inputs.values(), [])
    maps = onnx.numpy_helper.from_list([{3: three, 7: seven} for seven, three in inputs["x"]])
    (tmp_path / "test_data_set_0/output_0.pb").write_bytes(maps.SerializeToString())
    [report] = run_cases([tmp_path])
    assert report["passed"], json.dumps(report)
