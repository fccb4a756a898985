"""Real applications give the same answers under `python -m infer.onnxruntime` as under ONNX Runtime."""

import pickle
from pathlib import Path

import numpy as np

NAMES = ["magika", "fastembed", "silero_vad", "rapidocr", "optimum"]


def save_encoder(folder):
    """A small BERT with seeded weights, as optimum exports it."""
    import torch
    import transformers
    from optimum.exporters.onnx import onnx_export_from_model

    words = "[PAD] [UNK] [CLS] [SEP] [MASK] the cat sat a dog ran on mat".split()  # noqa: SIM905
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    model = transformers.BertModel(transformers.BertConfig(len(words), initializer_range=0.3, **sizes))
    onnx_export_from_model(model.eval(), folder, task="feature-extraction", do_validation=False)
    (folder / "vocab.txt").write_text("\n".join(words))
    transformers.BertTokenizerFast(folder / "vocab.txt", model_max_length=64).save_pretrained(folder)


def test_same_answers(python, folder):
    save_encoder(folder / "encoder")
    program = Path(__file__).with_name("applications.py")
    python(program, folder, "theirs", *NAMES, HF_HUB_OFFLINE="1")
    result = python("-m", "infer.onnxruntime", program, folder, "ours", *NAMES, HF_HUB_OFFLINE="1")
    assert "infer: running on " in result.stderr

    ours, theirs = (pickle.loads(Path(name).read_bytes()) for name in ("ours", "theirs"))
    assert theirs["magika"][0][0] == "python"
    assert theirs["rapidocr"][0][0] == ("Platform 42",)
    assert np.ptp(theirs["silero_vad"][1]) > 0.05
    for name in NAMES:
        (labels, numbers), (right_labels, right_numbers) = ours[name], theirs[name]
        assert labels == right_labels, name
        np.testing.assert_allclose(numbers, right_numbers, atol=1e-4, rtol=0, err_msg=name)
