"""`verify`, `test` and `eval`."""

import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest


@pytest.fixture
def overflowing(model):
    """On ones, its first product is 80,000, which f16 cannot hold, and its second is 8."""
    return model(
        "(float[1, 8] x) => (float[1, 8] y) { large = MatMul(x, up) y = MatMul(large, down) }",
        up=np.full((8, 8), 1e4, np.float32),
        down=np.eye(8, dtype=np.float32) / 1e4,
    )


def test_verify_finds_no_drift(infer, block):
    for precision in ["f32", "f16"]:
        report = infer.json("verify", block, "--precision", precision)
        assert report["passed"]
        assert report["tensors"][-1]["name"] == "y"


def test_verify_names_the_first_drift_and_a_flag_that_cures_it(infer, overflowing):
    arguments = [overflowing, "x:=1", "--precision", "f16"]
    text = infer("verify", *arguments, status=1).stdout
    assert '"large" differs' in text
    assert "computed by MatMul node_large" in text
    flags = shlex.split(text.split("No tensor drifts with:")[1])
    assert infer.values(*arguments) != pytest.approx(8, 1e-2)
    assert infer.values(*arguments, *flags) == pytest.approx(8, 1e-2)
    assert infer.values(*arguments, "--keep-float", "Mat*") == pytest.approx(8, 1e-5)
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
    # Both scores saturate in f16, and the tie goes to the wrong class.
    path = model(
        "(float[n, 2] x) => (float[n, 2] y) { large = MatMul(x, up) y = MatMul(large, down) }",
        up=np.eye(2, dtype=np.float32) * 1e4,
        down=np.eye(2, dtype=np.float32) / 1e4,
    )
    Path("val/1").mkdir(parents=True)
    np.save("val/1/small.npy", [1, 2])
    np.save("val/1/large.npy", [7, 8])
    arguments = ["eval", path, "val", "--precision", "f16"]
    report = infer.json(*arguments, "--max-drop", 50)
    assert (report["top1"], report["f32"]["top1"], report["agreement"]) == (50, 100, 50)
    assert report["snr_db"] == pytest.approx(10 * np.log10(118 / ((7 - 6.5504) ** 2 + (8 - 6.5504) ** 2)), abs=0.1)
    infer(*arguments, "--max-drop", 49, status=1)
