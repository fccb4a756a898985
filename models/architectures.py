"""Networks with the layer sizes of deployed models that torchvision and transformers do not have."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv_norm_silu(inputs: int, outputs: int, window: int = 1, stride: int | tuple[int, int] = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, window, stride, padding=window // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.SiLU())


def doubled(image: Tensor) -> Tensor:
    return functional.interpolate(image, scale_factor=2.0)


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """From [batch, heads, tokens, features] to [batch, tokens, heads * features]."""
    mixed = functional.scaled_dot_product_attention(queries, keys, values)
    return mixed.transpose(1, 2).flatten(2)


def as_heads(tokens: Tensor, features: int) -> Tensor:
    return tokens.unflatten(2, (-1, features)).transpose(1, 2)


class CrossStage(nn.Module):  # type: ignore[misc]
    """YOLOv8's block: a chain of bottlenecks on half of the channels, with every link in the result."""

    def __init__(self, inputs: int, outputs: int, links: int = 1, has_shortcuts: bool = False) -> None:
        super().__init__()
        half = outputs // 2
        self.has_shortcuts = has_shortcuts
        self.split = conv_norm_silu(inputs, outputs)
        self.chain = nn.ModuleList(
            nn.Sequential(conv_norm_silu(half, half, 3), conv_norm_silu(half, half, 3)) for _ in range(links)
        )
        self.join = conv_norm_silu(outputs + links * half, outputs)

    def forward(self, image: Tensor) -> Tensor:
        halves = self.split(image).chunk(2, dim=1)
        kept, last = [halves[0]], halves[1]
        for link in self.chain:
            kept.append(last)
            last = link(last) + last if self.has_shortcuts else link(last)
        return self.join(torch.cat([*kept, last], dim=1))


