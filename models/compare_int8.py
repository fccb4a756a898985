#!/usr/bin/env python3
"""Compares infer's int8 with ONNX Runtime's quantize_static, on a float model and two folders of photos.

Both calibrate and run on the same arrays, and both are measured against ONNX Runtime's f32. A model's
signal-to-noise ratio is the mean of its outputs', in dB. Where the photos are named by their classes' numbers, as in
207.jpg, top-1 is given too. Exits with 1 if infer is more than 0.5 dB behind, or loses more than a point of top-1.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
from compare_classifier import MEAN, STD, Array, photos_in
from onnxruntime import quantization
from PIL import Image

# Each output's name, and its values with a row a sample.
Outputs = dict[str, Array]

MOST_DB_BEHIND = 0.5
MOST_POINTS_LOST = 1.0
PER_CHANNEL_OPSET = 13


@dataclass
class Preprocessing:
    size: tuple[int, int]
    mean: tuple[float, ...]
    std: tuple[float, ...]
    mode: str = "RGB"

    def __call__(self, photo: Path) -> Array:
        with Image.open(photo) as image:
            pixels = np.asarray(image.convert("RGB").resize(self.size, Image.Resampling.BILINEAR))
        pixels = pixels[..., ::-1] if self.mode == "BGR" else pixels
        return np.ascontiguousarray(((pixels - np.array(self.mean)) / self.std).transpose(2, 0, 1)[None], np.float32)


PREPROCESSING = {
    "imagenet": Preprocessing((224, 224), tuple(255 * x for x in MEAN), tuple(255 * x for x in STD)),
    "ultraface": Preprocessing((320, 240), (127,), (128,)),
    "yunet": Preprocessing((224, 224), (0,), (1,), "BGR"),
}


def save_samples(photos: list[Path], prepare: Preprocessing, folder: Path) -> Path:
    folder.mkdir()
    for place, photo in enumerate(photos):
        np.save(folder / f"{place:06}.npy", prepare(photo))
    return folder


def feeds(model: Path, samples: Path) -> Iterator[Outputs]:
    name = onnx.load(model).graph.input[0].name
    return ({name: np.load(file)} for file in sorted(samples.iterdir()))


def run_onnxruntime(model: Path, samples: Path) -> Outputs:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Without this, sums of u8 times i8 saturate at 16 bits on processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    rows = [session.run(None, feed) for feed in feeds(model, samples)]
    return {port.name: np.stack([row[at].ravel() for row in rows]) for at, port in enumerate(session.get_outputs())}


def quantize_static(model: Path, samples: Path, form: str, folder: Path) -> Path:
    """Per channel, after the preparation that ONNX Runtime asks for, and otherwise as it recommends."""
    proto = onnx.load(model)
    weights = {tensor.name for tensor in proto.graph.initializer}
    inputs = [port for port in proto.graph.input if port.name not in weights]
    del proto.graph.input[:]
    proto.graph.input.extend(inputs)
    if next(entry.version for entry in proto.opset_import if not entry.domain) < PER_CHANNEL_OPSET:
        proto.ir_version = max(proto.ir_version, 7)
        proto = onnx.version_converter.convert_version(proto, PER_CHANNEL_OPSET)
    prepared, result = folder / "prepared.onnx", folder / f"{form}.onnx"
    onnx.save(proto, prepared)
    quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)
    batches = feeds(prepared, samples)
    quantization.quantize_static(
        prepared,
        result,
        SimpleNamespace(get_next=lambda: next(batches, None)),
        quantization.QuantFormat[form],
        per_channel=True,
        activation_type=quantization.QuantType.QInt8 if form == "QDQ" else quantization.QuantType.QUInt8,
    )
    return result


def run_infer(command: list[str | Path], samples: Path, names: list[str]) -> Outputs:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*command, samples, "-o", f"{scratch}/"], check=True, stdout=subprocess.DEVNULL)
        results = sorted(Path(scratch).iterdir())
        return {name: np.stack([np.load(result / f"{name}.npy").ravel() for result in results]) for name in names}


def signal_to_noise_db(actual: Outputs, exact: Outputs) -> float:
    ratios = [np.linalg.norm(exact[name]) / np.linalg.norm(actual[name] - exact[name]) for name in exact]
    return float(np.mean(20 * np.log10(ratios)))


def top_classes(outputs: Outputs) -> list[int]:
    return [int(row.argmax()) for row in next(iter(outputs.values()))]


def percent_equal(first: list[int], second: list[int]) -> float:
    return 100 * float(np.mean(np.equal(first, second)))


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --device, go to infer.")
    parser.add_argument("model", type=Path)
    parser.add_argument("calibration", type=Path, help="a folder of photos")
    parser.add_argument("evaluation", type=Path, help="another")
    parser.add_argument("--count", type=int, help="evaluate only this many photos")
    parser.add_argument("--preprocessing", choices=PREPROCESSING, default="imagenet")
    parser.add_argument("--methods", nargs="*", default=["mse"], help="infer's; the first decides the exit status")
    parser.add_argument("--save", type=Path, help="a folder for the tables, and ONNX Runtime's model in both formats")
    parser.add_argument("--infer", type=Path, default=Path(__file__).parents[1] / "build" / "infer")
    return parser.parse_known_args()


def compare(arguments: argparse.Namespace, infer_options: list[str], scratch: Path) -> bool:
    model, kept, prepare = arguments.model, arguments.save or scratch, PREPROCESSING[arguments.preprocessing]
    kept.mkdir(parents=True, exist_ok=True)
    photos = photos_in(arguments.evaluation, arguments.count)
    calibration = save_samples(photos_in(arguments.calibration, None), prepare, scratch / "calibration")
    evaluation = save_samples(photos, prepare, scratch / "evaluation")
    infer = arguments.infer.resolve()
    has_classes = arguments.preprocessing == "imagenet" and all(photo.stem.isdigit() for photo in photos)
    exact = run_onnxruntime(model, evaluation)

    def report(label: str, outputs: Outputs) -> tuple[float, float]:
        line, top1 = f"{label:20}", 0.0
        ratio = np.inf if outputs is exact else signal_to_noise_db(outputs, exact)
        if has_classes:
            top1 = percent_equal(top_classes(outputs), [int(photo.stem) for photo in photos])
            line += f"top-1 {top1:5.1f}%, as in f32 {percent_equal(top_classes(outputs), top_classes(exact)):5.1f}%, "
        print(f"{line}{ratio:5.1f} dB", flush=True)
        return ratio, top1

    _, exact_top1 = report("f32", exact)
    theirs, _ = report("quantize_static", run_onnxruntime(quantize_static(model, calibration, "QDQ", kept), evaluation))
    if arguments.save:
        quantize_static(model, calibration, "QOperator", kept)
    ours = []
    for method in arguments.methods:
        table = kept / f"{method}.json"
        calibrate = [infer, "calibrate", model, calibration, "--method", method, "--no-ranking", "-o", table]
        subprocess.run([*calibrate, *infer_options], check=True, stdout=subprocess.DEVNULL)
        run = [infer, model, "--precision", "int8", "--calibration", table, *infer_options]
        ours.append(report(f"infer, {method}", run_infer(run, evaluation, list(exact))))
    return all(ratio >= theirs - MOST_DB_BEHIND and top1 >= exact_top1 - MOST_POINTS_LOST for ratio, top1 in ours[:1])


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if compare(*parse_arguments(), Path(scratch)) else 1


if __name__ == "__main__":
    sys.exit(main())
