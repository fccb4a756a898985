#!/usr/bin/env python3
"""Writes models of many architectures, with ONNX Runtime's outputs, as folders for `infer test`.

Needs the packages in models/requirements.txt. Trained weights come from huggingface.co; torchvision's models get seeded
ones.
"""

import argparse
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
import transformers
from numpy.typing import NDArray

# The inputs of each run, in the model's order.
Runs = Sequence[Sequence[NDArray[Any]]]
# A module, what to call it with, and the example to trace.
Traceable = tuple[Any, Callable[..., Any], list[Any]]


def with_seeded_statistics(model: Any, image: Any) -> Any:
    """Gives batch norms the statistics of one batch, without which an untrained network's signal dies out."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    with torch.no_grad():
        model(torch.cat([image, torch.rand(3, *image.shape[1:])]))
    return model.eval()


def vit() -> Traceable:
    model = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return model, lambda image: model(image).logits, [torch.randn(1, 3, 224, 224)]


def distilgpt2() -> Traceable:
    """One step of decoding, with seven tokens in the cache."""
    model = transformers.GPT2LMHeadModel.from_pretrained("distilbert/distilgpt2")

    def step(token: Any, *past: Any) -> tuple[Any, ...]:
        cache = transformers.DynamicCache(list(zip(past[::2], past[1::2], strict=True)))
        logits = model(token, past_key_values=cache).logits
        return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))

    return model, step, [torch.tensor([[464]]), *torch.randn(12, 1, 12, 7, 64).unbind()]


def whisper() -> Traceable:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return model, lambda spectrum: model(spectrum).last_hidden_state, [torch.randn(1, 80, 3000)]


def detr() -> Traceable:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return model, lambda image: model(image)[:2], [torch.randn(1, 3, 256, 320)]


def scene(device: str = "cpu") -> tuple[Any, dict[str, Any]]:
    """Noise with four rectangles, whose classes are their colours."""
    image, labels = torch.rand(3, 320, 320, device=device) / 2, torch.randint(1, 4, (4,))
    corners = torch.randint(0, 200, (4, 2))
    boxes = torch.cat([corners, corners + torch.randint(40, 120, (4, 2))], dim=1)
    for label, (left, top, right, bottom) in zip(labels.tolist(), boxes.tolist(), strict=True):
        image[label - 1, top:bottom, left:right] += 0.5
    return image, {"boxes": boxes.float().to(device), "labels": labels.to(device)}


def ssdlite() -> Traceable:
    """Trained briefly, since an untrained network's scores lie so close that rounding decides their order."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=4, score_thresh=0.05
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(300):
        images, targets = zip(*(scene(device) for _ in range(8)), strict=True)
        optimizer.zero_grad()
        torch.stack([*model(list(images), list(targets)).values()]).sum().backward()
        optimizer.step()
    return model.cpu().eval(), lambda images: tuple(model(images)[0].values()), [scene()[0][None]]


def lraspp() -> Traceable:
    image = torch.rand(1, 3, 200, 264)
    model = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None).eval()
    with_seeded_statistics(model, image)
    return model, lambda images: model(images)["out"], [image]


def locally_connected() -> Traceable:
    """A convolution whose every place has weights of its own."""
    weights = torch.nn.ParameterList([torch.randn(16, 8 * 3 * 3, 10 * 10)])

    def layer(image: Any) -> Any:
        return torch.einsum("bkp,okp->bop", torch.nn.functional.unfold(image, 3), weights[0]).relu()

    return weights, layer, [torch.randn(2, 8, 12, 12)]


def minilm() -> tuple[str, Runs]:
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    tokens = [np.random.default_rng(0).integers(1000, 20000, (2, length)) for length in (5, 33, 128)]
    # The second sentence of each pair is two tokens shorter.
    masks = [(np.arange(ids.shape[1]) < [[ids.shape[1]], [ids.shape[1] - 2]]).astype(np.int64) for ids in tokens]
    return path, [(ids, mask, np.zeros_like(ids)) for ids, mask in zip(tokens, masks, strict=True)]


def piper() -> tuple[str, Runs]:
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    phonemes = np.random.default_rng(0).integers(1, 60, (1, 21))
    without_noise = np.array([0, 1, 0], np.float32)
    return huggingface_hub.hf_hub_download("rhasspy/piper-voices", voice), [(phonemes, np.array([21]), without_noise)]


TRACED = {make.__name__: make for make in (vit, distilgpt2, whisper, detr, ssdlite, lraspp, locally_connected)}
PUBLISHED = {make.__name__: make for make in (minilm, piper)}


def export(name: str, exporter: str, path: Path) -> Runs:
    torch.manual_seed(0)
    model, call, example = TRACED[name]()
    wrapper = torch.nn.Module()
    wrapper.model = model
    wrapper.forward = call
    opset = 18 if exporter == "dynamo" else 17
    torch.onnx.export(
        wrapper.eval(), tuple(example), path, dynamo=exporter == "dynamo", opset_version=opset, verbose=False
    )
    return [[tensor.numpy() for tensor in example]]


def write_data_sets(folder: Path, runs: Runs) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    for number, inputs in enumerate(runs):
        outputs = session.run(
            None, {port.name: array for port, array in zip(session.get_inputs(), inputs, strict=True)}
        )
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(exist_ok=True)
        for kind, arrays in (("input", inputs), ("output", outputs)):
            for place, array in enumerate(arrays):
                onnx.save_tensor(onnx.numpy_helper.from_array(array), data_set / f"{kind}_{place}.pb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write the cases")
    parser.add_argument("names", nargs="*", default=[*TRACED, *PUBLISHED], help="default: %(default)s")
    parser.add_argument("--exporter", choices=["torchscript", "dynamo"], default="torchscript", help="PyTorch has two")
    arguments = parser.parse_args()

    for name in arguments.names:
        if (name, arguments.exporter) == ("ssdlite", "dynamo"):
            print("skipping ssdlite: torch.export fails on its shapes that depend on data", file=sys.stderr)
            continue
        folder = arguments.folder / (name if name in PUBLISHED else f"{name}_{arguments.exporter}")
        folder.mkdir(parents=True, exist_ok=True)
        if name in PUBLISHED:
            source, runs = PUBLISHED[name]()
            shutil.copyfile(source, folder / "model.onnx")
        else:
            runs = export(name, arguments.exporter, folder / "model.onnx")
        write_data_sets(folder, runs)
        print(folder)


if __name__ == "__main__":
    main()