class DetectorHead(nn.Module):  # type: ignore[misc]
    """For each cell of one level, 16 bins for each side of a box, and then 80 classes."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            nn.Sequential(conv_norm_silu(inputs, inner, 3), conv_norm_silu(inner, inner, 3), nn.Conv2d(inner, count, 1))
            for inner, count in ((64, 64), (128, 80))
        )

    def forward(self, level: Tensor) -> Tensor:
        return torch.cat([branch(level) for branch in self.branches], dim=1).flatten(2)


class Detector(nn.Module):  # type: ignore[misc]
    """YOLOv8s."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = conv_norm_silu(3, 32, 3, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(conv_norm_silu(width // 2, width, 3, 2), CrossStage(width, width, links, True))
            for width, links in ((64, 1), (128, 2), (256, 2), (512, 1))
        )
        self.before_pools, self.after_pools = conv_norm_silu(512, 256), conv_norm_silu(1024, 512)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.top_down = nn.ModuleList([CrossStage(768, 256), CrossStage(384, 128)])
        self.reductions = nn.ModuleList(conv_norm_silu(width, width, 3, 2) for width in (128, 256))
        self.bottom_up = nn.ModuleList([CrossStage(384, 256), CrossStage(768, 512)])
        self.heads = nn.ModuleList(DetectorHead(width) for width in (128, 256, 512))
        self.bin_weights = nn.Conv2d(16, 1, 1, bias=False)

    def forward(self, image: Tensor) -> Tensor:
        levels = [self.stem(image)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        pyramid = [self.before_pools(levels.pop())]
        while len(pyramid) < 4:
            pyramid.append(self.pool(pyramid[-1]))

        coarse = [self.after_pools(torch.cat(pyramid, dim=1))]
        for block in self.top_down:
            coarse.append(block(torch.cat([doubled(coarse[-1]), levels.pop()], dim=1)))
        fine = [coarse.pop()]
        for reduction, block in zip(self.reductions, self.bottom_up, strict=True):
            fine.append(block(torch.cat([reduction(fine[-1]), coarse.pop()], dim=1)))

        cells = torch.cat([head(level) for head, level in zip(self.heads, fine, strict=True)], dim=2)
        bins = cells[:, :64].reshape(cells.shape[0], 4, 16, -1).transpose(1, 2).softmax(dim=1)
        return torch.cat([self.bin_weights(bins)[:, 0], cells[:, 64:].sigmoid()], dim=1)


class Segmenter(nn.Module):  # type: ignore[misc]
    """A U-Net: with batch norms for images, and with instance norms for volumes."""

    def __init__(self, widths: Sequence[int], of_volumes: bool) -> None:
        super().__init__()
        conv, transposed = (nn.Conv3d, nn.ConvTranspose3d) if of_volumes else (nn.Conv2d, nn.ConvTranspose2d)
        norm = nn.InstanceNorm3d if of_volumes else nn.BatchNorm2d

        def level(inputs: int, outputs: int) -> nn.Sequential:
            layers = [[conv(width, outputs, 3, padding=1), norm(outputs), nn.ReLU()] for width in (inputs, outputs)]
            return nn.Sequential(*layers[0], *layers[1])

        narrowing = list(pairwise(reversed(widths[1:])))
        self.pool = nn.MaxPool3d(2) if of_volumes else nn.MaxPool2d(2)
        self.encoder = nn.ModuleList(level(*pair) for pair in pairwise(widths))
        self.enlargers = nn.ModuleList(transposed(*pair, 2, 2) for pair in narrowing)
        self.decoder = nn.ModuleList(level(*pair) for pair in narrowing)
        self.classes = conv(widths[1], 2, 1)

    def forward(self, image: Tensor) -> Tensor:
        levels: list[Tensor] = []
        for level in self.encoder:
            levels.append(level(self.pool(levels[-1]) if levels else image))
        for enlarger, level in zip(self.enlargers, self.decoder, strict=True):
            enlarged = enlarger(levels.pop())
            levels[-1] = level(torch.cat([levels[-1], enlarged], dim=1))
        return self.classes(levels[0])


class DenseBlock(nn.Module):  # type: ignore[misc]
    """ESRGAN's: each convolution reads all the earlier ones."""

    def __init__(self) -> None:
        super().__init__()
        self.growth = nn.ModuleList(nn.Conv2d(width, 32, 3, padding=1) for width in range(64, 192, 32))
        self.fusion = nn.Conv2d(192, 64, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        seen = [image]
        for conv in self.growth:
            seen.append(functional.leaky_relu(conv(torch.cat(seen, dim=1)), 0.2))
        change = self.fusion(torch.cat(seen, dim=1))
        return image + 0.2 * change


def upscaler() -> nn.Module:
    """ESRGAN with twelve dense blocks."""
    doublings = [[nn.Upsample(scale_factor=2), nn.Conv2d(64, 64, 3, padding=1), nn.LeakyReLU(0.2)] for _ in range(2)]
    body = [*(DenseBlock() for _ in range(12)), *doublings[0], *doublings[1]]
    return nn.Sequential(nn.Conv2d(3, 64, 3, padding=1), *body, nn.Conv2d(64, 3, 3, padding=1))


class DiffusionBlock(nn.Module):  # type: ignore[misc]
    """One of the first level of Stable Diffusion 1.5, without the text."""

    def __init__(self, width: int = 320, head: int = 40) -> None:
        super().__init__()
        self.head = head
        halves = [[nn.GroupNorm(32, width), nn.SiLU(), nn.Conv2d(width, width, 3, padding=1)] for _ in range(2)]
        self.residual = nn.Sequential(*halves[0], *halves[1])
        self.to_heads = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.from_heads = nn.Linear(width, width)
        self.to_inner = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 8 * width))
        self.from_inner = nn.Linear(4 * width, width)

    def forward(self, image: Tensor) -> Tensor:
        pixels = (image + self.residual(image)).flatten(2).transpose(1, 2)
        queries, keys, values = (as_heads(third, self.head) for third in self.to_heads(pixels).chunk(3, dim=2))
        pixels = pixels + self.from_heads(attention(queries, keys, values))
        inner, gates = self.to_inner(pixels).chunk(2, dim=2)
        pixels = pixels + self.from_inner(inner * functional.gelu(gates))
        return pixels.transpose(1, 2).reshape(image.shape)


class TextReader(nn.Module):  # type: ignore[misc]
    """A CRNN: convolutions turn a line of 32 rows into a sequence, for two bidirectional LSTMs."""

    def __init__(self) -> None:
        super().__init__()
        layers = zip(pairwise([1, 64, 128, 256, 512]), [(2, 2), (2, 2), (2, 1), (4, 1)], strict=True)
        self.features = nn.Sequential(*(conv_norm_silu(*widths, 3, stride) for widths, stride in layers))
        self.sequence = nn.LSTM(512, 256, num_layers=2, bidirectional=True)
        self.letters = nn.Linear(512, 96)

    def forward(self, line: Tensor) -> Tensor:
        columns = self.features(line)[:, :, 0].permute(2, 0, 1)
        return self.letters(self.sequence(columns)[0])
