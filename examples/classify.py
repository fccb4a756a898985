"""Names the digit in a file of 28 x 28 floats: python classify.py digits.onnx seven.bin"""

import sys

import numpy as np

import infer

engine = infer.Engine(sys.argv[1])
image = np.fromfile(sys.argv[2], np.float32).reshape(1, 1, 28, 28)
print(engine.run(image)["logits"].argmax())
