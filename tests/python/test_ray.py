"""The example for Ray Data, on a cluster of two nodes on this machine, with an actor killed midway."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ROWS, FILES = 640, 10


@pytest.fixture
def ray(monkeypatch):
    # The first keeps Ray on the loopback address, on Linux too.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES), prepend=os.pathsep)
    monkeypatch.syspath_prepend(EXAMPLES)
    assert "ray" not in sys.modules
    import ray
    from ray.cluster_utils import Cluster

    # Even with the dashboard and reporting off, this server asks the clouds' metadata services where it is.
    monkeypatch.setattr(ray._private.node.Node, "start_api_server", lambda *arguments, **keywords: None)
    node = {"num_cpus": 2, "num_gpus": 0, "node_ip_address": "127.0.0.1", "include_dashboard": False}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    try:
        cluster.add_node(**node)
        ray.init(cluster.address)
        yield ray
    finally:
        ray.shutdown()
        cluster.shutdown()


def test_every_row_once(ray, model, folder):
    from embed_with_ray import Embedder, embed

    table = np.random.default_rng(0).standard_normal((ROWS, 4), np.float32)
    ports = "(int64[n, t] input_ids, int64[n, t] attention_mask) => (float[n, t, 4] states)"
    model(ports + "{ rows = Gather(table, input_ids) states = Neg(rows) }", table=table)
    tokenizer = Tokenizer(models.WordLevel({f"w{row}": row for row in range(ROWS)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save("tokenizer.json")
    (folder / "rows").mkdir()
    for file, rows in enumerate(np.split(np.arange(ROWS), FILES)):
        texts = [f"w{row} " * (1 + row % 2) for row in rows]
        pq.write_table(pa.table({"row": rows, "text": texts}), folder / f"rows/{file}.parquet")

    class Mortal(Embedder):
        def __call__(self, batch):
            result = super().__call__(batch)
            if ROWS // 2 in batch["row"] and not (folder / "killed").exists():
                (folder / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

    embed(folder, str(folder / "rows"), str(folder / "embedded"), actors=2, embedder=Mortal)

    assert (folder / "killed").exists()
    assert sum(node["Alive"] for node in ray.nodes()) == 2
    embedded = pq.read_table(folder / "embedded").sort_by("row").to_pydict()
    assert embedded["row"] == list(range(ROWS))
    np.testing.assert_array_equal(embedded["embedding"], -table)
