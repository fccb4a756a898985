"""Programs written for ONNX Runtime: `python applications.py FOLDER FILE NAME...` saves what each gives to FILE."""

import pickle
import sys
from pathlib import Path

import numpy as np


def magika(folder):
    from magika import Magika

    samples = [Path(__file__).read_bytes(), b'{"a": [1, 2, 3], "name": "value"}\n' * 9]
    predictions = [result.prediction for result in map(Magika().identify_bytes, samples)]
    return [str(each.output.label) for each in predictions], [each.score for each in predictions]


def fastembed(folder):
    from fastembed import TextEmbedding

    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=str(folder / "encoder"))
    return None, list(model.embed(["the cat sat", "a dog ran on the mat", "cat"], batch_size=2))


def silero_vad(folder):
    import torch
    from silero_vad import load_silero_vad

    # A buzz with a voice's pitch and rhythm, after silence.
    time = np.arange(512 * 24) / 16000
    buzz = sum(np.sin(2 * np.pi * harmonic * (120 + 30 * time) * time) / harmonic for harmonic in range(1, 25))
    sound = torch.tensor(0.2 * buzz * np.sin(8 * time) ** 2 * (time > 0.2), dtype=torch.float32)
    return None, load_silero_vad(onnx=True).audio_forward(sound, 16000).numpy()


def rapidocr(folder):
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    image = Image.new("RGB", (192, 64), "white")
    ImageDraw.Draw(image).text((12, 16), "Platform 42", fill="black", font_size=28)
    result = RapidOCR(params={"Det.limit_side_len": 64})(np.array(image))
    return (result.txts, result.boxes.tolist()), result.scores


def optimum(folder):
    import torch
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from optimum.onnxruntime.configuration import AutoQuantizationConfig  # noqa: F401

    ids = torch.tensor([[2, 5, 6, 7, 3], [2, 6, 3, 0, 0]])
    inputs = {"input_ids": ids, "attention_mask": (ids > 0).long(), "token_type_ids": 0 * ids}
    models = [
        ORTModelForFeatureExtraction.from_pretrained(folder / "encoder", use_io_binding=bound)
        for bound in (False, True)
    ]
    return None, [model(**inputs).last_hidden_state.numpy() for model in models]


if __name__ == "__main__":
    results = {name: globals()[name](Path(sys.argv[1])) for name in sys.argv[3:]}
    Path(sys.argv[2]).write_bytes(pickle.dumps(results))
