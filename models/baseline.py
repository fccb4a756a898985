"""Times PyTorch on an NVIDIA GPU at its best: channels last, batch norms folded, replayed as a CUDA graph."""

import copy
import operator
import statistics
import time
from collections.abc import Callable

import torch
import torch._inductor.config
from torch import Tensor, fx, nn
from torch.fx.experimental.optimization import fuse as fold_batch_norms
from zoo import Inputs

WARM_UP_SECONDS = 0.1
TIMED_SECONDS = 0.2
FEWEST_RUNS = 5


def with_fused_calls(traced: fx.GraphModule) -> fx.GraphModule:
    """Replaces each ReLU of a convolution, or of a convolution plus a shortcut, by cuDNN's single call for it."""

    def module_of(node: fx.Node) -> nn.Module | None:
        return traced.get_submodule(node.target) if node.op == "call_module" else None

    graph = traced.graph
    for activation in [node for node in graph.nodes if isinstance(module_of(node), nn.ReLU)]:
        operand = activation.args[0]
        node, *shortcut = operand.args if operand.target is operator.add else (operand,)
        conv = module_of(node)
        assert isinstance(conv, nn.Conv2d)
        function = torch.cudnn_convolution_add_relu if shortcut else torch.cudnn_convolution_relu
        with graph.inserting_before(activation):
            weight, bias = graph.get_attr(f"{node.target}.weight"), graph.get_attr(f"{node.target}.bias")
            added = (*shortcut, 1.0) if shortcut else ()
            window = (conv.stride, conv.padding, conv.dilation, conv.groups)
            fused = graph.call_function(function, (node.args[0], weight, *added, bias, *window))
        activation.replace_all_uses_with(fused)
    graph.eliminate_dead_code()
    traced.recompile()
    return traced


def strict_output(model: nn.Module, inputs: Inputs) -> Tensor:
    """The reference: f32 without tensor cores."""
    torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    with torch.no_grad():
        return copy.deepcopy(model).cuda()(*(one.cuda() for one in inputs)).cpu()


class Captured:
    """One inference as a CUDA graph. `mode` is "eager", "cudnn" (fused calls) or "compile" (frozen weights)."""

    def __init__(self, model: nn.Module, inputs: Inputs, precision: str, mode: str) -> None:
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        torch._inductor.config.freezing = True
        dtype = torch.half if precision == "f16" else torch.float
        layout = {4: torch.channels_last, 5: torch.channels_last_3d}.get(inputs[0].dim())

        has_batch_norms = any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
        self.model = (fold_batch_norms(model) if has_batch_norms else copy.deepcopy(model)).to("cuda", dtype)
        self.on_host = inputs
        self.slots = [one.to("cuda", dtype if one.is_floating_point() else None) for one in inputs]
        if layout and precision != "f32":
            self.model = self.model.to(memory_format=layout)
            self.slots = [slot.contiguous(memory_format=layout) for slot in self.slots]
        if mode == "cudnn":
            self.model = with_fused_calls(self.model)
        elif mode == "compile":
            self.model = torch.compile(self.model, dynamic=False)

        self.graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        with torch.no_grad():
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):  # Capture needs a warm-up away from the default stream.
                for _ in range(3):
                    self.model(*self.slots)
            torch.cuda.synchronize()
            with torch.cuda.graph(self.graph, stream=stream):
                self.output: Tensor = self.model(*self.slots)

    def on_device(self) -> None:
        self.graph.replay()
        torch.cuda.synchronize()

    def with_copies(self) -> Tensor:
        for slot, one in zip(self.slots, self.on_host, strict=True):
            slot.copy_(one.cuda())
        self.graph.replay()
        return self.output.float().cpu()


def median_ms(run: Callable[[], object]) -> float:
    """The host's clock around each inference, as `infer bench` takes it."""
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        run()
    times: list[float] = []
    while len(times) < FEWEST_RUNS or sum(times) < TIMED_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000
