"""`verify`, `test` and `eval`."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest


@pytest.fixture
def cancelling(model):
    """On ones, its first product is 600 and a little, which f16 rounds away, and its second is that little."""
    return model(
        "(float[1, 8] x) => (float[1, 8] y) { large = MatMul(x, up) y = MatMul(large, down) }",
        up=np.where(np.eye(8), 600, np.arange(8) / 64).astype(np.float32),
        down=(np.eye(8) - np.eye(8)[:, :1]).astype(np.float32),
    )


def test_verify_finds_no_drift(infer, block):
    for precision in ["f32", "f16"]:
        report = infer.json("verify", block, "--precision", precision)
        assert report["passed"]
        assert report["tensors"][-1]["name"] == "y"


def test_verify_names_the_first_drift_and_a_flag_that_cures_it(infer, cancelling):
    arguments = [cancelling, "x:=1", "--precision", "f16"]
    text = infer("verify", *arguments, status=1).stdout
    assert '"y" differs' in text
    assert "computed by MatMul node_y" in text
    flags = shlex.split(text.split("No tensor drifts with:")[1])
    right = np.arange(8)[None] * 7 / 64
    assert infer.values(*arguments) != pytest.approx(right, 1e-2)
    assert infer.values(*arguments, *flags) == pytest.approx(right, 1e-2)
    assert infer.values(*arguments, "--keep-float", "Mat*") == pytest.approx(right, 1e-5)
    assert "matches no node" in infer.error(*arguments, "--keep-float", "large")


def test_onnx_layout(infer, model):
    x = np.array([[1, 2, 3]], np.float32)
    for name, operator, expected in [("good", "Neg", -x), ("bad", "Neg", x), ("odd", "acme.Twist", x)]:
        Path(f"cases/{name}/test_data_set_0").mkdir(parents=True)
        model(f"(float[1, 3] x) => (float[1, 3] y) {{ y = {operator}(x) }}", f"cases/{name}/model.onnx")
        for file, array in [("input_0", x), ("output_0", expected)]:
            onnx.save_tensor(onnx.numpy_helper.from_array(array), f"cases/{name}/test_data_set_0/{file}.pb")
    assert infer("test", "cases/good").stdout == "PASS  cases/good\n1 of 1 case passed\n"
    assert "Twist" in infer("test", "cases/odd", status=3).stdout
    cases = infer.json("test", "cases", status=1)["cases"]
    assert [(case["passed"], "error" in case) for case in cases] == [(False, False), (True, False), (False, True)]
    assert "model.onnx" in infer.error("test", "cases/good/test_data_set_0")


@pytest.fixture
def classifier(model):
    """Six samples of six classes, of which the model gets three right and five among its first five."""
    for number, (truth, rank) in enumerate([(0, 0), (1, 0), (2, 0), (3, 1), (4, 4), (5, 5)]):
        Path(f"val/{truth}").mkdir(parents=True)
        np.save(f"val/{truth}/sample {number}.npy", np.roll(np.arange(6, dtype=np.float32) / 7, truth - rank))
    return model("(float[n, 6] x) => (float[n, 6] y) { y = Neg(x) }")


def test_eval_with_subfolders(infer, classifier):
    def accuracy(*flags):
        report = infer.json("eval", classifier, "val", *flags)
        return report["samples"], report["top1"], round(report["top5"])

    assert accuracy() == (6, 50, 83)
    names = ["zebra", "great white", "cat", "dog", "eel", "fox"]
    for number, name in enumerate(names):
        Path(f"val/{number}").rename(f"val/{name}")
    Path("labels.txt").write_text("\n".join(names))
    assert accuracy("--labels", "labels.txt") == (6, 50, 83)
    Path("val/zebra").rename("val/fox/zebra")
    assert "5 subfolders but 6 classes" in infer.error("eval", classifier, "val")


def test_eval_with_a_list(infer, classifier):
    Path("truth.csv").write_text('file,class\r\n0/sample 0.npy,0\r\n"3/sample 3.npy", 3.0\r\n\r\nlost.npy 1\r\n')
    report = infer.json("eval", classifier, "val", "--truth", "truth.csv", "--batch", 1, status=2)
    assert (report["samples"], report["failed"], report["top1"], report["top5"]) == (2, 1, 50, 100)


def test_eval_against_f32(infer, model):
    # Two scores round to the same half, and the tie goes to the wrong class.
    path = model(
        "(float[n, 8] x) => (float[n, 8] y) { hidden = MatMul(x, same) y = MatMul(hidden, same) }",
        same=np.eye(8, dtype=np.float32),
    )
    Path("val/1").mkdir(parents=True)
    np.save("val/1/apart.npy", np.pad([1, 2], (0, 6)))
    np.save("val/1/close.npy", np.pad([7, 7.001], (0, 6)))
    arguments = ["eval", path, "val", "--precision", "f16"]
    report = infer.json(*arguments, "--max-drop", 50)
    assert (report["top1"], report["f32"]["top1"], report["agreement"]) == (50, 100, 50)
    assert report["snr_db"] == pytest.approx(10 * np.log10(103 / 0.001**2), abs=0.1)
    infer(*arguments, "--max-drop", 49, status=1)
