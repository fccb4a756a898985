"""`calibrate`, its tables, and the other commands at `--precision int8`."""

import json
import re
import shlex
import struct
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnxruntime.quantization import CalibrationMethod, write_calibration_table
from onnxruntime.quantization.calibrate import TensorsData

VERSION_1 = Path(__file__).with_name("calibration_v1.json")
INT8 = ["--precision", "int8", "--calibration", "table.json"]


def save_samples(arrays, folder="samples"):
    Path(folder).mkdir(parents=True)
    for number, array in enumerate(arrays):
        np.save(f"{folder}/{number}.npy", np.asarray(array, np.float32))
    return folder


def calibrated(infer, path, *flags):
    infer("calibrate", path, "samples", "-o", "table.json", "--no-ranking", *flags)
    return json.loads(Path("table.json").read_text())


def signal_to_noise_db(actual, exact):
    return 20 * np.log10(np.linalg.norm(exact) / np.linalg.norm(actual - exact))


@pytest.fixture
def network(model):
    """A convolution, a residual depthwise one, pooling and a linear layer, with eight samples."""
    random = np.random.default_rng(0)
    save_samples(random.standard_normal((8, 4, 6, 6)) + 0.5)
    return model(
        """(float[n, 4, 6, 6] x) => (float[n, 5] y) {
            first = Conv<pads = [1, 1, 1, 1]>(x, dense)
            active = Relu(first)
            second = Conv<pads = [1, 1, 1, 1], group = 8>(active, depthwise)
            sum = Add(second, active)
            pooled = GlobalAveragePool(sum)
            flat = Flatten(pooled)
            y = MatMul(flat, linear)
        }""",
        dense=random.standard_normal((8, 4, 3, 3), np.float32) / 6,
        depthwise=random.standard_normal((8, 1, 3, 3), np.float32) / 3,
        linear=random.standard_normal((8, 5), np.float32),
    )


@pytest.fixture
def identity(model):
    """Its input's name holds both formats' separators. At int8 it shows that input's steps."""

    def rename(graph):
        graph.input[0].name = graph.node[0].input[0] = "my input: 0"

    np.save("x.npy", np.array([[0.26, -1, 20, -20]], np.float32))
    graph = "(float[1, 4] x) => (float[1, 4] y) { y = MatMul(x, weights) }"
    return model(graph, edit=rename, weights=np.eye(4, dtype=np.float32))


def test_from_a_float_model_to_a_checked_one(infer, network):
    report = infer.json("calibrate", network, "samples", "--no-ranking")
    assert (report["file"], report["samples"], report["tensors"]) == ("model.calib.json", 8, 8)
    Path(report["file"]).rename("table.json")
    exact = onnxruntime.InferenceSession(network).run(None, {"x": np.load("samples/0.npy")[None]})[0]
    assert 25 < signal_to_noise_db(infer.values(network, "samples/0.npy", *INT8), exact) < 60

    checked = infer.json("verify", network, "samples/0.npy", *INT8)
    assert [tensor["name"] for tensor in checked["tensors"]][:2] == ["active", "sum"]
    assert all(25 < tensor["snr_db"] < 60 for tensor in checked["tensors"])

    Path("truth.txt").write_text(f"0.npy {exact.argmax()}")
    scores = infer.json("eval", network, "samples", "--truth", "truth.txt", *INT8, "--max-drop", 0)
    assert scores["snr_db"] == pytest.approx(checked["tensors"][-1]["snr_db"], abs=0.5)

    # A range that is far too narrow.
    table = json.loads(Path("table.json").read_text())
    table["tensors"]["sum"]["range"] = [-0.1, 0.1]
    Path("table.json").write_text(json.dumps(table))
    text = infer("verify", network, "samples/0.npy", *INT8, status=1).stdout
    assert '"sum" differs: the signal-to-noise ratio' in text
    assert re.findall("computed by (.*)", text) == ["Conv node_second", "Add node_sum"]
    assert "No tensor drifts with: --keep-float 'node_second'" in text


def test_timing_needs_no_table(infer, network):
    def layers(*flags):
        report = infer.json("bench", network, "--precision", "int8", "--profile", "--iterations", 1, *flags)
        assert any("timing only" in warning for warning in report["warnings"])
        return {node: layer["precision"] for layer in report["layers"] for node in layer["nodes"]}

    products = ["node_first", "node_second", "node_y"]
    assert list(map(layers().get, products)) == ["int8"] * 3
    assert list(map(layers("--keep-float", "MatMul").get, products)) == ["int8", "int8", "f32"]

    picture = infer("dot", network, "--precision", "int8")
    assert "timing only" in picture.stderr
    assert picture.stdout.count("#e6d8f7") == 3
    assert "u8 1x8x6x6" in picture.stdout
    assert "i8 1x8x6x6" in picture.stdout

    for command in ["run", "verify"]:
        assert "infer calibrate" in infer.error(command, network, "x:=1", "--precision", "int8")
    assert "--calibration" in infer.error("bench", network, "--precision", "int8", "--expect", "samples/0.npy")


