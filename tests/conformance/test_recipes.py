"""What ONNX Runtime's optimisers and quantizers make of a BERT, a CNN, an LSTM and a diffusion block."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from conftest import normal, onnx_runtime
from onnxruntime import quantization
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_by_fusion
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 64, "max_position_embeddings": 16}
        config = transformers.BertConfig(
            num_hidden_layers=1, num_attention_heads=2, attn_implementation="eager", **sizes
        )
        self.bert = transformers.BertModel(config, add_pooling_layer=False)

    def forward(self, ids, mask, kinds):
        return self.bert(ids, mask, kinds)[0]


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
        self.branch = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.LeakyReLU())
        self.head = nn.Sequential(nn.AvgPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 5))

    def forward(self, x):
        x = self.stem(x)
        return self.head(torch.cat([x + self.branch(x), x * x.sigmoid()], 1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 6, bidirectional=True)
        self.head = nn.Linear(12, 4)

    def forward(self, x):
        return self.head(self.lstm(x)[0])


class DiffusionBlock(nn.Module):
    def __init__(self):
        super().__init__()
        self.norms = nn.ModuleList(nn.GroupNorm(32, 64) for _ in range(2))
        self.convolutions = nn.ModuleList(nn.Conv2d(64, 64, 3, padding=1) for _ in range(2))
        self.norm, self.widen, self.narrow = nn.LayerNorm(64), nn.Linear(64, 128), nn.Linear(64, 64)

    def forward(self, x):
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            x = x + convolution(nn.functional.silu(norm(x)))
        tokens = x.flatten(2).transpose(1, 2)
        values, gates = self.widen(self.norm(tokens)).chunk(2, -1)
        return self.narrow(values * nn.functional.gelu(gates)) + tokens


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.samples = iter([inputs])

    def get_next(self):
        return next(self.samples, None)


@pytest.fixture
def cook(tmp_path):
    """Exports a network, and gives what each named series of recipes makes of it, with its inputs."""

    def cook_all(network, inputs, **dishes):
        torch.manual_seed(0)
        axes = {name: {0: "batch", 1: "length"} if array.ndim == 2 else {0: "batch"} for name, array in inputs.items()}
        arguments = tuple(map(torch.from_numpy, inputs.values()))
        options = {"input_names": list(inputs), "dynamic_axes": axes, "opset_version": 17, "dynamo": False}
        torch.onnx.export(network().eval(), arguments, tmp_path / "plain.onnx", **options)
        cases = {}
        for name, recipes in ({"plain": []} | dishes).items():
            path = tmp_path / "plain.onnx"
            for step, recipe in enumerate(recipes):
                source, path = path, tmp_path / f"{name}{step}.onnx"
                recipe(source, path, inputs)
            model = onnx.load(path)
            types = {port.name: port.type.tensor_type.elem_type for port in model.graph.input}
            cases[name] = (
                model,
                {key: x.astype(onnx.helper.tensor_dtype_to_np_dtype(types[key])) for key, x in inputs.items()},
            )
        return cases

    return cook_all


def saved_by_session(source, target, _):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def fused(kind, **choices):
    def recipe(source, target, _):
        options = FusionOptions(kind)
        vars(options).update(choices)
        optimize_by_fusion(onnx.load(source), kind, optimization_options=options).save_model_to_file(str(target))

    return recipe


UNTYPED_ARE_FLOATS = {"DefaultTensorType": onnx.TensorProto.FLOAT}


def dynamic(source, target, _):
    # Seven bits, since ONNX Runtime's sums of eight saturate on some processors.
    quantization.quantize_dynamic(source, target, per_channel=True, reduce_range=True, extra_options=UNTYPED_ARE_FLOATS)


def static(source, target, inputs):
    kinds = {"activation_type": quantization.QuantType.QUInt8, "weight_type": quantization.QuantType.QUInt8}
    form = quantization.QuantFormat.QOperator
    quantization.quantize_static(source, target, Samples(inputs), form, extra_options=UNTYPED_ARE_FLOATS, **kinds)


def with_weights_from(quantizer):
    def recipe(source, target, _):
        tool = quantizer(onnx.load(source))
        tool.process()
        onnx.save(tool.model.model, target)

    return recipe


def operators_in(cases):
    return {node.op_type for model, *_ in cases.values() for node in model.graph.node if node.domain}


def test_bert(cook, check_models):
    ids = np.random.randint(0, 50, (2, 6))
    cases = cook(
        Encoder,
        {"ids": ids, "mask": np.tri(2, 6, 4, np.int64), "kinds": ids % 2},
        fused=[fused("bert")],
        dynamic=[fused("bert"), dynamic, saved_by_session],
        blocks=[
            with_weights_from(
                lambda model: MatMulNBitsQuantizer(model, block_size=16, op_types_to_quantize=("MatMul", "Gather"))
            )
        ],
        quantiles=[with_weights_from(lambda model: MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, 16))],
        floats=[with_weights_from(lambda model: MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.FP4, 16))],
    )
    del cases["plain"]
    assert operators_in(cases) >= {
        "Attention",
        "QAttention",
        "DynamicQuantizeMatMul",
        "GatherBlockQuantized",
        "MatMulBnb4",
    }
    check_models(cases, "--atol", "1e-3")


def test_cnn(cook, check_models):
    cases = cook(Classifier, {"x": normal(2, 3, 8, 8)}, static=[static, saved_by_session])
    assert operators_in(cases) >= {"QLinearAdd", "QLinearConcat", "QGemm"}
    check_models({"static": cases["static"]}, "--atol", "5e-3")


def test_lstm(cook, check_models):
    cases = cook(Recurrent, {"x": normal(4, 1, 8)}, dynamic=[dynamic, saved_by_session])
    assert "DynamicQuantizeLSTM" in operators_in(cases)
    check_models({"dynamic": cases["dynamic"]}, "--atol", "0.01")


def test_diffusion_block(cook, check_models):
    """ONNX Runtime has no kernels for these on a CPU, so the plain model gives the answer."""
    cases = cook(DiffusionBlock, {"x": normal(1, 64, 4, 4)}, fused=[fused("unet")])
    assert operators_in(cases) >= {"NhwcConv", "GroupNorm", "BiasSplitGelu"}
    check_models({"fused": (*cases["fused"], *onnx_runtime(*cases["plain"]))})
