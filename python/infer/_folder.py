"""The settings in a language model's folder."""

import json
from pathlib import Path
from typing import Any

from ._errors import ModelError


def read_json(file: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not file.is_file():
        return {}
    try:
        settings = json.loads(file.read_bytes())
    except ValueError as error:
        raise ModelError(f"{file} is not valid JSON: {error}") from None
    if not isinstance(settings, dict):
        raise ModelError(f"{file} does not hold a JSON object")
    return settings


def settings_folder(path: Path) -> Path:
    """From the folder, or from a decoder's file in it or in its onnx/."""
    folder = path if path.is_dir() else path.parent
    return folder.parent if folder.name == "onnx" and not any(folder.glob("*config.json")) else folder


def advised_sampling(folder: Path) -> dict[str, Any]:
    """The temperature, top_k and top_p that the model's makers advise. Empty where they advise greedy choice."""
    search = read_json(folder / "generation_config.json") or read_json(folder / "genai_config.json").get("search", {})
    if not search.get("do_sample"):
        return {}
    given = {name: search[name] for name in ("temperature", "top_k", "top_p") if search.get(name) is not None}
    return {"temperature": 1.0} | given
