#!/usr/bin/env python3
"""Trains the demo's small residual network on MNIST's digits and writes it as ONNX.

MNIST is by Yann LeCun, Corinna Cortes and Christopher Burges. The committed digits.onnx learned from its files
t10k-images-idx3-ubyte.gz and t10k-labels-idx1-ubyte.gz, less the last tenth of them, which measures the accuracy.
Needs the packages in models/requirements.txt.
"""

import argparse
import gzip
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

SIDE = 28
EPOCHS = 6
BATCH = 64


def convolution(inputs: int, outputs: int, stride: int = 1) -> list[Any]:
    return [nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False), nn.BatchNorm2d(outputs)]


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(*convolution(channels, channels), nn.ReLU(), *convolution(channels, channels))

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.body(features))


def network() -> nn.Module:
    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(*convolution(inputs, outputs, stride=2), nn.ReLU(), Residual(outputs))

    return nn.Sequential(stage(1, 16), stage(16, 32), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 10))


def read_idx(path: Path, header_bytes: int) -> Tensor:
    return torch.tensor(np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes))


def train(model: nn.Module, images: Tensor, labels: Tensor) -> None:
    batches = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(images, labels), BATCH, shuffle=True)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, max_lr=0.01, total_steps=EPOCHS * len(batches))
    for _ in range(EPOCHS):
        for batch, truth in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch), truth).backward()
            optimizer.step()
            schedule.step()
    model.eval()


def export(model: nn.Module, example: Tensor, path: Path) -> None:
    program = torch.onnx.export(
        model,
        (example,),
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: "batch"},),
        opset_version=18,
        verbose=False,
    )
    exported = program.model_proto
    # The exporter's notes hold stack traces, with the paths of the machine that it ran on.
    for node in exported.graph.node:
        node.ClearField("metadata_props")
    onnx.save(exported, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="one of MNIST's *-images-idx3-ubyte.gz")
    parser.add_argument("labels", type=Path, help="the matching *-labels-idx1-ubyte.gz")
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).with_name("digits.onnx"))
    arguments = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(1)
    images = read_idx(arguments.images, header_bytes=16).reshape(-1, 1, SIDE, SIDE) / 255
    labels = read_idx(arguments.labels, header_bytes=8).long()
    split = len(labels) * 9 // 10

    model = network()
    train(model, images[:split], labels[:split])
    correct = int((model(images[split:]).argmax(1) == labels[split:]).sum())
    print(f"{correct} of {len(labels) - split} held-out digits are classified correctly")
    export(model, images[:2], arguments.output)


if __name__ == "__main__":
    main()
