"""Seeded chains of operators over open sizes, whose plans must be right at sizes that they were not made for."""

import os

import numpy as np
import onnxruntime
import pytest
from test_changing_shapes import normal, save_run

# Each takes {x} to {y}. Both have four axes, of which the second is 4 and the others are open.
STEPS = (
    "{y} = Transpose<perm=[0, 1, 3, 2]>({x})",
    "{y} = Transpose<perm=[2, 1, 0, 3]>({x})",
    "{y}s = Shape({x})  {y}t = Gather({y}s, swapped)  {y} = Reshape({x}, {y}t)",
    "{y} = Slice({x}, minus_one, least, three, minus_two)",
    "{y}s = Shape<start=2, end=3>({x})  {y}h = Div({y}s, two)  {y} = Slice({x}, {y}h, {y}s, two)",
    '{y} = Pad<mode="reflect">({x}, margins)',
    '{y} = Pad<mode="edge">({x}, margins)',
    "{y}n = Neg({x})  {y} = Concat<axis=3>({x}, {y}n)",
    "{y} = Tile({x}, repeats)",
    "{y} = Trilu({x})",
    "{y} = Softmax<axis=2>({x})",
    "{y}m = ReduceMean<axes=[0, 3]>({x})  {y} = Sub({x}, {y}m)",
    "{y}c = CumSum({x}, last)  {y} = Tanh({y}c)",
    "{y}l = Gather<axis=3>({x}, minus_one)  {y} = Add({x}, {y}l)",
    "{y}k = Shape<start=3>({x})  {y}, {y}i = TopK({x}, {y}k)",
    "{y}t = Transpose<perm=[0, 1, 3, 2]>({x})  {y}p = MatMul({x}, {y}t)  {y} = Sigmoid({y}p)",
    "{y} = MaxPool<kernel_shape=[2, 2], strides=[2, 1], ceil_mode=1>({x})",
    "{y} = AveragePool<kernel_shape=[3, 3], pads=[1, 1, 1, 1]>({x})",
    '{y} = Conv<strides=[1, 2], auto_pad="SAME_LOWER">({x}, weights)',
    "{y} = ConvTranspose<strides=[2, 1], pads=[1, 1, 1, 1]>({x}, weights)",
    '{y} = Resize<mode="linear">({x}, "", scales)',
)
CONSTANTS = {
    "swapped": [0, 1, 3, 2],
    "minus_one": [-1],
    "minus_two": [-2],
    "least": [np.iinfo(np.int64).min],
    "two": [2],
    "three": [3],
    "last": 3,
    "margins": [0, 0, 1, 0, 0, 0, 0, 1],
    "repeats": [1, 1, 2, 1],
    "scales": np.float32([1, 1, 1.5, 2]),
    "weights": normal(4, 4, 3, 3) / 6,
}
CHAINS = 7
LENGTH = 3


@pytest.mark.parametrize("seed", range(int(os.environ.get("INFER_RANDOM_GRAPHS", "200")) // 200))
def test_chains_are_right_at_other_sizes(infer, model, seed):
    generator = np.random.default_rng(seed)
    nodes = [
        STEPS[step].format(x=f"v{place - 1}" if place % LENGTH else "x", y=f"v{place}")
        for place, step in enumerate(generator.permutation(len(STEPS)))
    ]
    outputs = ", ".join(f"float[?, 4, ?, ?] v{LENGTH * chain + LENGTH - 1}" for chain in range(CHAINS))
    path = model(f"(float[N, 4, H, W] x) => ({outputs}) {{ {'  '.join(nodes)} }}", **CONSTANTS)
    session = onnxruntime.InferenceSession(path)
    for number in range(6):
        x = normal(int(generator.integers(9, 17)), 4, *map(int, generator.integers(17, 30, 2)))
        save_run(number, [x], session.run(None, {"x": x}))
    infer("test", ".", "--atol", 1e-4, "--rtol", 1e-4)