def test_a_quantized_model_needs_no_table(infer, model):
    graph = "(float[2] x) => (float[2] y) { q = QuantizeLinear(x, step) y = DequantizeLinear(q, step) }"
    path = model(graph, step=np.float32(0.5))
    assert infer.values(path, "x:=1.2", "--precision", "int8").tolist() == [1, 1]


def test_ranges_and_channels_are_those_of_the_samples(infer, model):
    # More values than one of the device's lines holds, and not a whole number of lines.
    samples = np.random.default_rng(1).uniform(1, 2, (3, 2, 9001)) * [[1], [-3]]
    samples[0, 0, :2] = [np.nan, np.inf]
    save_samples(samples)
    graph = "(float[n, 2, 9001] x) => (float[n, 1, 9001] y) { y = Conv(x, weights) same = Identity(y) }"
    tensors = calibrated(infer, model(graph, weights=np.ones((1, 2, 1), np.float32)), "--method", "minmax")["tensors"]
    assert set(tensors) == {"x", "y", "same"}
    samples[0, 0, :2] = 0
    assert tensors["x"]["range"] == pytest.approx([samples.min(), samples.max()])
    expected = np.transpose([figure(samples, axis=(0, 2)) for figure in [np.min, np.max, np.mean]])
    assert np.array(tensors["x"]["channels"]) == pytest.approx(expected, 1e-4)


def test_methods(infer, model):
    values = np.abs(np.random.default_rng(2).laplace(size=(4, 50_000)))
    values[0, 0] = 20
    save_samples(values)
    path = model("(float[n, 50000] x) => (float[n, 50000] y) { y = Neg(x) }")

    def limit(*flags):
        return calibrated(infer, path, *flags)["tensors"]["x"]["range"][1]

    def squared_error(limit):
        return np.mean((np.minimum(np.round(values / limit * 255), 255) * limit / 255 - values) ** 2)

    assert limit("--method", "minmax") == 20
    assert limit("--percentile", 99) == pytest.approx(np.percentile(values, 99), 0.01)
    assert limit("--percentile", 100) == 20
    assert squared_error(limit("--method", "mse")) < 1.02 * min(map(squared_error, np.linspace(5, 20, 61)))
    assert np.percentile(values, 99) < limit("--method", "entropy") < 15
    assert "50 to 100" in infer.error("calibrate", path, "samples", "--percentile", 0.99)
    assert "--method percentile" in infer.error("calibrate", path, "samples", "--percentile", 99, "--method", "mse")


@pytest.mark.parametrize(("batch", "flags"), [("3", []), ("n", ["--batch", 3])])
def test_padding_is_never_counted(infer, model, batch, flags):
    # The last sample, which fills the short batch, is a quarter of the values but would be half of them.
    save_samples([[1, 1], [1, 1], [1, 1], [8, 8]])
    graph = f"(float[{batch}, 2] x) => (float[{batch}, 2] y) {{ y = MatMul(x, weights) }}"
    table = calibrated(infer, model(graph, weights=np.eye(2, dtype=np.float32)), "--percentile", 70, *flags)
    assert table["samples"] == 4
    assert table["tensors"]["x"]["range"] == pytest.approx([1, 1], 0.02)
    assert table["tensors"]["x"]["channels"][0] == pytest.approx([1, 8, 2.75])


def test_a_model_that_runs_in_stages(infer, model):
    save_samples([[1, 2, 1, 1], [0, 0, 0, 0], [-3, 1, 5, 1]])
    graph = """(float[4] x) => (float[1, k] y) {
        doubled = Add(x, x) places = NonZero(doubled) y = Gather(doubled, places) }"""
    tensors = calibrated(infer, model(graph), "--method", "minmax")["tensors"]
    assert tensors == {"x": {"range": [-3, 5]}, "doubled": {"range": [-6, 10]}, "y": {"range": [-6, 10]}}


def test_the_costliest_layer_comes_first(infer, model):
    # One huge feature, which the second layer ignores, leaves few steps for the others.
    random = np.random.default_rng(3)
    save_samples(random.standard_normal((6, 8)))
    path = model(
        """(float[n, 8] x) => (float[n, 8] y) {
            wide = MatMul(x, up) narrow = MatMul(wide, down) y = MatMul(narrow, up) }""",
        up=np.diag(np.float32([50, 1, 1, 1, 1, 1, 1, 1])),
        down=np.diag(np.float32([0, 1, 1, 1, 1, 1, 1, 1])),
    )
    arguments = ["calibrate", path, "samples", "-o", "table.json", "--rank-samples", 6]
    layers = infer.json(*arguments)["layers"]
    assert (len(layers), layers[0]["nodes"]) == (3, ["node_narrow"])
    assert layers[0]["share"] > 95

    def measured(*flags):
        for precision, file in [([], "exact.npy"), ([*INT8, *flags], "rounded.npy")]:
            infer(path, "samples", *precision, "-o", file)
        return signal_to_noise_db(np.load("rounded.npy"), np.load("exact.npy"))

    assert measured() == pytest.approx(layers[0]["snr_db"], abs=1)
    advice = shlex.split(re.findall("--keep-float .*", infer(*arguments).stdout)[0])
    assert measured(*advice) > layers[0]["snr_db"] + 15


