"""Attention operators with their caches, against ONNX Runtime where it has a kernel for the CPU, and else NumPy."""

import numpy as np
import onnx
import pytest
from conftest import normal, onnx_runtime, single

HEADS, SHARED, SIZE = 4, 2, 16
ANGLES = np.arange(32)[:, None] * 10000.0 ** -np.linspace(0, 1, SIZE // 2, endpoint=False)
TABLES = {"cos": np.cos(ANGLES).astype(np.float32), "sin": np.sin(ANGLES).astype(np.float32)}
GROUP_QUERY_INPUTS = "q k v past_k past_v last total cos sin ids bias sinks - - q_norm k_norm counts"


def group_query(tokens, past, lengths, packed=False, total=None, more=(), dtype=np.float32, **attributes):
    batch = len(lengths)
    inputs = {
        name: normal(batch, tokens, heads * SIZE) for name, heads in zip("qkv", (HEADS, SHARED, SHARED), strict=True)
    }
    if packed:
        inputs = {"q": np.concatenate(list(inputs.values()), 2)}
    if past is not None:
        inputs |= {name: normal(batch, SHARED, past, SIZE) for name in ("past_k", "past_v")}
    inputs |= {"last": np.array(lengths, np.int32) - 1, "total": np.array(total or max(lengths), np.int32)}
    inputs |= dict(more)
    inputs = {name: array.astype(dtype) if array.dtype.kind == "f" else array for name, array in inputs.items()}
    attributes |= {"num_heads": HEADS, "kv_num_heads": SHARED, "do_rotary": int("cos" in inputs)}
    return single("GroupQueryAttention", GROUP_QUERY_INPUTS, inputs, 3, **attributes)


def test_group_query_attention(check_models):
    partial = {name: table[:, :8] for name, table in TABLES.items()}
    check_models(
        {
            "prompt": group_query(5, None, [5, 5], packed=True, more=TABLES),
            "prompt with an empty cache": group_query(4, 0, [4], local_window_size=2, softcap=1.5, scale=0.4),
            "ragged step": group_query(1, 6, [7, 3], more=partial, rotary_interleaved=1),
            "fixed capacity": group_query(1, 12, [4, 9], packed=True, more=TABLES, local_window_size=3),
            "later prompt": group_query(3, 12, [8], more=TABLES | {"bias": normal(1, HEADS, 3, 8)}, smooth_softmax=1),
            "places": group_query(1, 3, [4, 4], more=TABLES | {"ids": np.array([[9], [2]]), "sinks": normal(HEADS)}),
            "both ways": group_query(4, None, [4], causal=0),
        }
    )


def test_group_query_attention_normalizes_heads_and_shows_its_weights(check_models):
    plain, inputs = group_query(3, 4, [7], more=TABLES, qk_output=2)
    fused, weights = group_query(3, 4, [7], more=TABLES | {"q_norm": normal(SIZE), "k_norm": normal(SIZE)}, qk_output=2)
    for model in (plain, fused):
        model.graph.node[0].output.append("shares")
        model.graph.output.add(name="shares")
    normalized = dict(inputs)
    for name in "qk":
        heads = inputs[name].reshape(3, -1, SIZE)
        heads = heads / np.sqrt((heads**2).mean(2, keepdims=True) + 1e-6) * weights[f"{name}_norm"]
        normalized[name] = heads.reshape(inputs[name].shape)
    check_models({"norms": (fused, weights | inputs, *onnx_runtime(plain, normalized))})


def test_group_query_attention_in_halves(check_models):
    check_models({"step": group_query(2, 6, [8], more=TABLES, dtype=np.float16)}, "--atol", "5e-3")


@pytest.mark.parametrize("kind", ["padded prompt", "padded chunk", "windowed cache"])
def test_group_query_attention_where_it_is_specified(check_models, kind):
    """Rows of padding and of spare capacity may hold anything, so the model itself cuts them off."""
    (model, inputs), kept = {
        "padded prompt": (group_query(5, 8, [5, 3], more=TABLES, local_window_size=2), (3, 3)),
        "padded chunk": (group_query(4, 12, [7, 6], total=12, more=TABLES | {"counts": np.int32([3, 2])}), (2, 6)),
        "windowed cache": (group_query(4, 5, [13], more=TABLES, local_window_size=3, sliding_window_cache=1), (4, 4)),
    }[kind]
    for output, axis, count in zip(model.graph.output, (1, 2, 2), (*kept, kept[1]), strict=True):
        rows = onnx.numpy_helper.from_array(np.arange(count), f"{output.name} rows")
        model.graph.initializer.append(rows)
        model.graph.node.append(
            onnx.helper.make_node("Gather", [output.name, rows.name], [f"{output.name}'"], axis=axis)
        )
        output.name += "'"
    check_models({"case": (model, inputs)})


def test_more_tokens_than_the_cache_holds_are_an_error(check_models):
    model, inputs = group_query(1, 4, [9], total=5)
    with pytest.raises(AssertionError, match="index"):
        check_models({"overflow": (model, inputs, inputs["q"], inputs["past_k"], inputs["past_v"])})


def test_microsofts_rotary_embedding(check_models):
    order = "x ids cos sin"
    ids = {"ids": np.array([[4, 0, 7], [1, 2, 3]])}
    partial = {name: table[:, :3] for name, table in TABLES.items()}
    check_models(
        {
            "heads from the table": single("RotaryEmbedding", order, {"x": normal(2, 3, 32)} | ids | TABLES),
            "offset": single("RotaryEmbedding", order, {"x": normal(2, 2, 3, 16), "ids": np.array([5])} | TABLES,
                             interleaved=1, scale=2.0),
            "part": single("RotaryEmbedding", order, {"x": normal(2, 3, 32)} | ids | partial, num_heads=2,
                           rotary_embedding_dim=6),
        }
    )  # fmt: skip


def test_multimodal_rotary_embedding(check_models):
    def rotary(shape, sections, **attributes):
        tables = {name: table[:, : sum(sections)] for name, table in TABLES.items()}
        inputs = {"x": normal(*shape), "ids": np.random.randint(32, size=(3, 2, 5))} | tables
        return single("MRotaryEmbedding", "x ids cos sin", inputs, mrope_section=sections, **attributes)

    joined, apart = (2, 5, HEADS * SIZE), (2, HEADS, 5, SIZE)
    check_models(
        {
            "runs": rotary(joined, [2, 3, 3], num_heads=HEADS),
            "turns": rotary(apart, [5, 2, 1], mrope_layout=1, interleaved=1),
            "turns that run out": rotary(apart, [1, 4, 3], mrope_layout=1),
            "partial": rotary(joined, [2, 1, 1], num_heads=HEADS, rotary_embedding_dim=8, scale=0.5),
        }
    )


def softmax(logits):
    powers = np.exp(logits - logits.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def test_projected_attention_rotates_and_fills_a_fixed_cache(check_models):
    inputs = {"x": normal(1, 2, 6), "w": normal(6, 3 * SIZE) / 3, "b": normal(3 * SIZE)}
    inputs |= {"past": normal(2, 1, 1, 7, SIZE), "length": np.array(3, np.int32)}
    queries, keys, values = np.split(inputs["x"][0] @ inputs["w"] + inputs["b"], 3, axis=1)
    queries, keys = ((x[:, :8] + 1j * x[:, 8:]) * np.exp(1j * ANGLES[3:5]) for x in (queries, keys))
    queries, keys = (np.hstack([x.real, x.imag]) for x in (queries, keys))
    present = inputs["past"].copy()
    present[:, 0, 0, 3:] = np.pad([keys, values], [(0, 0), (0, 2), (0, 0)])
    logits = np.where(np.tri(2, 7, 3), queries @ present[0, 0, 0].T / 4, -np.inf)
    expected = (softmax(logits) @ present[1, 0, 0])[None].astype(np.float32)
    flags = {"do_rotary": 1, "unidirectional": 1, "past_present_share_buffer": 1}
    case = single("Attention", "x w b - past - length", inputs, 2, num_heads=1, **flags)
    check_models({"rotary": (*case, expected, present)})


def test_attention_aligns_its_masks_with_a_cache_outside_it(check_models):
    inputs = {"q": normal(3, 2, 2, 4), "k": normal(3, 1, 6, 4), "v": normal(3, 1, 6, 4), "n": np.array([5, 1, 0])}
    ahead = np.arange(6) - (np.arange(2)[:, None] + inputs["n"][:, None, None, None] - 2)
    is_valid = np.arange(6) < inputs["n"][:, None, None, None]

    def case(is_visible, **attributes):
        logits = np.where(is_visible, inputs["q"] @ inputs["k"].swapaxes(2, 3) / 2, -1e9)
        expected = (softmax(logits) @ inputs["v"] * is_visible.any(-1, keepdims=True)).astype(np.float32)
        return *single("Attention", "q k v - - - n", inputs, domain="", opset=25, **attributes), expected

    check_models(
        {
            "causal": case(is_valid & (ahead <= 0), is_causal=1),
            "window": case(is_valid & (ahead >= -2) & (ahead <= 1), left_window_size=2, right_window_size=1),
        }
    )


def test_relative_position_bias(check_models):
    table = normal(2, 8)
    inputs = {"table": table.reshape(8, 2), "queries": np.array(1), "keys": np.array(12)}
    # Ahead of the query, distances of 1, 2 to 4, and 5 or more share a bucket when the farthest is 10.
    expected = table[None, :, None, [0, 5, 6, 6, 6, 7, 7, 7, 7, 7, 7, 7]]
    case = single("RelativePositionBias", "table queries keys", inputs, is_bidirectional=1, max_distance=10)
    check_models({"bias": (*case, expected)})
