"""Times PyTorch on an NVIDIA GPU at its best: channels last, batch norms folded, replayed as a CUDA graph."""

import copy
import operator
import statistics
import time
from collections.abc import Callable

import torch
import torch._inductor.config
from torch import fx, nn
from torch.fx.experimental.optimization import fuse as fold_batch_norms

WARM_UP_SECONDS = 0.2
RUNS = 100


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


def strict_output(model: nn.Module, samples: torch.Tensor) -> torch.Tensor:
    """The reference: f32 without tensor cores."""
    torch.backends.cudnn.benchmark = torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    with torch.no_grad():
        return copy.deepcopy(model).cuda()(samples.cuda()).cpu()


def captured(model: nn.Module, samples: torch.Tensor, precision: str, mode: str) -> Callable[[], torch.Tensor]:
    """One inference as a CUDA graph. `mode` is "eager", "cudnn" (fused calls) or "compile" (frozen weights)."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    torch._inductor.config.freezing = True
    dtype = torch.half if precision == "f16" else torch.float
    layout = torch.contiguous_format if precision == "f32" else torch.channels_last

    has_batch_norms = any(isinstance(module, nn.BatchNorm2d) for module in model.modules())
    model = (fold_batch_norms(model) if has_batch_norms else copy.deepcopy(model)).to("cuda", dtype)
    samples = samples.cuda()
    if samples.is_floating_point():
        model, samples = model.to(memory_format=layout), samples.to(dtype, memory_format=layout)
    if mode == "cudnn":
        model = with_fused_calls(model)
    elif mode == "compile":
        model = torch.compile(model, dynamic=False)

    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        with torch.cuda.stream(torch.cuda.Stream()):  # Capture needs a warm-up away from the default stream.
            for _ in range(3):
                model(samples)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            output = model(samples)

    def run(_kept_alive: object = (model, samples)) -> torch.Tensor:
        graph.replay()
        torch.cuda.synchronize()
        return output

    return run


def median_ms(run: Callable[[], object]) -> float:
    """The host's clock around each inference, as `infer bench` takes it."""
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        run()
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000
