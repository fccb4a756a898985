"""The benchmark's networks, with seeded weights under which every layer reaches the output.

The libraries' own initial weights zero some layers and let others fade. A broken kernel would pass unseen there, and
tensor cores run faster on zeros.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import architectures
import timm
import torch
import torchvision
import transformers
from torch import Tensor, nn

Inputs = tuple[Tensor, ...]
TOKENS = 128
VOCABULARY = 30522


class HiddenStates(nn.Module):  # type: ignore[misc]
    """A model of transformers that gives one tensor."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: Tensor) -> Tensor:
        states: Tensor = self.model(*inputs).last_hidden_state
        return states


def bert(layers: int, width: int) -> nn.Module:
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": 4 * width}
    return HiddenStates(transformers.BertModel(transformers.BertConfig(**sizes), add_pooling_layer=False))


def whisper_base() -> nn.Module:
    sizes = {"d_model": 512, "encoder_layers": 6, "encoder_ffn_dim": 2048, "decoder_layers": 1}
    config = transformers.WhisperConfig(**sizes, encoder_attention_heads=8, decoder_attention_heads=8)
    return HiddenStates(transformers.WhisperModel(config).encoder)


@dataclass(frozen=True)
class Network:
    make: Callable[[], nn.Module]
    sample: tuple[int, ...] | None = (3, 224, 224)  # None for padded tokens and their mask.


NETWORKS = {
    name: Network(getattr(torchvision.models, name))
    for name in ("resnet50", "resnet18", "mobilenet_v2", "vit_b_16", "efficientnet_b0", "convnext_tiny", "densenet121")
} | {
    "swin_t": Network(lambda: timm.create_model("swin_tiny_patch4_window7_224")),
    "yolov8s": Network(architectures.Detector, (3, 640, 640)),
    "unet": Network(lambda: architectures.Segmenter([3, 32, 64, 128, 256], False), (3, 512, 512)),
    "unet3d": Network(lambda: architectures.Segmenter([1, 32, 64, 128], True), (1, 64, 64, 64)),
    "esrgan": Network(architectures.upscaler, (3, 128, 128)),
    "diffusion": Network(lambda: nn.Sequential(*(architectures.DiffusionBlock() for _ in range(3))), (320, 64, 64)),
    "crnn": Network(architectures.TextReader, (1, 32, 256)),
    "whisper_base": Network(whisper_base, (80, 3000)),
    "minilm": Network(lambda: bert(6, 384), None),
    "bert_base": Network(lambda: bert(12, 768), None),
}


def samples(name: str, batch: int, seed: int = 1) -> Inputs:
    """Seeded inputs that differ from sample to sample."""
    generator = torch.Generator().manual_seed(seed)
    if shape := NETWORKS[name].sample:
        return (torch.randn(batch, *shape, generator=generator),)
    lengths = torch.randint(TOKENS // 2, TOKENS + 1, (batch, 1), generator=generator)
    return torch.randint(VOCABULARY, (batch, TOKENS), generator=generator), (torch.arange(TOKENS) < lengths).long()


def network(name: str) -> nn.Module:
    torch.manual_seed(0)
    model = NETWORKS[name].make().eval()
    for zeroed in (parameter for parameter in model.parameters() if parameter.abs().max() < 2e-5):
        nn.init.normal_(zeroed, std=0.05)
    norms = {path: module for path, module in model.named_modules() if isinstance(module, nn.BatchNorm2d)}
    for path, norm in norms.items():
        # A bottleneck's branch is damped, as training damps it: at full strength it would amplify rounding.
        low, high = (0.1, 0.3) if path.endswith("bn3") else (0.5, 1.0)
        nn.init.uniform_(norm.weight, low, high)
        nn.init.uniform_(norm.bias, 0.0, 1.0)
        norm.train().momentum = None
    if norms:
        with torch.no_grad():
            model(*samples(name, 4, seed=2))  # Gives the batch norms their statistics.
    return model.eval()


def export(model: nn.Module, inputs: Inputs, path: Path, open_axes: dict[int, str] | None = None) -> None:
    names = [f"input{number}" for number in range(len(inputs))]
    axes = dict.fromkeys(names, open_axes) if open_axes else None
    torch.onnx.export(model, inputs, path, dynamo=False, opset_version=17, input_names=names, dynamic_axes=axes)
