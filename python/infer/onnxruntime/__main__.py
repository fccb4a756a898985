"""Runs a program that was written for ONNX Runtime on infer, unchanged."""

import os
import sys
from pathlib import Path
from typing import NoReturn

USAGE = """usage: python -m infer.onnxruntime SCRIPT [ARGUMENT...]
       python -m infer.onnxruntime -m MODULE [ARGUMENT...]

Runs a program in which `import onnxruntime` gives infer.onnxruntime, also in the processes that it starts.
INFER_PRECISION, INFER_DEVICE and INFER_CACHE_DIR choose how."""


def become(arguments: list[str]) -> NoReturn:
    # A new interpreter with another path, so that the program is __main__ just as usual, and its children follow.
    stand_in = str(Path(__file__).parent / "_stand_in")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [stand_in, os.environ.get("PYTHONPATH")]))
    before = sys.orig_argv[1 : -len(arguments)]
    flags = before[:-2] if before[-2:-1] == ["-m"] else []
    # -P is how this module is reached from a folder that has an infer.py. The program still needs its own folder.
    os.execv(sys.executable, [sys.executable, *(flag for flag in flags if flag != "-P"), *arguments])


def main(arguments: list[str]) -> int:
    if arguments in (["-h"], ["--help"]):
        print(USAGE)
        return 0
    if arguments in ([], ["-m"]):
        print(USAGE, file=sys.stderr)
        return 2
    if sys.flags.ignore_environment:
        print("error: infer.onnxruntime works through PYTHONPATH, which -E and -I ignore", file=sys.stderr)
        return 2
    become(arguments)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
