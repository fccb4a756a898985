"""Small models and files under the names that the docs' examples use."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import soundfile
from PIL import Image

RANDOM = np.random.default_rng(0)
WEIGHTS = np.float32([[2, 0, 0, 1, -1], [0, 2, 0, 1, -1], [0, 0, 2, -1, 1]])


def save_model(path, graph, **weights):
    header = '<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 1]>'
    proto = onnx.parser.parse_model(f"{header} model {graph}")
    proto.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    onnx.save(proto, path)


def save_models():
    save_model(
        "model.onnx",
        """(float[n, 3, 224, 224] image) => (float[n, 5] logits) {
            pooled = ReduceMean<axes = [2, 3], keepdims = 0>(image)  logits = MatMul(pooled, weights) }""",
        weights=WEIGHTS,
    )
    save_model(
        "yolo.onnx",
        """(float[1, 3, 640, 640] image) => (float[1, 5, 400] output0) {
            cells = MaxPool<kernel_shape = [1, 1], strides = [32, 32]>(image)
            rows = Reshape(cells, shape)  output0 = MatMul(weights, rows) }""",
        shape=np.array([1, 3, 400]),
        weights=np.float32([[600, 0, 0], [0, 600, 0], [0, 0, 99], [0, 0, 99], [0.3, 0.3, 0.3]]),
    )
    save_model("upscale.onnx", "(float[1, 3, h, w] x) => (float[1, 3, h, w] y) { y = Sqrt(x) }")
    save_model("speech.onnx", "(float[n, t] x) => (float[n, t] logits) { logits = Neg(x) }")
    save_model(
        "vad.onnx",
        """(float[n, 512] input, float[n, 1] state, int64 sr) => (float[n, 1] output, float[n, 1] stateN) {
            level = ReduceMax<axes = [1]>(input)  stateN = Add(state, level)  output = Sigmoid(stateN) }""",
    )
    save_model(
        "encoder.onnx",
        """(int64[n, t] input_ids, int64[n, t] attention_mask, int64[n, t] token_type_ids) => (int64[n, t] y) {
            kept = Mul(input_ids, attention_mask)  y = Add(kept, token_type_ids) }""",
    )
    save_model(
        "forest.onnx",
        """(float[n, 1] age, float[n, 1] income) => (int64[n] output_label) {
            both = Concat<axis = 1>(age, income)  output_label = ArgMax<axis = 1, keepdims = 0>(both) }""",
    )
    shutil.copy("yolo.onnx", "faces.onnx")
    shutil.copy("model.onnx", "resnet50.onnx")


def save_photos():
    for name in ["cat.jpg", "street.jpg", "small.png", "photos/a.jpg", "photos/pets/cat.jpg"]:
        Image.fromarray(RANDOM.integers(0, 256, (6, 8, 3), np.uint8)).save(name)
    for label, colour in enumerate(["red", "lime"]):
        Path(f"val/{label}").mkdir(parents=True)
        Image.new("RGB", (8, 6), colour).save(f"val/{label}/photo.png")
    Path("val.txt").write_text("a.jpg 0\npets/cat.jpg 1\n")
    Path("labels.txt").write_text("red\ngreen\nblue\nyellow\nnavy\n")


def save_arrays():
    image = RANDOM.random((1, 3, 224, 224), np.float32)
    logits = image.mean((2, 3), np.float64).astype(np.float32) @ WEIGHTS
    np.save("input.npy", image)
    image.tofile("input.bin")
    for name in ["reference.npy", "output.npy"]:
        np.save(name, logits)
    for case in ["resnet50", "onnx/backend/test/data/node/test_one"]:
        Path(case, "test_data_set_0").mkdir(parents=True)
        shutil.copy("model.onnx", case)
        for name, array in [("input_0", image), ("output_0", logits)]:
            onnx.save_tensor(onnx.numpy_helper.from_array(array), f"{case}/test_data_set_0/{name}.pb")
    for length in [3, 4]:
        np.savez(f"sentences/{length}.npz", input_ids=np.arange(length), attention_mask=np.ones(length, np.int64))
    np.save("ids.npy", np.arange(3))
    np.save("mask.npy", np.ones(3, np.int64))


def save_stand_ins():
    """In the working directory."""
    for folder in ["photos/pets", "sentences", "recordings"]:
        Path(folder).mkdir(parents=True)
    save_models()
    save_photos()
    save_arrays()
    for name, length in [("speech.wav", 1200), ("recordings/a.wav", 600), ("recordings/b.flac", 1500)]:
        soundfile.write(name, RANDOM.uniform(-1, 1, length), 16000)
    Path("table.csv").write_text("name,income,age\nAnn,1.5,30\nBo,,41\n")
