"""What `import onnxruntime` finds under `python -m infer.onnxruntime`. It replaces itself with infer.onnxruntime."""

import importlib
import importlib.util
import sys
from pathlib import Path


def import_infer() -> str:
    """Imports the package that holds this file, and gives its name. Many a program has an infer.py of its own."""
    file = Path(__file__).parents[2] / "__init__.py"
    found = importlib.util.find_spec("infer")
    if found and found.origin and file.samefile(found.origin):
        return "infer"
    spec = importlib.util.spec_from_file_location("_infer", file)
    assert spec
    assert spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    return spec.name


importlib.import_module(f"{import_infer()}.onnxruntime._takeover").take_over()
