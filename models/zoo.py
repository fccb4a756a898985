"""The benchmark's networks, with seeded weights under which every layer reaches the output.

torchvision's own initial weights zero some layers and let others fade. A broken kernel would pass unseen there, and
tensor cores run faster on zeros.
"""

from pathlib import Path

import torch
import torchvision
import transformers
from torch import nn

IMAGE_SHAPE = (3, 224, 224)
TOKENS = 128
VOCABULARY = 30522


class Encoder(nn.Module):  # type: ignore[misc]
    """BERT-base over token numbers, without a mask."""

    def __init__(self) -> None:
        super().__init__()
        self.bert = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.bert(tokens).last_hidden_state
        return states


def samples(name: str, batch: int) -> torch.Tensor:
    """Seeded inputs that differ from sample to sample."""
    generator = torch.Generator().manual_seed(1)
    if name == "bert_base":
        return torch.randint(VOCABULARY, (batch, TOKENS), generator=generator)
    return torch.randn(batch, *IMAGE_SHAPE, generator=generator)


def network(name: str) -> nn.Module:
    """A torchvision classifier by its name, or "bert_base"."""
    torch.manual_seed(0)
    if name == "bert_base":
        return Encoder().eval()

    model: nn.Module = getattr(torchvision.models, name)()
    for zeroed in (parameter for parameter in model.parameters() if parameter.abs().max() < 1e-5):
        nn.init.normal_(zeroed, std=0.05)
    for path, norm in model.named_modules():
        if not isinstance(norm, nn.BatchNorm2d):
            continue
        # A bottleneck's branch is damped, as training damps it: at full strength it would amplify rounding.
        low, high = (0.1, 0.3) if path.endswith("bn3") else (0.5, 1.0)
        nn.init.uniform_(norm.weight, low, high)
        nn.init.uniform_(norm.bias, 0.0, 1.0)
        norm.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(4, *IMAGE_SHAPE))  # Gives the batch norms their statistics.
    return model.eval()


def export(model: nn.Module, example: torch.Tensor, path: Path) -> None:
    """Writes the model with an open batch."""
    torch.onnx.export(
        model,
        (example,),
        str(path),
        dynamo=False,
        opset_version=17,
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": {0: "batch"}},
    )
