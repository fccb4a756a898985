"""Embeds the column "text" of a Parquet table on a Ray cluster, with an engine in each actor.

    python embed_with_ray.py MODEL_FOLDER TABLE OUTPUT_FOLDER [ACTORS]

MODEL_FOLDER holds a sentence encoder's model.onnx and tokenizer.json.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import ray
from tokenizers import Tokenizer

import infer

BATCH = 64


class Embedder:
    def __init__(self, model: bytes, tokenizer: str) -> None:
        self.engine = infer.Engine(model)
        self.tokenizer = Tokenizer.from_str(tokenizer)
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(256)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        encodings = self.tokenizer.encode_batch(list(batch["text"]))
        fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
        inputs = {
            port.name: np.array([getattr(encoding, fields[port.name]) for encoding in encodings], port.dtype)
            for port in self.engine.inputs
        }
        states = self.engine.run(inputs)[self.engine.outputs[0].name]
        is_token = inputs["attention_mask"][..., None] == 1
        return batch | {"embedding": states.mean(axis=1, where=is_token).tolist()}


def embed(model_folder: Path, table: str, output: str, actors: int, embedder: type = Embedder) -> None:
    # Bytes rather than paths, so that the nodes need not share a disk.
    files = (model_folder / "model.onnx").read_bytes(), (model_folder / "tokenizer.json").read_text()
    rows = ray.data.read_parquet(table).repartition(target_num_rows_per_block=4 * BATCH)
    rows.map_batches(
        embedder,
        fn_constructor_args=files,
        batch_size=BATCH,
        compute=ray.data.ActorPoolStrategy(size=actors),
        num_cpus=1,
    ).write_parquet(output)


if __name__ == "__main__":
    embed(Path(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4]) if len(sys.argv) > 4 else 1)
