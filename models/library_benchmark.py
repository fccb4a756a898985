#!/usr/bin/env python3
"""Times the Python package from array to array, and prints a line of JSON for each model.

    library_benchmark.py copies MODEL... --command build/infer
    library_benchmark.py stream silero_vad.onnx --carry state=stateN --input input=1x576 --value sr=16000
    library_benchmark.py shapes minilm.onnx --range batch=1:32 --range length=8:256
    library_benchmark.py start MODEL...

A model's inputs are the files in*.npy beside it, in order, or else seeded. Each `error` is the first output's largest
difference from ONNX Runtime's, as a share of its peak.
"""

import argparse
import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

import infer

Arrays = dict[str, Any]
Figures = dict[str, Any]

# What a run may cost beyond its device time.
OVERHEAD_MS, ORDINARY_GB_PER_S, PINNED_GB_PER_S = 0.06, 20, 45


def time_ms(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return (time.perf_counter() - start) * 1e3


def median_ms(job: Callable[..., object], *arguments: object, seconds: float = 0.4) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 10 or time.perf_counter() < end:
        times.append(time_ms(job, *arguments))
    return statistics.median(times[len(times) // 4 :])


def seeded(port: infer.Port, shape: list[int]) -> Any:
    """Integers are ones, which suits both ids and masks."""
    is_real = port.dtype.kind == "f"
    return (np.random.default_rng(0).standard_normal(shape) if is_real else np.ones(shape)).astype(port.dtype)


def inputs_at(engine: infer.Engine, extents: dict[str, int]) -> Arrays:
    return {
        port.name: seeded(
            port, [size if isinstance(size, int) else extents.get(size or "", 1) for size in port.shape or ()]
        )
        for port in engine.inputs
    }


def inputs_beside(model: Path, engine: infer.Engine) -> Arrays:
    files = sorted(model.parent.glob("in*.npy"))
    if not files:
        return inputs_at(engine, {})
    return {port.name: np.load(file) for port, file in zip(engine.inputs, files, strict=True)}


def pinned(engine: infer.Engine, inputs: Arrays) -> Arrays:
    buffers = {name: engine.empty(array.shape, array.dtype) for name, array in inputs.items()}
    for name, array in inputs.items():
        buffers[name][...] = array
    return buffers


def reference(model: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime.InferenceSession(model)


def error_of(ours: Any, theirs: Any) -> float:
    return float(np.abs(np.subtract(ours, theirs, dtype=np.float64)).max() / np.abs(theirs).max())


def first(outputs: Arrays) -> Any:
    return next(iter(outputs.values()))


def size_of(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def copies(model: Path, options: argparse.Namespace) -> Figures:
    """A run from ordinary and from pinned memory beside its limit, and the share of the best rate that `map` keeps."""
    bench = [options.command, "bench", model, *sorted(model.parent.glob("in*.npy")), "--duration", "0.6", "--json"]
    timed = json.loads(subprocess.check_output([*bench, "--precision", options.precision], stderr=subprocess.DEVNULL))
    device_ms = timed["latency_ms"]["median"]

    engine = infer.Engine(model, precision=options.precision)
    inputs = inputs_beside(model, engine)
    outputs, buffers = engine.run(inputs), [pinned(engine, inputs) for _ in range(3)]
    for other in engine.run(buffers[0]), *engine.map(buffers):
        assert all(np.array_equal(other[name], outputs[name], equal_nan=True) for name in outputs), "results differ"

    def map_all(count: int) -> None:
        for _ in engine.map(itertools.islice(itertools.cycle(buffers), count)):
            pass

    moved_mb = (size_of(inputs) + size_of(outputs)) / 1e6
    pinned_ms = median_ms(engine.run, buffers[0])
    count = max(30, int(300 / pinned_ms))
    map_ms = min(time_ms(map_all, count) for _ in range(3)) / count
    link_ms = max(size_of(inputs), size_of(outputs)) / 1e6 / options.link_gb_per_s  # It carries both ways at once.
    return {
        "device": engine.device.name,
        "device_ms": device_ms,
        "moved_mb": moved_mb,
        "run_ms": median_ms(engine.run, inputs),
        "bench_end_to_end_ms": timed["end_to_end_ms"]["median"],
        "run_limit_ms": device_ms + OVERHEAD_MS + moved_mb / ORDINARY_GB_PER_S,
        "pinned_ms": pinned_ms,
        "pinned_limit_ms": device_ms + OVERHEAD_MS + moved_mb / PINNED_GB_PER_S,
        "map_ms": map_ms,
        "map_share": max(device_ms, link_ms) / map_ms,
        "error": error_of(first(outputs), reference(model).run(None, inputs)[0]),
    }


def stream(model: Path, options: argparse.Namespace) -> Figures:
    """A step whose state stays on the device."""
    engine, carried = infer.Engine(model, precision=options.precision), dict(options.carry)
    ports = {port.name: port for port in engine.inputs}
    inputs = inputs_at(engine, {})
    inputs |= {name: seeded(ports[name], [int(size) for size in shape.split("x")]) for name, shape in options.input}
    inputs |= {name: np.array(json.loads(value), ports[name].dtype) for name, value in options.value}
    state = {name: np.zeros_like(inputs.pop(name)) for name in carried}

    steps, session = engine.stream(carried), reference(model)
    ours, theirs = [], []
    for _ in range(20):
        outputs = dict(zip((port.name for port in engine.outputs), session.run(None, inputs | state), strict=True))
        state = {name: outputs.pop(output) for name, output in carried.items()}
        theirs.append(first(outputs))
        ours.append(first(steps.run(inputs)))
    return {"device": engine.device.name, "step_ms": median_ms(steps.run, inputs), "error": error_of(ours, theirs)}


def fixed_at(model: Path, extents: dict[str, int]) -> bytes:
    proto = onnx.load(model)
    for dimension in (each for port in proto.graph.input for each in port.type.tensor_type.shape.dim):
        if not dimension.HasField("dim_value"):
            dimension.dim_value = extents.get(dimension.dim_param, 1)
    return bytes(proto.SerializeToString())


def random_extents(ranges: list[tuple[str, str]]) -> Iterator[dict[str, int]]:
    """Each combination once, in a seeded order."""
    bounds = {name: [int(number) for number in text.split(":")] for name, text in ranges}
    choices = list(itertools.product(*(range(low, high + 1, *step) for low, high, *step in bounds.values())))
    for index in np.random.default_rng(0).permutation(len(choices)):
        yield dict(zip(bounds, choices[index], strict=True))


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def shapes(model: Path, options: argparse.Namespace) -> Figures:
    """What open dimensions cost: ahead of time, on a shape's first run, and on its later ones beside a fixed model."""
    build = [options.command, "build", model, "--precision", options.precision]
    build_s = time_ms(subprocess.check_output, build) / 1e3
    engine = infer.Engine(model, precision=options.precision)
    engine.build()
    cases = list(itertools.islice(random_extents(options.range), options.count))
    extra_ms, memory_mb = [], []
    for extents in cases:
        inputs = inputs_at(engine, extents)
        unseen_ms, *repeated_ms = (time_ms(engine.run, inputs) for _ in range(3))
        extra_ms.append(unseen_ms - min(repeated_ms))
        memory_mb.append(resident_mb())

    repeated, session = [], reference(model)
    for extents in cases[-options.fixed :]:
        fixed, inputs = infer.Engine(fixed_at(model, extents), precision=options.precision), inputs_at(engine, extents)
        fixed.run(inputs)
        open_ms, fixed_ms = (median_ms(each.run, pinned(each, inputs)) for each in (engine, fixed))
        error = error_of(first(engine.run(inputs)), session.run(None, inputs)[0])
        repeated.append(extents | {"ms": open_ms, "over_fixed": open_ms / fixed_ms, "error": error})
    return {
        "device": engine.device.name,
        "build_s": build_s,
        "shapes": len(cases),
        "unseen_extra_ms": {str(rank): np.percentile(extra_ms, rank) for rank in (50, 95, 100)},
        "resident_mb": {"halfway": memory_mb[len(cases) // 2], "end": memory_mb[-1]},
        "repeated": repeated,
    }


def first_run(model: Path, options: argparse.Namespace) -> Figures:
    """What `start` measures in each of its processes."""
    identity = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float x) => (float y) { y = Neg(x) }'
    )
    began = time.perf_counter()
    opener = infer.Engine(identity.SerializeToString())
    opened = time.perf_counter()
    engine = infer.Engine(model, precision=options.precision)
    loaded_s = time.perf_counter() - opened
    return {
        "device": opener.device.name,
        "device_s": opened - began,
        "ready_s": loaded_s + time_ms(engine.run, inputs_beside(model, engine)) / 1e3,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6,
    }


def start(model: Path, options: argparse.Namespace) -> Figures:
    """The time to the first result, beyond the device's opening: with empty caches, the driver's too, and again."""
    command: list[str | Path] = [sys.executable, __file__, "first_run", model, "--precision", options.precision]
    with tempfile.TemporaryDirectory() as folder:
        caches = {name: f"{folder}/{name}" for name in ("INFER_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR")}
        cold, warm = (json.loads(subprocess.check_output(command, env=os.environ | caches)) for _ in range(2))
    return {"device": warm["device"], "cold_s": cold["ready_s"], "warm_s": warm["ready_s"], "peak_mb": warm["peak_mb"]}


def main() -> None:
    jobs = {job.__name__: job for job in (copies, stream, shapes, start, first_run)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--precision", default="f16")
    parser.add_argument("--command", default="infer", help="copies and shapes: the command that times and builds")
    parser.add_argument("--link-gb-per-s", default=53, type=float, help="copies: the link's speed in each direction")
    for flag, form in {
        "--carry": "INPUT=OUTPUT",
        "--input": "INPUT=SHAPE",
        "--value": "INPUT=JSON",
        "--range": "DIMENSION=LOW:HIGH[:STEP]",
    }.items():
        parser.add_argument(flag, metavar=form, action="append", default=[], type=lambda text: text.split("=", 1))
    parser.add_argument("--count", default=200, type=int, help="shapes: how many are run")
    parser.add_argument("--fixed", default=3, type=int, help="shapes: how many of them are also built fixed")
    options = parser.parse_args()
    for model in options.models:
        figures = json.dumps({"model": str(model)} | jobs[options.job](model, options))
        print(json.dumps(json.loads(figures, parse_float=lambda text: float(f"{float(text):.4g}"))), flush=True)


if __name__ == "__main__":
    main()
