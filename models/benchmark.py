#!/usr/bin/env python3
"""Times infer beside PyTorch on an NVIDIA GPU, and writes the table of docs/performance.md and the README's plot.

Each network is prepared in a process of its own, since compiling takes far longer than timing. Once all are ready,
they take turns on the GPU. A row counts only if both sides' outputs agree with PyTorch's in strict f32.
"""

import argparse
import json
import multiprocessing
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Barrier, Lock
from typing import Any

import baseline
import matplotlib.pyplot as plt
import numpy as np
import torch
import zoo

TOLERANCES = {"f32": 2e-4, "tf32": 8e-3, "f16": 8e-3}
LONGEST_PREPARATION_SECONDS = 900
CALIBRATION_SAMPLES = 32
TABLE_MARK = "<!-- table -->\n"


@dataclass(frozen=True)
class Row:
    network: str
    batch: int
    mode: str | None  # PyTorch's; None for a row that is held against infer's own f16.
    precision: str = "f16"
    flags: tuple[str, ...] = ()
    is_headline: bool = False


ROWS = [
    *(Row("resnet50", batch, "cudnn", is_headline=True) for batch in (1, 32, 256)),
    *(Row("resnet18", batch, "cudnn", is_headline=True) for batch in (1, 32)),
    *(Row(name, batch, "compile", is_headline=True) for name in ("mobilenet_v2", "vit_b_16") for batch in (1, 32)),
    *(Row("resnext50_32x4d", batch, "cudnn") for batch in (1, 32)),
    *(Row(name, batch, "eager") for name in ("efficientnet_b0", "bert_base") for batch in (1, 32)),
    *(Row("resnet50", batch, "eager", "tf32") for batch in (1, 32)),
    *(Row("resnet50", batch, "eager", "f32", ("--portable",)) for batch in (1, 32)),
    *(Row("resnet50", batch, None, "int8") for batch in (1, 32, 256)),
]


def bench(infer: Path, row: Row, folder: Path, *flags: str) -> dict[str, Any]:
    """infer's report. It fails unless the last timed inference gave the reference's output."""
    files = [f"{folder}/model.onnx", f"{folder}/input{row.batch}.npy", "--expect", f"{folder}/output{row.batch}.npy"]
    check = ["--calibration", f"{folder}/table.json"] if row.precision == "int8" else ["--rtol", "0"]
    options = ["--precision", row.precision, *check, "--device", "gpu", "--json", *row.flags, *flags]
    finished = subprocess.run([str(infer), "bench", *files, *options], stdout=subprocess.PIPE, check=True)
    report: dict[str, Any] = json.loads(finished.stdout)
    return report


def calibrate(infer: Path, name: str, folder: Path) -> None:
    np.save(folder / "samples.npy", zoo.samples(name, CALIBRATION_SAMPLES).numpy())
    files = [f"{folder}/model.onnx", f"{folder}/samples.npy", "-o", f"{folder}/table.json"]
    subprocess.run([str(infer), "calibrate", *files, "--no-ranking", "--device", "gpu"], check=True)


def prepare(infer: Path, rows: list[Row], folder: Path, gpu: Lock) -> dict[Row, Callable[[], torch.Tensor]]:
    """Writes the files that infer needs, builds both sides' kernels, and returns PyTorch's inferences."""
    name = rows[0].network
    model = zoo.network(name)
    zoo.export(model, zoo.samples(name, 2), folder / "model.onnx")
    if rows[0].precision == "int8":
        calibrate(infer, name, folder)
    runs = {}
    for row in rows:
        samples = zoo.samples(name, row.batch)
        with gpu:  # cuDNN chooses its algorithms by timing them, and keeps the choice.
            reference = baseline.strict_output(model, samples)
            if row.mode:
                first_mode = "eager" if row.mode == "compile" else row.mode
                runs[row] = baseline.captured(model, samples, row.precision, first_mode)
        if row.mode == "compile":
            runs[row] = baseline.captured(model, samples, row.precision, row.mode)
        if row.mode:
            # PyTorch rounds to halves more often, so its bound is looser. It only guards against a broken baseline.
            assert (runs[row]().cpu() - reference).abs().max() <= 10 * TOLERANCES[row.precision] * reference.abs().max()

        np.save(folder / f"input{row.batch}.npy", samples.numpy())
        np.save(folder / f"output{row.batch}.npy", reference.numpy())
        bench(infer, row, folder, "--warmup", "0", "--iterations", "1")
    return runs


