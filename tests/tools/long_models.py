"""Models of many nodes. `long_models.py INFER [NODES...]` prints what their import and passes cost."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

SHAPE = [1, 6, 5, 7]
WEIGHTS = {
    "weights": np.eye(6, dtype=np.float32).reshape(6, 6, 1, 1),
    "factors": np.ones((6, 1, 1), np.float32),
    "one": np.float32(1),
    "shape": np.array(SHAPE),
    "other_shape": np.array([1, 5, 7, 6]),
    "grow": np.array([0, 0, 0, 1, 0, 0, 0, -1]),
    "shrink": np.array([0, 0, 0, -1, 0, 0, 0, 1]),
    "table": np.ones((39, *SHAPE[1:]), np.float32),
}

# Each is repeated, and takes `a` to `b`. `x` is the model's input.
LINKS = {
    "maps": "t = Neg(a)  b = Add(t, x)",
    "residual blocks": "t = Conv(a, weights)  u = Add(t, a)  b = Relu(u)",
    "scales after a convolution": "t = Mul(a, factors)  b = Add(t, factors)",
    "softmaxes": "b = Softmax(a)",
    "transposes": "t = Transpose<perm=[0,2,3,1]>(a)  b = Transpose<perm=[0,3,1,2]>(t)",
    "shuffles": "t = Reshape(a, other_shape)  u = Transpose<perm=[0,2,1,3]>(t)  b = Reshape(u, shape)",
    "paddings": "t = Pad(a, grow, one)  b = Pad(t, shrink)",
    "equal branches": "t = Abs(x)  b = Max(a, t)",
    "constants": "t = Sin(table)  u = ReduceMax<axes=[0]>(t)  b = Max(a, u)",
}


def chain(link: str, nodes: int) -> onnx.ModelProto:
    """A convolution that changes nothing, and then the link over and over."""
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]> chain (float{SHAPE} x) => (float{SHAPE} y) {{ {link} }}'
    )
    steps = list(model.graph.node)
    del model.graph.node[:]
    model.graph.node.append(onnx.helper.make_node("Conv", ["x", "weights"], ["a0"]))
    turns = nodes // len(steps)
    for turn in range(turns):
        names = {"a": f"a{turn}", "b": f"a{turn + 1}", "t": f"t{turn}", "u": f"u{turn}"}
        for step in steps:
            inputs, outputs = ([names.get(name, name) for name in ports] for ports in (step.input, step.output))
            model.graph.node.add(op_type=step.op_type, input=inputs, output=outputs, attribute=step.attribute)
    model.graph.node.append(onnx.helper.make_node("Identity", [f"a{turns}"], ["y"]))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in WEIGHTS.items())
    return model


def cost(*command: object) -> tuple[float, float]:
    """The CPU seconds and the peak megabytes of a command that succeeds."""
    report = subprocess.run(
        ["/usr/bin/time", "--format=%U %S %M", *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    assert report.returncode == 0, report.stderr
    user, system, kilobytes = map(float, report.stderr.split()[-3:])
    return user + system, kilobytes * 1024 / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chain.onnx")
        for kind, link in LINKS.items():
            for nodes in map(int, sys.argv[2:] or (5000, 50000)):
                onnx.save(chain(link, nodes), path)
                seconds, megabytes = cost(sys.argv[1], "dot", path, "--text")
                print(f"{kind:28}{nodes:8} nodes {seconds:7.2f} s {megabytes:6.0f} MB", flush=True)