def test_a_table_is_written_whole_or_not_at_all(infer, negate):
    save_samples([[1, 2, 3]])
    Path("samples/bad.npy").write_text("not an array")
    report = infer.json("calibrate", negate, "samples", "-o", "table.json", status=2)
    assert (report["samples"], report["failed"]) == (1, 1)
    before = Path("table.json").read_text()
    Path("samples/0.npy").unlink()
    assert "no table" in infer.error("calibrate", negate, "samples", "-o", "table.json")
    assert Path("table.json").read_text() == before
    assert "cannot write" in infer.error("calibrate", negate, "samples", "-o", "no/such/folder.json")
    assert "not written to" in infer.error("calibrate", negate, "samples", "-o", negate)
    assert sorted(path.name for path in Path().iterdir()) == ["model.onnx", "samples", "table.json"]


TENSORRT_STEP = struct.pack(">f", 0.1).hex()


@pytest.mark.parametrize(
    "text",
    [
        VERSION_1.read_text(),
        f"TRT-8401-EntropyCalibration2\nmy input: 0: {TENSORRT_STEP}\nmask: 7f800000\ny: 0\n",
        "my input: 0 12.7\ny 1e3",
    ],
    ids=["version 1", "TensorRT", "ONNX Runtime"],
)
def test_formats(infer, identity, text):
    for saved in [text, "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n"]:
        Path("table.json").write_bytes(saved.encode())
        assert infer.values(identity, "x.npy", *INT8)[0] == pytest.approx([0.3, -1, 12.7, -12.8], 1e-5)


@pytest.mark.parametrize("values", [[-8, -3, 0.5, 1], [-8, -5, -2, -0.25]], ids=["lopsided", "negative"])
def test_onnx_runtimes_own_tables(infer, identity, values):
    def ends(*numbers):
        return tuple(np.array([number], np.float32) for number in numbers)

    np.save("x.npy", np.array([values], np.float32))
    ranges = {"my input: 0": ends(-8, values[-1]), "NaN mask": ends(-np.inf, 0), "y": ends(-9, -1)}
    write_calibration_table(TensorsData(CalibrationMethod.MinMax, ranges))
    Path("old.json").write_text(json.dumps({"my input: 0": [-8, values[-1]]}))
    for table in ["calibration.json", "old.json"]:
        assert infer.values(identity, "x.npy", *INT8[:-1], table)[0] == pytest.approx(values, abs=0.04)
    result = infer(identity, "x.npy", *INT8[:-1], "calibration.cache", status=0 if values[-1] > 0 else 2)
    assert re.search("warning: .*calibration.json", result.stderr)


def test_writes_tensorrts_format(infer, identity):
    infer("calibrate", identity, "x.npy", "--method", "minmax", "--format", "tensorrt", "--no-ranking")
    step = struct.pack(">f", 20 / 127).hex()
    assert Path("model.calib.cache").read_text() == f"TRT-8401-MinMaxCalibration\nmy input: 0: {step}\ny: {step}\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "empty"),
        ("x 1".encode("utf-16"), "UTF-8"),
        (b"y 1\nx", "line 2"),
        (b"TRT-8401-EntropyCalibration2\nx: 3c01zz", "line 2"),
        (b"other 1", 'no range for "my input: 0"'),
        (b'{"x": 1}', "neither infer's table"),
        (b"my input: 0 -0.5", 'no range for "my input: 0"'),
        (b'{"version": 1, "tensors": {', "damaged"),
        (b'{"version": 2, "tensors": {}}', "version 2"),
        (b'{"version": 1, "tensors": {"x": {"range": [1, 0]}}}', '"x"'),
        (b'{"version": 1, "tensors": {"x": {"range": [0, 1e99]}}}', '"x"'),
    ],
)
def test_bad_tables(infer, identity, text, message):
    Path("table.json").write_bytes(text)
    assert message in infer.error(identity, "x.npy", *INT8)


def test_a_table_knows_what_it_was_made_from(infer, model):
    graph = "(float[1, 4] x) => (float[1, 4] y) { y = MatMul(x, weights) }"
    path = model(graph, weights=np.eye(4, dtype=np.float32))
    save_samples([[1, 2, 3, 4]])
    calibrated(infer, path, "--scale", "1/4")
    assert "warning" not in infer(path, "samples", *INT8, "--scale", "0.25").stderr
    assert "made with --scale 0.25, but this run has no preprocessing" in infer(path, "samples", *INT8).stderr
    assert "--precision int8" in infer.error(path, "samples", "--calibration", "table.json")

    retrained = model(graph, "retrained.onnx", weights=2 * np.eye(4, dtype=np.float32))
    assert 'table.json is for another model: "model.onnx"' in infer.error(retrained, "samples", *INT8)
