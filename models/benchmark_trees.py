#!/usr/bin/env python3
"""Times infer beside ONNX Runtime on all of the host's cores, on boosted trees with seeded tests and leaves.

infer's time includes copying the rows to the device and the scores back, and counts only if the scores agree.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime


def full_trees(trees: int, depth: int, columns: int, generator: np.random.Generator) -> onnx.ModelProto:
    """A regressor as XGBoost's converter writes it. The children of node n are 2n + 1 and 2n + 2."""
    size = 2 ** (depth + 1) - 1
    tree, number = np.divmod(np.arange(trees * size), size)
    is_leaf = number >= size // 2
    leaves = int(is_leaf.sum())
    node = onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["rows"],
        ["scores"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree,
        nodes_nodeids=number,
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LT").tolist(),
        nodes_featureids=generator.integers(columns, size=len(tree)),
        nodes_values=generator.standard_normal(len(tree)) / 2,
        nodes_missing_value_tracks_true=generator.integers(2, size=len(tree)),
        nodes_truenodeids=np.where(is_leaf, 0, 2 * number + 1),
        nodes_falsenodeids=np.where(is_leaf, 0, 2 * number + 2),
        target_treeids=tree[is_leaf],
        target_nodeids=number[is_leaf],
        target_ids=[0] * leaves,
        target_weights=generator.standard_normal(leaves) / 20,
    )
    rows = onnx.helper.make_tensor_value_info("rows", onnx.TensorProto.FLOAT, ["count", columns])
    scores = onnx.helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, ["count", 1])
    imports = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("ai.onnx.ml", 3)]
    graph = onnx.helper.make_graph([node], "trees", [rows], [scores])
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=10)


def time_onnx_runtime(folder: Path) -> float:
    """The best of three runs in milliseconds. It saves the scores too."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    inputs = {"rows": np.load(folder / "rows.npy")}
    times = []
    for _ in range(3):
        start = time.perf_counter()
        [scores] = session.run(None, inputs)
        times.append((time.perf_counter() - start) * 1000)
    np.save(folder / "scores.npy", scores)
    return min(times)


def time_infer(infer: Path, folder: Path, flags: list[str]) -> float:
    """The median in milliseconds."""
    files = [folder / "model.onnx", folder / "rows.npy", "--expect", folder / "scores.npy"]
    command = [str(part) for part in (infer, "bench", *files, "--json", *flags)]
    return float(
        json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["end_to_end_ms"]["median"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--infer", type=Path, default=Path("build/infer"))
    parser.add_argument("--trees", type=int, default=500)
    parser.add_argument("--depth", type=int, default=8)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=28)
    parser.add_argument("--kernel", action="append", help="also time this kernel, such as 'forest staged 128'")
    arguments = parser.parse_args()

    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(full_trees(arguments.trees, arguments.depth, arguments.columns, generator), folder / "model.onnx")
        np.save(folder / "rows.npy", generator.standard_normal((arguments.rows, arguments.columns), np.float32))
        baseline = time_onnx_runtime(folder)
        print(f"ONNX Runtime on {len(os.sched_getaffinity(0))} cores: {baseline:.1f} ms")
        for kernel in [None, *(arguments.kernel or [])]:
            own = time_infer(arguments.infer, folder, ["--kernel", kernel] if kernel else [])
            print(f"{kernel or 'infer'}: {own:.1f} ms, {baseline / own:.1f} times as fast")


if __name__ == "__main__":
    main()
