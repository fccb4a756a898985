#!/usr/bin/env python3
"""Times infer beside PyTorch on an NVIDIA GPU, and writes the table of docs/performance.md and the README's plot.

Each row is prepared in a process of its own, since compiling takes far longer than timing. Once all are ready, they
take turns on the GPU. A row counts only if both sides' outputs agree with PyTorch's in strict f32.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Barrier, Lock
from typing import Any

import baseline
import numpy as np
import onnx
import torch
import zoo

TOLERANCES = {"f32": 2e-4, "tf32": 8e-3, "f16": 8e-3}
LONGEST_PREPARATION_SECONDS = 900
CALIBRATION_SAMPLES = 32
OLDER_ARCHITECTURE = "sm_86"
TABLE_MARK = "<!-- table -->\n"

Report = dict[str, Any]


@dataclass(frozen=True)
class Row:
    network: str
    batch: int
    modes: tuple[str, ...] = ("eager", "compile")  # PyTorch's, of which the fastest counts.
    precision: str = "f16"
    flags: tuple[str, ...] = ()


CLASSIFIERS = [
    *(Row("resnet50", batch, ("cudnn",)) for batch in (1, 32, 256)),
    *(Row("resnet18", batch, ("cudnn",)) for batch in (1, 32)),
    *(Row(name, batch) for name in ("mobilenet_v2", "vit_b_16") for batch in (1, 32)),
]
OTHER_FAMILIES = [
    *(Row(name, 1) for name in ("yolov8s", "unet", "unet3d", "esrgan", "whisper_base")),
    Row("yolov8s", 16),
    Row("diffusion", 2),
    Row("crnn", 8),
    *(Row(name, 32) for name in ("efficientnet_b0", "convnext_tiny", "swin_t", "minilm", "bert_base")),
]
OTHER_PRECISIONS = [
    Row("resnet50", 32, ("eager",), "tf32"),
    Row("resnet50", 32, ("eager",), "f32", ("--portable",)),
    Row("resnet50", 512, (), "int8"),
]
ROWS = CLASSIFIERS + OTHER_FAMILIES + OTHER_PRECISIONS


def bench(infer: Path, row: Row, folder: Path, architecture: str | None, *flags: str) -> Report:
    """infer's report. It fails unless the last timed inference gave the reference's output."""
    files: list[str | Path] = [folder / "model.onnx", *sorted(folder.glob("input*")), "--expect", folder / "output.npy"]
    check = ["--calibration", f"{folder}/table.json"] if row.precision == "int8" else ["--rtol", "0"]
    options = ["--precision", row.precision, *check, "--device", "gpu", "--json", *row.flags, *flags]
    environment = os.environ | ({"INFER_ARCHITECTURE": architecture} if architecture else {})
    report: Report = json.loads(subprocess.check_output([infer, "bench", *files, *options], env=environment))
    return report


def architectures_of(row: Row) -> list[str | None]:
    return [None, OLDER_ARCHITECTURE] if row.precision == "f16" else [None]


def export_calibrated(infer: Path, row: Row, folder: Path, model: torch.nn.Module) -> None:
    """The batch is fixed afterwards, since tracing and calibrating so many samples at once takes tens of gigabytes.

    It is fixed in the file, as in the other rows: with `--batch`, infer would still run its plan for open sizes.
    """
    path = folder / "model.onnx"
    zoo.export(model, zoo.samples(row.network, 2), path, {0: "batch"})
    np.save(folder / "samples.npy", zoo.samples(row.network, CALIBRATION_SAMPLES)[0].numpy())
    files = [str(path), f"{folder}/samples.npy", "-o", f"{folder}/table.json"]
    subprocess.run([str(infer), "calibrate", *files, "--no-ranking", "--device", "gpu"], check=True)
    exported = onnx.load(path)
    exported.graph.input[0].type.tensor_type.shape.dim[0].dim_value = row.batch
    onnx.save(exported, path)


def write_files(infer: Path, row: Row, folder: Path, model: torch.nn.Module, inputs: zoo.Inputs) -> None:
    if row.precision == "int8":
        export_calibrated(infer, row, folder, model)
    else:
        zoo.export(model, inputs, folder / "model.onnx")
    for number, one in enumerate(inputs):
        np.save(folder / f"input{number}.npy", one.numpy())


def prepare(infer: Path, row: Row, folder: Path, gpu: Lock) -> dict[str, baseline.Captured]:
    """Builds both sides' kernels, and returns PyTorch's inferences by mode."""
    model, inputs = zoo.network(row.network), zoo.samples(row.network, row.batch)
    reference = baseline.strict_output(model, inputs)
    np.save(folder / "output.npy", reference.numpy())
    write_files(infer, row, folder, model, inputs)
    with ThreadPoolExecutor(1) as thread:
        once = "--warmup", "0", "--iterations", "1"
        builds = [thread.submit(bench, infer, row, folder, one, *once) for one in architectures_of(row)]
        with gpu:  # cuDNN chooses its algorithms by timing them, and keeps the choice.
            peers = {mode: baseline.Captured(model, inputs, row.precision, mode) for mode in row.modes[:1]}
        peers |= {mode: baseline.Captured(model, inputs, row.precision, mode) for mode in row.modes[1:]}
    for build in builds:
        build.result()
    for peer in peers.values():
        # PyTorch rounds to halves more often, so its bound is looser. It only guards against a broken baseline.
        assert (peer.with_copies() - reference).abs().max() <= 10 * TOLERANCES[row.precision] * reference.abs().max()
    return peers


def measure(infer: Path, row: Row, all_ready: Barrier, gpu: Lock) -> Report:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            peers = prepare(infer, row, folder, gpu)
        except Exception as error:  # Some of PyTorch's own cannot be unpickled, which would end every row.
            raise RuntimeError(f"{error!r:.500}") from None
        finally:
            all_ready.wait(LONGEST_PREPARATION_SECONDS)
        with gpu:
            timing = "--warmup", "100", "--duration", "0.3"
            report, *older = (bench(infer, row, folder, one, *timing) for one in architectures_of(row))
            if older:
                report["older_ms"] = older[0]["latency_ms"]["median"]
            times = {mode: baseline.median_ms(peer.on_device) for mode, peer in peers.items()}
            if times:
                mode = min(times, key=times.__getitem__)
                copies_ms = baseline.median_ms(peers[mode].with_copies)
                report |= {"mode": mode, "peer_ms": times[mode], "peer_copies_ms": copies_ms}
                report["speed_up"] = times[mode] / report["latency_ms"]["median"]
            print(table_line(row, report), flush=True)
        return report


def table_line(row: Row, report: Report) -> str:
    def cell(key: str, form: str) -> str:
        return format(report[key], form) if key in report else ""

    comparison = report["comparisons"][0]
    precision = [] if row.precision == "f16" else [row.precision, *(f"`{flag}`" for flag in row.flags)]
    cells = [
        " ".join([f"`{row.network}`", *precision]),
        str(row.batch),
        f"{report['latency_ms']['median']:.3f}",
        cell("peer_ms", ".3f"),
        cell("mode", ""),
        cell("speed_up", ".2f"),
        f"{report['end_to_end_ms']['median']:.2f}",
        cell("peer_copies_ms", ".2f"),
        cell("older_ms", ".3f"),
        str(report["launches"]),
        f"{comparison['snr_db']:.0f} dB" if row.precision == "int8" else f"{comparison['relative_error']:.1e}",
    ]
    return f"| {' | '.join(cells)} |"


def table(results: dict[Row, Report]) -> str:
    def mean(rows: list[Row]) -> str:
        return f"{statistics.geometric_mean(results[row]['speed_up'] for row in rows):.2f}"

    first = results[ROWS[0]]
    lines = [
        f"{first['device']}, driver {first['driver']}, PyTorch {torch.__version__}. Times are in milliseconds, in f16"
        f" unless a row says otherwise.\nThe geometric mean of the speed-ups is {mean(CLASSIFIERS)} for the first"
        f" {len(CLASSIFIERS)} rows, and {mean(OTHER_FAMILIES)} for the next {len(OTHER_FAMILIES)}.\n",
        "| Network | Batch | infer | PyTorch | Its mode | Speed-up | infer with copies | PyTorch with copies"
        f" | infer as `{OLDER_ARCHITECTURE}` | Launches | Error |",
        "|---|--:|--:|--:|---|--:|--:|--:|--:|--:|--:|",
        *(table_line(row, report) for row, report in results.items()),
    ]
    return "\n".join(lines) + "\n"


def plot(results: dict[Row, Report], path: Path) -> None:
    import matplotlib.pyplot as plt

    shown = {f"{row.network}, batch {row.batch}": results[row]["speed_up"] for row in CLASSIFIERS + OTHER_FAMILIES}
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 5), layout="constrained")
    axes.bar_label(axes.barh(list(shown), list(shown.values()), color="#4878a8"), fmt="%.2f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"Speed-up over PyTorch's best mode, f16, {results[ROWS[0]]['device']}")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--infer", type=Path, default=Path("build/infer"))
    parser.add_argument("--docs", type=Path, default=Path("docs"), help="the folder of performance.md")
    arguments = parser.parse_args()

    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # The rows already fill the cores.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["baseline"])
    with context.Manager() as manager, ProcessPoolExecutor(len(ROWS), context) as pool:
        turns = manager.Barrier(len(ROWS)), manager.Lock()
        futures = {row: pool.submit(measure, arguments.infer, row, *turns) for row in ROWS}
    if failures := [f"{row}: {error!r}" for row, future in futures.items() if (error := future.exception())]:
        sys.exit("\n".join(failures))
    results = {row: future.result() for row, future in futures.items()}

    page = arguments.docs / "performance.md"
    before, _, after = page.read_text().split(TABLE_MARK)
    page.write_text(TABLE_MARK.join([before, table(results), after]))
    plot(results, arguments.docs / "speed.svg")


if __name__ == "__main__":
    main()
