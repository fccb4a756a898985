#!/usr/bin/env python3
"""Times the products of a language model's layers on a few rows, and prints the bandwidth that each reaches.

The weights are seeded, and by default have the shapes of Llama-3.2-1B's.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

BLOCK = 32


def chain(form: str, extents: list[int], rows: int) -> onnx.ModelProto:
    """Products from each extent to the next, named by their shapes."""
    random = np.random.default_rng(0)
    floats = np.float32 if form == "f32" else np.float16
    nodes, weights = [], {}
    for layer, (depth, columns) in enumerate(itertools.pairwise(extents)):
        inputs, outputs, name = [f"x{layer}", f"w{layer}"], [f"x{layer + 1}"], f"{depth}x{columns} {layer}"
        if form == "int4":
            weights[f"w{layer}"] = random.integers(0, 256, (columns, depth // BLOCK, BLOCK // 2), np.uint8)
            weights[f"s{layer}"] = np.full(columns * depth // BLOCK, 0.05 / depth**0.5, floats)
            sizes: dict[str, Any] = {"K": depth, "N": columns, "block_size": BLOCK}
            nodes.append(
                helper.make_node("MatMulNBits", [*inputs, f"s{layer}"], outputs, name, None, "com.microsoft", **sizes)
            )
        else:
            weights[f"w{layer}"] = ((random.random((depth, columns), np.float32) - 0.5) * 3 / depth**0.5).astype(floats)
            nodes.append(helper.make_node("MatMul", inputs, outputs, name))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(floats))
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("x0", element, [rows, extents[0]])],
        [helper.make_tensor_value_info(nodes[-1].output[0], element, [rows, extents[-1]])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --portable, go to infer.")
    parser.add_argument("--forms", nargs="+", choices=["f32", "f16", "int4"], default=["f32", "f16", "int4"])
    parser.add_argument("--kernels", nargs="+", default=[""], help="prefixes of the configurations to compare")
    parser.add_argument("--rows", type=int, default=1)
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--layers", type=int, default=6, help="enough of them to overflow the device's caches")
    parser.add_argument("--infer", type=Path, default=Path(__file__).parents[1] / "build" / "infer")
    arguments, infer_options = parser.parse_known_args()

    extents = [arguments.width * factor for factor in [1, 1, 4] * arguments.layers + [1]]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "chain.onnx")
        for form in arguments.forms:
            onnx.save(chain(form, extents, arguments.rows), path)
            for kernel in arguments.kernels:
                command = [arguments.infer, "bench", path, "--profile", "--json", *infer_options]
                result = subprocess.run(
                    command + ["--kernel", kernel] * bool(kernel), stdout=subprocess.PIPE, check=True
                )
                speeds = defaultdict(list)
                for layer in json.loads(result.stdout)["layers"]:
                    shape = layer["nodes"][0].split()[0] if layer["nodes"] else "reorder"
                    speeds[shape, layer["kernel"]].append(layer["gb_per_s"])
                for (shape, name), figures in speeds.items():
                    print(f"{form:5} {shape:10} {name:28} {statistics.median(figures):7.1f} GB/s", flush=True)


if __name__ == "__main__":
    main()
