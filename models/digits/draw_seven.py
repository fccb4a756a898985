#!/usr/bin/env python3
"""Draws seven.bin, the demo's input: 28 x 28 raw little-endian floats, with ink as 1 and paper as 0."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw


def main() -> None:
    # Drawn ten times as large and then reduced, which softens the edges as in a scan.
    canvas = Image.new("L", (280, 280))
    stroke = [(72, 82), (140, 80), (204, 74), (164, 152), (122, 240)]
    ImageDraw.Draw(canvas).line(stroke, fill=255, width=26, joint="curve")
    pixels = np.asarray(canvas.reduce(10)) / 255
    pixels.astype("<f4").tofile(Path(__file__).with_name("seven.bin"))


if __name__ == "__main__":
    main()
