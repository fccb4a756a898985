#!/usr/bin/env python3
"""Exports language models in both exporters' forms, and times them.

    language_models.py export FOLDER smollm2-135m:optimum-f32 llama-1b:genai-int4
    language_models.py strip FOLDER/llama-1b-genai-int4 SMALL
    language_models.py fill SMALL FOLDER
    language_models.py time FOLDER... --precision f16
    language_models.py check FOLDER/smollm2-135m-optimum-f32 --source smollm2-135m

`export` needs optimum-onnx, or onnxruntime-genai and onnx-ir; the two want different releases of transformers. `strip`
leaves a few megabytes, from which `fill` makes a model with seeded weights where there are only NumPy and onnx.
"""

import argparse
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx

TRAINED = {
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "distilgpt2": "distilbert/distilgpt2",
    "flan-t5-small": "google/flan-t5-small",
}
# Layers, width, heads, heads of the cache, inner width and vocabulary, for a Llama with seeded weights.
SHAPES = {
    "llama-1b": (16, 2048, 32, 8, 8192, 128256),
    "smollm2-360m": (32, 960, 15, 5, 2560, 49152),
    "tiny": (2, 64, 4, 2, 128, 512),
}

FORMS = ["optimum-f32", "optimum-f16", "genai-f32", "genai-f16", "genai-bf16", "genai-int4", "genai-int4-embedding"]

SAMPLE_SIZE = 1024


def seeded(sample: Any, count: int, seed: int) -> Any:
    """Draws from the sample. Repeating a prime number of draws is quick, and still no two rows are equal."""
    return np.resize(np.random.default_rng(seed).choice(sample, min(count, 1_000_003)), count)


def save_seeded(shape: tuple[int, ...], folder: Path) -> None:
    import tokenizers
    import torch
    import transformers

    layers, width, heads, cached_heads, inner, words = shape
    config = transformers.LlamaConfig(
        vocab_size=words,
        hidden_size=width,
        intermediate_size=inner,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=cached_heads,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
    )
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(config).half()
    model.to_empty(device="cpu").tie_weights()
    noise = np.random.default_rng(0).normal(0, 0.02, 4096).astype(np.float16)
    for seed, weight in enumerate(model.parameters()):
        values = seeded(noise + 1 if weight.dim() == 1 else noise, weight.numel(), seed)
        weight.data = torch.from_numpy(values).reshape(weight.shape)
    model.save_pretrained(folder)
    # The builder insists on a tokenizer.
    vocabulary = tokenizers.models.WordLevel({"<unk>": 0, "<s>": 1, "</s>": 2}, "<unk>")
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(vocabulary)).save_pretrained(folder)


def export_form(source: Path, form: str, folder: Path) -> None:
    exporter, precision, *embedding = form.split("-")
    precision = precision.replace("f", "fp") if precision.startswith("f") else precision
    arguments: list[str | Path]
    if exporter == "optimum":
        has_encoder = json.loads((source / "config.json").read_text()).get("is_encoder_decoder")
        task = "text2text-generation-with-past" if has_encoder else "text-generation-with-past"
        arguments = ["optimum.commands.optimum_cli", "export", "onnx", "--model", source, "--task", task]
        arguments += ["--dtype", precision, folder]
    else:
        provider = "cpu" if precision == "fp32" else "cuda"
        arguments = ["onnxruntime_genai.models.builder", "-i", source, "-o", folder, "-p", precision, "-e", provider]
        arguments += ["-c", folder / "cache", "--extra_options", "hf_token=false"]
        arguments += ["op_types_to_quantize=MatMul/Gather"] if embedding else []
    subprocess.run([sys.executable, "-m", *arguments], check=True)


def export(options: argparse.Namespace) -> None:
    import huggingface_hub

    with tempfile.TemporaryDirectory() as scratch:
        for case in options.cases:
            name, form = case.split(":")
            source = Path(scratch, name)
            if name in TRAINED:
                files = ["*.json", "*.txt", "*.model", "model.safetensors"]
                source = Path(huggingface_hub.snapshot_download(TRAINED[name], allow_patterns=files))
            elif not source.exists():
                save_seeded(SHAPES[name], source)
            export_form(source, form, options.folder / f"{name}-{form}")


