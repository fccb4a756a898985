"""Boxes from each kind of head, through models that give known outputs for any photo."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

SIDE = 64
CELLS = 8**2 + 4**2 + 2**2
# In the input's pixels. The second overlaps the first and shares its class; the third only overlaps; the last is weak.
CORNERS = np.float32([[8, 20, 28, 40], [10, 20, 30, 40], [9, 21, 29, 41], [40, 10, 70, 30], [2, 30, 8, 40]])
SCORES = np.float32([0.9, 0.8, 0.7, 0.6, 0.2])
CLASSES = np.array([1, 1, 2, 0, 0])
CENTRES = np.hstack([(CORNERS[:, :2] + CORNERS[:, 2:]) / 2, CORNERS[:, 2:] - CORNERS[:, :2]])
TABLE = np.eye(3)[CLASSES] * SCORES[:, None]
NAMES = {"names": str({0: "cat", 1: "dog's bowl", 2: "café"})}
# The photo is twice as wide as the input, and letterboxed 16 pixels down.
EXPECTED = [[16, 8, 56, 48], [18, 10, 58, 50], [80, 0, 128, 28]]


def padded(rows, count, fill=0):
    return np.vstack([rows, np.broadcast_to(fill, (count - len(rows), rows.shape[1]))])


def detector(outputs, metadata=None):
    """Each output is its array plus 0 for each image, which a product with the brightest pixel hides from folding."""
    nodes = [
        helper.make_node("ReduceMax", ["x"], ["top"], axes=[1, 2, 3], keepdims=0),
        helper.make_node("Less", ["top", "zero"], ["is_dark"]),
    ]
    weights = {"zero": np.float32(0)}
    ports = []
    for name, array in outputs.items():
        element = TensorProto.INT64 if array.dtype.kind == "i" else TensorProto.FLOAT
        weights[f"{name} values"] = array.astype(helper.tensor_dtype_to_np_dtype(element))
        weights[f"{name} axes"] = np.arange(1, array.ndim + 1)
        nodes += [
            helper.make_node("Cast", ["is_dark"], [f"{name} zeros"], to=element),
            helper.make_node("Unsqueeze", [f"{name} zeros", f"{name} axes"], [f"{name} column"]),
            helper.make_node("Add", [f"{name} column", f"{name} values"], [name]),
        ]
        ports.append(helper.make_tensor_value_info(name, element, ["n", *array.shape]))
    image = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3, SIDE, SIDE])
    constants = [numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()]
    graph = helper.make_graph(nodes, "detector", [image], ports, constants)
    proto = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(proto, metadata or {})
    onnx.save(proto, "model.onnx")
    return "model.onnx"


def yolov8():
    return {"output0": padded(np.hstack([CENTRES, TABLE]), CELLS).T}


def yolov5(count=3 * CELLS):
    return {"output0": padded(np.hstack([CENTRES, np.full((5, 1), 0.95), TABLE / 0.95]), count)}


def yolox():
    cells = np.float32([[column, 0] for column in range(5)])
    rows = np.hstack([CENTRES[:, :2] / 8 - cells, np.log(CENTRES[:, 2:] / 8), np.ones((5, 1)), TABLE])
    return {"output": padded(rows, CELLS)}


def detr():
    chances = padded(np.hstack([TABLE, 1 - SCORES[:, None]]), CELLS, [0, 0, 0, 1])
    return {"logits": np.log(chances + 1e-9) + 5, "pred_boxes": padded(CENTRES / SIDE, CELLS)}


def rt_detr():
    chances = padded(TABLE, CELLS) + 1e-9
    return {"logits": np.log(chances / (1 - chances)), "pred_boxes": padded(CENTRES / SIDE, CELLS)}


def ssd():
    chances = padded(np.hstack([1 - SCORES[:, None], TABLE]), CELLS, [1, 0, 0, 0])
    return {"scores": chances, "boxes": padded(CORNERS / SIDE, CELLS)}


def tensorflow():
    boxes = CORNERS[:, [1, 0, 3, 2]] / SIDE
    return {"detection_boxes": boxes, "detection_classes": CLASSES * 1.0, "detection_scores": SCORES}


HEADS = {
    "yolov8": (yolov8(), NAMES, []),
    "yolov8 in f16": (yolov8(), None, ["--precision", "f16"]),
    "yolov5": (yolov5(), None, []),
    "yolov10": ({"output0": np.column_stack([CORNERS, SCORES, CLASSES])}, NAMES, []),
    "yolox": (yolox(), None, ["--head", "yolox"]),
    "detr": (detr(), None, []),
    "rt-detr": (rt_detr(), NAMES, []),
    "ssd": (ssd(), NAMES, []),
    "labelled boxes": ({"labels": CLASSES, "boxes": CORNERS, "scores": SCORES}, None, []),
    "tensorflow": (tensorflow(), None, []),
}


@pytest.fixture(autouse=True)
def photo():
    Image.new("RGB", (2 * SIDE, SIDE), "grey").save("photo.png")


@pytest.mark.parametrize(("outputs", "metadata", "flags"), HEADS.values(), ids=HEADS)
def test_heads(infer, outputs, metadata, flags):
    found = infer.json(detector(outputs, metadata), "photo.png", "--detect", *flags)["detections"]
    assert_allclose([box["box"] for box in found], EXPECTED, atol=1e-3)
    assert_allclose([box["score"] for box in found], [0.9, 0.7, 0.6], atol=1e-3)
    assert [box["index"] for box in found] == [1, 2, 0]
    assert [box.get("label") for box in found] == (["dog's bowl", "café", "cat"] if metadata else [None] * 3)


@pytest.mark.parametrize(
    "outputs",
    [
        yolov5(50),
        yolox(),
        {"output": np.zeros((40, 6))},
        {"a": CORNERS, "b": CORNERS},
        {"boxes": CENTRES, "scores": SCORES},
        rt_detr(),
    ],
)
def test_an_ambiguous_layout_names_the_flag(infer, outputs):
    message = infer.error(detector(outputs), "photo.png", "--detect")
    assert "ambiguous" in message
    assert "--head" in message


def test_boxes_that_need_their_anchors_are_refused(infer):
    path = detector({"boxes_8": CORNERS, "scores_8": SCORES, "boxes_16": CORNERS[:2], "scores_16": SCORES[:2]})
    assert "anchors" in infer.error(path, "photo.png", "--detect")


def test_suppression_is_the_greedy_one(infer):
    random = np.random.default_rng(0)
    count = 1200
    starts = random.uniform([0, 16], [52, 36], (count, 2))
    corners = np.float32(np.hstack([starts, starts + random.uniform(6, 12, (count, 2))]))
    scores, classes = np.float32(random.permutation(count) / count), random.integers(0, 2, count)

    def overlap(first, second):
        shared = np.prod(np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0))
        return shared / (np.prod(first[2:] - first[:2]) + np.prod(second[2:] - second[:2]) - shared)

    kept = []
    for box in np.argsort(-scores)[: np.sum(scores > 0.5)]:
        if all(classes[box] != classes[other] or overlap(corners[box], corners[other]) <= 0.3 for other in kept):
            kept.append(box)
    path = detector({"boxes": corners, "scores": scores, "labels": classes})
    found = infer.json(path, "photo.png", "--detect", "--confidence", 0.5, "--iou", 0.3)["detections"]
    assert_allclose([box["box"] for box in found], 2 * corners[kept] - [0, 32, 0, 32], atol=1e-3)


def test_text_and_pictures(infer):
    path = detector(yolov8(), NAMES)
    Path("labels.txt").write_text("one\ntwo\nthree\n")
    lines = infer(path, "photo.png", "--detect", "--labels", "labels.txt", "-o", "boxes.png").stdout.splitlines()
    assert lines[0] == "3 detections -> boxes.png"
    assert lines[2].split() == ["0.9000", "16.0", "8.0", "56.0", "48.0", "1", "two"]
    is_drawn = (np.asarray(Image.open("boxes.png")) != 128).any(2)
    assert is_drawn.shape == (SIDE, 2 * SIDE)
    assert is_drawn[47, 16:56].all()
    assert not is_drawn[30, 22:52].any()

    Path("in/deep").mkdir(parents=True)
    Image.new("RGB", (SIDE, SIDE)).save("in/deep/square.jpg")
    Path("photo.png").rename("in/wide.png")
    square, wide = infer.lines(path, "in", "--detect", "-o", "out/")
    assert (square["picture"], wide["picture"]) == ("out/deep/square.png", "out/wide.png")
    assert_allclose([square["detections"][0]["box"], wide["detections"][0]["box"]], [CORNERS[0], EXPECTED[0]])
    assert "is read by this command" in infer.error(path, "in/wide.png", "--detect", "-o", "in/")
    Path("labels.txt").write_text("one\n")
    assert "1 label" in infer.error(path, "in/wide.png", "--detect", "--labels", "labels.txt")
