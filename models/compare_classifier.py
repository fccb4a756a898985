#!/usr/bin/env python3
"""Compares infer with ONNX Runtime on an ImageNet classifier and a folder of photos.

Both get the same arrays, so only the engines differ. A photo's error is the largest difference between the outputs,
relative to the largest of ONNX Runtime's. Exits with 1 if an error is above the precision's tolerance.
Needs numpy, onnxruntime and pillow.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from PIL import Image, ImageOps

Array = NDArray[np.float32]

TOLERANCES = {"f32": 2e-4, "f16": 8e-3}
SIZE = (224, 224)
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def photos_in(folder: Path, count: int | None) -> list[Path]:
    """At most `count` of them, evenly spread."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in {".jpg", ".jpeg", ".png"})
    count = min(count or len(paths), len(paths))
    return [paths[place * len(paths) // count] for place in range(count)]


def preprocess(photo: Path) -> Array:
    with Image.open(photo) as image:
        pixels = np.asarray(ImageOps.fit(image.convert("RGB"), SIZE)) / 255
    return np.ascontiguousarray(((pixels - MEAN) / STD).transpose(2, 0, 1)[np.newaxis], np.float32)


def run_reference(model: Path, samples: list[Array]) -> Array:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    name = session.get_inputs()[0].name
    return np.stack([session.run(None, {name: sample})[0].ravel() for sample in samples])


def run_infer(command: list[str | Path], samples: list[Array]) -> Array:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs")
        result = Path(scratch, "outputs.npy")
        inputs.mkdir()
        for place, sample in enumerate(samples):
            np.save(inputs / f"{place:06}.npy", sample)
        subprocess.run([*command, inputs, "-o", result], check=True, stdout=subprocess.DEVNULL)
        return np.asarray(np.load(result), np.float32).reshape(len(samples), -1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --device, go to infer.")
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, help="use only this many photos")
    parser.add_argument("--precision", choices=TOLERANCES, default="f32")
    parser.add_argument("--infer", type=Path, default=Path(__file__).parents[1] / "build" / "infer")
    arguments, infer_options = parser.parse_known_args()

    photos = photos_in(arguments.photos, arguments.count)
    if not photos:
        parser.error(f"{arguments.photos} holds no JPEG or PNG photos")
    samples = [preprocess(photo) for photo in photos]
    expected = run_reference(arguments.model, samples)
    actual = run_infer([arguments.infer, arguments.model, "--precision", arguments.precision, *infer_options], samples)

    errors = np.abs(actual - expected).max(axis=1) / np.abs(expected).max(axis=1)
    agreeing = np.count_nonzero(actual.argmax(axis=1) == expected.argmax(axis=1))
    tolerance = TOLERANCES[arguments.precision]
    print(f"same top class: {agreeing} of {len(photos)} photos")
    print(f"median error:   {np.median(errors):.1e}")
    print(f"largest error:  {errors.max():.1e} on {photos[errors.argmax()].name}; the tolerance is {tolerance:.0e}")
    return 0 if errors.max() <= tolerance else 1


if __name__ == "__main__":
    sys.exit(main())