def copy_settings(source: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for file in source.glob("*config.json"):
        shutil.copyfile(file, destination / file.name)


def is_stripped(tensor: onnx.TensorProto) -> bool:
    return tensor.doc_string == "a sample"


def strip(options: argparse.Namespace) -> None:
    """Leaves a sample of each large tensor in its place."""
    copy_settings(options.source, options.destination)
    model = onnx.load(options.source / "model.onnx")
    for tensor in model.graph.initializer:
        if tensor.raw_data and math.prod(tensor.dims) > SAMPLE_SIZE:
            size = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
            sample = np.random.default_rng(0).choice(np.frombuffer(tensor.raw_data, f"u{size}"), SAMPLE_SIZE)
            tensor.raw_data, tensor.doc_string = sample.tobytes(), "a sample"
    onnx.save(model, options.destination / "model.onnx")


def fill(options: argparse.Namespace) -> None:
    copy_settings(options.source, options.destination)
    model = onnx.load(options.source / "model.onnx")
    with (options.destination / "model.onnx.data").open("wb") as file:
        for seed, tensor in enumerate(filter(is_stripped, model.graph.initializer)):
            sample = np.frombuffer(tensor.raw_data, f"u{len(tensor.raw_data) // SAMPLE_SIZE}")
            per_byte = 2 if tensor.data_type in (onnx.TensorProto.INT4, onnx.TensorProto.UINT4) else 1
            values = seeded(sample, math.prod(tensor.dims) // per_byte, seed)
            onnx.external_data_helper.set_external_data(tensor, "model.onnx.data", file.tell(), values.nbytes)
            tensor.ClearField("raw_data")
            tensor.ClearField("doc_string")
            file.write(values.data)
    onnx.save(model, options.destination / "model.onnx")


def time_folders(options: argparse.Namespace) -> None:
    """By the wall clock through Generator.tokens. No two prompts start alike, so none reuses the cache."""
    import infer

    for folder in options.folders:
        began = time.perf_counter()
        generator = infer.Generator(folder, precision=options.precision)
        for length in options.prompt_tokens:
            runs = []
            for run in range(4):
                prompt = np.random.default_rng([length, run]).integers(3, 500, length)
                tokens = generator.tokens(prompt, max_new_tokens=options.new_tokens, temperature=0, stop=())
                runs.append([time.perf_counter(), *(time.perf_counter() for _ in tokens)])
            figures = {
                "folder": folder.name,
                "device": generator.device.name,
                "prompt_tokens": length,
                "ready_s": round(runs[0][-1] - began, 1),
                "first_token_ms": round(statistics.median(run[1] - run[0] for run in runs[1:]) * 1e3, 3),
                "token_ms": round(statistics.median((run[-1] - run[1]) / (len(run) - 2) for run in runs[1:]) * 1e3, 3),
            }
            print(json.dumps(figures), flush=True)
            began = time.perf_counter()
        generator.close()


def check(options: argparse.Namespace) -> None:
    """Fails unless greedy tokens in f32 equal those of transformers, alone and as a batch."""
    import transformers

    import infer

    name = TRAINED[options.source]
    has_encoder = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM
    model, tokenizer = kind.from_pretrained(name).float(), transformers.AutoTokenizer.from_pretrained(name)
    prompts, expected = [], []
    for text in (
        "Translate to German: The house is wonderful.",
        "The three largest cities of France, by population, are",
    ):
        ids = tokenizer(text, return_tensors="pt").input_ids
        prompts.append(ids[0].tolist())
        new = model.generate(ids, do_sample=False, max_new_tokens=options.new_tokens)[0].tolist()
        expected.append(new[1 if has_encoder else ids.shape[1] :])

    for folder in options.folders:
        generator = infer.Generator(folder, precision="f32")
        alone = [list(generator.tokens(ids, temperature=0, max_new_tokens=options.new_tokens)) for ids in prompts]
        steps = generator.tokens(prompts, temperature=0, max_new_tokens=options.new_tokens)
        together = [[token for token in row if token is not None] for row in zip(*steps, strict=True)]
        print(folder.name, [tokenizer.decode(ids) for ids in alone], flush=True)
        if not alone == together == expected:
            sys.exit(f"alone {alone}\nin a batch {together}\ntransformers {expected}")


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    jobs = parser.add_subparsers(required=True)

    def job(name: str, function: Any) -> Any:
        subparser = jobs.add_parser(name)
        subparser.set_defaults(job=function)
        return subparser.add_argument

    add = job("export", export)
    add("folder", type=Path)
    cases = [f"{name}:{form}" for name in [*TRAINED, *SHAPES] for form in FORMS]
    add("cases", nargs="+", choices=cases, metavar="MODEL:FORM", help=f"{[*TRAINED, *SHAPES]} as {FORMS}")
    for add in job("strip", strip), job("fill", fill):
        add("source", type=Path)
        add("destination", type=Path)
    add = job("time", time_folders)
    add("folders", nargs="+", type=Path)
    add("--precision", default="f16")
    add("--prompt-tokens", nargs="+", type=int, default=[128])
    add("--new-tokens", type=int, default=256)
    add = job("check", check)
    add("folders", nargs="+", type=Path)
    add("--source", required=True, choices=TRAINED)
    add("--new-tokens", type=int, default=24)
    options = parser.parse_args()
    options.job(options)


if __name__ == "__main__":
    main()
