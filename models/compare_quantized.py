#!/usr/bin/env python3
"""Compares infer with ONNX Runtime on an ImageNet classifier that is quantized already, and a folder of photos.

Exits with 1 unless both put the same class first on 95% of the photos.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from compare_classifier import photos_in
from compare_int8 import (
    PREPROCESSING,
    percent_equal,
    run_infer,
    run_onnxruntime,
    save_samples,
    signal_to_noise_db,
    top_classes,
)

LEAST_AGREEMENT = 95


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options, such as --device, go to infer.")
    parser.add_argument("model", type=Path)
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, help="use only this many photos")
    parser.add_argument("--infer", type=Path, default=Path(__file__).parents[1] / "build" / "infer")
    arguments, infer_options = parser.parse_known_args()

    photos = photos_in(arguments.photos, arguments.count)
    with tempfile.TemporaryDirectory() as scratch:
        samples = save_samples(photos, PREPROCESSING["imagenet"], Path(scratch, "samples"))
        expected = run_onnxruntime(arguments.model, samples)
        actual = run_infer([arguments.infer.resolve(), arguments.model, *infer_options], samples, list(expected))
    agreement = percent_equal(top_classes(actual), top_classes(expected))
    print(f"same top class: {agreement:.1f}% of {len(photos)} photos, {signal_to_noise_db(actual, expected):.1f} dB")
    return 0 if agreement >= LEAST_AGREEMENT else 1


if __name__ == "__main__":
    sys.exit(main())
