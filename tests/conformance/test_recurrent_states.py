"""The layers with which hybrid language models replace most of their attention, against ONNX Runtime."""

import numpy as np
from conftest import normal, onnx_runtime, single

BATCH, KEY, VALUE = 2, 4, 6
ORDER = "q k v state decay rate"


def linear_attention(tokens, query_heads, key_heads, value_heads, has_state=True, **attributes):
    keys = normal(BATCH, tokens, key_heads, KEY)
    inputs = {
        "q": normal(BATCH, tokens, query_heads * KEY),
        "k": (keys / np.linalg.norm(keys, axis=3, keepdims=True)).reshape(BATCH, tokens, -1),
        "v": normal(BATCH, tokens, value_heads * VALUE),
        "decay": -abs(normal(BATCH, tokens, value_heads)),
        "rate": abs(np.tanh(normal(BATCH, tokens, value_heads))),
    }
    if has_state:
        inputs["state"] = normal(BATCH, value_heads, KEY, VALUE)
    attributes |= {"q_num_heads": query_heads, "kv_num_heads": value_heads, "state_window": 0}
    return single("LinearAttention", ORDER, inputs, 2, **attributes)


def test_linear_attention_shares_heads_both_ways(check_models):
    check_models(
        {
            "equal": linear_attention(3, 2, 2, 2, has_state=False, scale=1.0),
            "more queries": linear_attention(3, 4, 2, 2),
            "more values": linear_attention(3, 2, 2, 6),
            "fewer queries alone": linear_attention(1, 2, 4, 4),
            "fewer keys alone": linear_attention(2, 4, 2, 4),
        }
    )


def test_linear_attention_takes_heads_apart_too(check_models):
    joined, inputs = linear_attention(3, 4, 2, 2)
    counts = {"q": 4, "k": 2, "v": 2}
    apart = {name: inputs[name].reshape(BATCH, 3, count, -1).swapaxes(1, 2) for name, count in counts.items()}
    case = single("LinearAttention", ORDER, inputs | apart, 2, domain="", opset=27, q_num_heads=4, kv_num_heads=2)
    check_models({"apart": (*case, *onnx_runtime(joined, inputs))})


def test_causal_convolution(check_models):
    def convolution(x, state, **attributes):
        inputs = {"x": normal(*x), "weights": normal(5, 1, 3), "bias": normal(5)}
        if state:
            inputs["state"] = normal(*state)
        return single("CausalConvWithState", "x weights bias state", inputs, 2, **attributes)

    check_models(
        {
            "prompt": convolution((2, 5, 7), None, activation="silu", ndim=1, state_window=0),
            "step": convolution((2, 5, 1), (2, 5, 2)),
            "dilated": convolution((1, 5, 3), (1, 5, 4), dilation=2),
            "channels last": convolution((2, 7, 5), (2, 2, 5), channels_last=1),
        }
    )


def test_gates(check_models):
    def arrays(**shapes):
        return " ".join(shapes), {name: normal(*shape) for name, shape in shapes.items()}

    rows = (2, 3, 12)
    check_models(
        {
            "decay": single("LinearAttentionGate", *arrays(a=rows, bias=[12], scale=[12])),
            "decay and rate": single("LinearAttentionGate", *arrays(a=rows, bias=[12], scale=[12], b=rows), 2),
            "norm of heads": single("GatedRMSNorm", *arrays(x=rows, scale=[4], gate=rows), epsilon=0.5),
            "sigmoid": single("GatedRMSNorm", *arrays(x=rows, scale=[12], gate=rows), activation="sigmoid"),
            "sum": single("GatedAdd", *arrays(x=rows, y=rows, gate=(2, 3, 1))),
        }
    )