def measure(infer: Path, rows: list[Row], all_ready: Barrier, gpu: Lock) -> list[tuple[Row, dict[str, Any]]]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            runs = prepare(infer, rows, Path(folder), gpu)
        finally:
            all_ready.wait(LONGEST_PREPARATION_SECONDS)
        results = []
        with gpu:
            for row in rows:
                report = bench(infer, row, Path(folder), "--iterations", str(baseline.RUNS if row.batch < 256 else 20))
                if row.mode:
                    report["baseline_ms"] = baseline.median_ms(runs[row])
                results.append((row, report))
                print(table_line(row, report) if row.mode else f"{row}: {report['latency_ms']}", flush=True)
        return results


def speed_up(report: dict[str, Any]) -> float:
    return float(report["baseline_ms"] / report["latency_ms"]["median"])


def table_line(row: Row, report: dict[str, Any]) -> str:
    cells = [
        f"`{row.network}`",
        " ".join([row.precision, *(f"`{flag}`" for flag in row.flags)]),
        str(row.batch),
        f"{report['latency_ms']['median']:.3f}",
        f"{report['baseline_ms']:.3f}",
        str(row.mode),
        f"{speed_up(report):.2f}",
        str(report["launches"]),
        f"{report['comparisons'][0]['relative_error']:.1e}",
    ]
    return f"| {' | '.join(cells)} |"


def int8_line(row: Row, results: dict[Row, dict[str, Any]]) -> str:
    report = results[row]
    halves = results[Row(row.network, row.batch, "cudnn", is_headline=True)]
    own_ms, halves_ms = (one["latency_ms"]["median"] for one in (report, halves))
    cells = [
        f"`{row.network}`",
        str(row.batch),
        f"{own_ms:.3f}",
        f"{halves_ms:.3f}",
        f"{halves_ms / own_ms:.2f}",
        f"{report['throughput']:,.0f}",
        f"{report['comparisons'][0]['snr_db']:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def table(results: dict[Row, dict[str, Any]]) -> str:
    first = next(iter(results.values()))
    headline = [speed_up(report) for row, report in results.items() if row.is_headline]
    return "\n".join(
        [
            f"{first['device']}, driver {first['driver']}, PyTorch {torch.__version__}. The geometric mean of the"
            f" first {len(headline)} speed-ups is {statistics.geometric_mean(headline):.2f}.",
            "",
            "| Network | Precision | Batch | infer, ms | PyTorch, ms | PyTorch's mode | Speed-up | Launches | Error |",
            "|---|---|--:|--:|--:|---|--:|--:|--:|",
            *(table_line(row, report) for row, report in results.items() if row.mode),
            "",
            "| Network | Batch | int8, ms | infer's f16, ms | Speed-up | Images a second | Signal to noise, dB |",
            "|---|--:|--:|--:|--:|--:|--:|",
            *(int8_line(row, results) for row in results if not row.mode),
            "",
        ]
    )


def plot(results: dict[Row, dict[str, Any]], path: Path) -> None:
    shown = {f"{row.network}, batch {row.batch}": speed_up(one) for row, one in results.items() if row.is_headline}
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 3), layout="constrained")
    axes.bar_label(axes.barh(list(shown), list(shown.values()), color="#4878a8"), fmt="%.2f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel(f"Speed-up over PyTorch with cuDNN, f16, {next(iter(results.values()))['device']}")
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--infer", type=Path, default=Path("build/infer"))
    parser.add_argument("--docs", type=Path, default=Path("docs"), help="the folder of performance.md")
    arguments = parser.parse_args()

    # torch.compile is slow enough for each of its rows to need a process.
    jobs: dict[object, list[Row]] = {}
    for row in ROWS:
        jobs.setdefault(row if row.mode == "compile" else (row.network, row.precision), []).append(row)
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(jobs), context) as pool:
        turns = manager.Barrier(len(jobs)), manager.Lock()
        futures = [pool.submit(measure, arguments.infer, rows, *turns) for rows in jobs.values()]
        measured = dict(result for future in futures for result in future.result())
    results = {row: measured[row] for row in ROWS}

    page = arguments.docs / "performance.md"
    before, _, after = page.read_text().split(TABLE_MARK)
    page.write_text(TABLE_MARK.join([before, table(results), after]))
    plot(results, arguments.docs / "speed.svg")


if __name__ == "__main__":
    main()
