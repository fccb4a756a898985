#!/usr/bin/env python3
"""Exports trained image classifiers from timm to ONNX, with an open batch.

Needs the packages in models/requirements.txt. The weights come from huggingface.co.
"""

import argparse
from pathlib import Path

import timm
import torch


def export(name: str, folder: Path) -> Path:
    """Writes the model "resnet50.a1_in1k" to resnet50.onnx in the folder, and so on."""
    model = timm.create_model(name, pretrained=True).eval()
    path = folder / f"{name.partition('.')[0]}.onnx"
    # The exporter would take a batch of one for a fixed extent.
    example = torch.zeros(2, *model.pretrained_cfg["input_size"])
    program = torch.onnx.export(
        model,
        (example,),
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        opset_version=18,
        verbose=False,
    )
    program.save(path, external_data=False)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the models")
    parser.add_argument("names", nargs="*", default=["resnet50.a1_in1k", "resnet18.a1_in1k"], help="timm's names")
    arguments = parser.parse_args()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        print(export(name, arguments.folder))


if __name__ == "__main__":
    main()
