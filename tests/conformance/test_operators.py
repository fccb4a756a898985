"""What ONNX's own suite leaves out, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from conftest import normal, single

MICROSOFT = {
    "FusedConv": """(float[1,2,5,5] x, float[3,2,3,3] w, float[3] b, float[1,3,3,3] z) => (float[] y) {
        y = com.microsoft.FusedConv<activation="HardSigmoid", activation_params=[0.3, 0.4]>(x, w, b, z) }""",
    "FusedGemm": """(float[2,3] x, float[4,3] w) => (float[] y, float[] z) {
        y = com.microsoft.FusedGemm<transB=1, activation="LeakyRelu", activation_alpha=0.2>(x, w)
        z = com.microsoft.FusedGemm<transB=1, activation="Selu", activation_alpha=2.0, activation_gamma=3.0>(x, w) }""",
    "bytes with their channels last": """(uint8[1,4,3,2] x, uint8[3,2,2,2] w, uint8[2,5] m, float[5] c)
        => (uint8[] a, uint8[] b, uint8[] d, float[] e) <float s = {0.7}, float t = {0.13}, uint8 z = {1},
        uint8 middle = {100}, bool[2] mask = {1, 0}> {
        a = com.microsoft.QLinearConv<channels_last=1, pads=[1,0,0,1]>(x, s, z, w, s, z, t, middle)
        b = com.microsoft.NhwcMaxPool<kernel_shape=[2,2], strides=[2,2], ceil_mode=1>(x)
        d = com.microsoft.QLinearWhere(mask, x, s, z, x, t, z, t, middle)
        e = com.microsoft.MatMulIntegerToFloat(x, m, s, t, z, z, c) }""",
    "QEmbedLayerNormalization": """(int32[2,3] ids, uint8[3,8] words, uint8[5,8] places, uint8[8] g, uint8[8] b)
        => (float[] y, int32[] n) <float s = {0.7}, float t = {0.3}, uint8 z = {1}, uint8 u = {0}> {
        y, n = com.microsoft.QEmbedLayerNormalization(ids, , words, places, , g, b, , s, t, , t, s, z, u, , z, u) }""",
    "CDist": """(float[3,4] a, float[2,4] b) => (float[] y) { y = com.microsoft.CDist<metric="euclidean">(a, b) }""",
    "FusedMatMul": """(float[3,2,4] a, float[2,5,3] b) => (float[] y) {
        y = com.microsoft.FusedMatMul<transBatchA=1, transA=1, transB=1, alpha=0.5>(a, b) }""",
    "Gelu": """(float[2,5] x, float[5] bias) => (float[] a, float[] b, float[] c, float[] d) {
        a = com.microsoft.Gelu(x)  b = com.microsoft.FastGelu(x, bias)
        c = com.microsoft.BiasGelu(x, bias)  d = com.microsoft.QuickGelu<alpha=1.5>(x) }""",
    "SkipLayerNormalization": """(float[2,3,8] x, float[2,3,8] s, float[8] g, float[8] b, float[8] c)
        => (float[] y, float[] total, float[] z) {
        y, , , total = com.microsoft.SkipLayerNormalization(x, s, g, b, c)
        z = com.microsoft.SkipSimplifiedLayerNormalization(x, s, g) }""",
    "EmbedLayerNormalization": """(int32[2,3] ids, int32[2,3] kinds, float[3,8] words, float[5,8] places,
        float[3,8] segments, float[8] g, float[8] b) => (float[] y, int32[] n) <int32[2,3] mask = {1,1,0,1,1,1}> {
        y, n = com.microsoft.EmbedLayerNormalization(ids, kinds, words, places, segments, g, b, mask) }""",
    "Attention": """(float[2,3,4] x, float[4,12] w, float[12] b, float[2,2,2,2,2] past, float[2,2,3,3] bias)
        => (float[] y, float[] z, float[] present) <int32[2] ends = {2, 3}, int32[2,5] mask = {1,0,1,1,1,1,1,1,1,0}> {
        y = com.microsoft.Attention<num_heads=2>(x, w, b, ends, , bias)
        z, present = com.microsoft.Attention<num_heads=2, unidirectional=1>(x, w, b, mask, past) }""",
    "MultiHeadAttention": """(float[2,3,4] q, float[2,3,4] k, float[2,3,4] v, float[12] b, float[2,2,1,2] pk,
        float[2,2,1,2] pv) => (float[] y, float[] z, float[] keys, float[] values) <int32[2,3] mask = {1,1,0,1,0,1}> {
        y = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, v, b, mask)
        z, keys, values = com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>(q, k, v, , , , pk, pv) }""",
    "QLinear": """(uint8[1,2,4] a, uint8[1,2,4] b) => (uint8[] c, uint8[] d, uint8[] e, uint8[] f, uint8[] g)
        <float s = {0.7}, float t = {0.013}, uint8 z = {1}, uint8 m = {100}> {
        c = com.microsoft.QLinearAdd(a, s, z, b, t, m, t, m)  d = com.microsoft.QLinearMul(a, s, z, b, t, m, t, m)
        e = com.microsoft.QLinearSigmoid(a, s, z, t, z)  f = com.microsoft.QLinearGlobalAveragePool(a, s, z, t, m)
        g = com.microsoft.QLinearConcat<axis=1>(t, m, a, s, z, b, t, m) }""",
}

STANDARD = {
    "LSTM": """(float[5,3,4] x, float[2,8,4] w, float[2,8,2] r, float[2,16] b, float[2,3,2] h, float[2,3,2] c,
        float[2,6] p) => (float[] y, float[] yh, float[] yc) <int32[3] lengths = {5, 2, 3}> {
        y, yh, yc = LSTM<hidden_size=2, direction="bidirectional", clip=2.0>(x, w, r, b, lengths, h, c, p) }""",
    "GRU": """(float[40,1,4] x, float[1,9,4] w, float[1,9,3] r, float[1,18] b) => (float[] y, float[] z) {
        y = GRU<hidden_size=3, direction="reverse", linear_before_reset=1>(x, w, r, b)
        z = GRU<hidden_size=3, activations=["HardSigmoid", "ScaledTanh"], activation_alpha=[0.3, 0.9],
                activation_beta=[0.4, 0.6]>(x, w, r, b) }""",
    "ConvTranspose": """(float[2,4,3,4] x, float[4,3,2,3] w, float[6] b) => (float[] y, float[] z) {
        y = ConvTranspose<group=2, strides=[2,3], dilations=[2,1], pads=[1,0,0,2], output_padding=[1,0]>(x, w, b)
        z = ConvTranspose<group=2, strides=[2,2], auto_pad="SAME_LOWER">(x, w) }""",
    "pools": """(float[2,3,7,6] x) => (float[] a, int64[] places, float[] b, float[] c)
        <float[2,5] regions = {0, 1, 1, 4, 5, 1, -1.5, 2, 9, 3}> {
        a, places = MaxPool<kernel_shape=[3,2], strides=[2,2], pads=[1,0,1,1]>(x)  b = GlobalLpPool<p=3>(x)
        c = MaxRoiPool<pooled_shape=[2,3]>(x, regions) }""",
    "RoiAlign": """(float[2,2,9,8] x) => (float[] y)
        <float[3,4] regions = {0, 0, 7, 8, 2.5, 1, 3, 6.5, -3, 4, 12, 5}, int64[3] images = {1, 0, 1}> {
        y = RoiAlign<output_height=2, output_width=3>(x, regions, images) }""",
    "Einsum": """(float[2,3,4] a, float[4,5] b, float[1,5,5] c) => (float[] y, float[] z) {
        y = Einsum<equation="...ij,jk,...kk->...i">(a, b, c)  z = Einsum<equation="bij,ja">(a, b) }""",
    "Det": "(float[2,6,6] x) => (float[] y) { y = Det(x) }",
    "Pad": """(float[3,4] x, float fill) => (float[] y, float[] z) <int64[4] pads = {2, -1, 1, 3}> {
        y = Pad(x, pads, fill)  z = Pad<mode="edge">(x, pads) }""",
    "a corner of ScatterElements": """(float[4,5] x, int64[1,3] places, float[1,3] updates) => (float[] y) {
        y = ScatterElements(x, places, updates) }""",
    "integers": """(int64[4] x) => (int64[] a, int64[] b, int64[] c) <int64 big = {9007199254740993}, int64 d = {-7}> {
        a = Add(x, big)  b = Mod(a, d)  c = Pow(d, x) }""",
    "Scan": """(float[2] start, float[2,5] x) => (float[] last, float[] all) {
        last, all = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
            body = step (float[2] s, float[2] e) => (float[2] t, float[2] u) { t = Add(s, e)  u = Mul(t, start) }
        >(start, x) }""",
    "functions": """(float[3] x) => (float[] y, float[] z) { y = local.Leak<slope=0.5>(x)  z = local.Leak(x) }
        <domain: "local", opset_import: ["" : 21]>
        Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""",
    "Scaler": "(float[2,2] x) => (float[] y) { y = ai.onnx.ml.Scaler<offset=[1.0, 2.0], scale=[3.0, 4.0]>(x) }",
}


@pytest.mark.parametrize("graph", (MICROSOFT | STANDARD).values(), ids=(MICROSOFT | STANDARD).keys())
def test_operator(check, graph):
    check(graph)


@pytest.mark.parametrize("kernel", ["lines alone", "lines shared"])
def test_long_lines(check, kernel):
    graph = """(float[3,1000,2] x, int64[3,700,2] places, float[3,700,2] updates)
        => (float[] sums, float[] best, int64[] order, float[] added) <int64 one = {1}, int64[1] k = {777}> {
        sums = CumSum(x, one)  rounded = Round(x)  best, order = TopK<axis=1>(rounded, k)
        added = ScatterElements<axis=1, reduction="add">(x, places, updates) }"""
    places = np.random.default_rng(1).integers(-1000, 1000, (3, 700, 2))
    check(graph, {"places": places}, flags=["--kernel", kernel])


@pytest.mark.parametrize("zero_points", ["", "zeros"])
def test_weights_of_four_bits(check, zero_points):
    graph = f"""(float[2,40] x, uint8[3,3,8] w, float[9] scales, uint8[6] zeros) => (float[] y) {{
        y = com.microsoft.MatMulNBits<K=40, N=3, bits=4, block_size=16>(x, w, scales, {zero_points or '""'}) }}"""
    codes = np.random.default_rng(0).integers(0, 256, 72)
    check(graph, {"w": codes.reshape(3, 3, 8), "zeros": codes[:6]}, constants="w scales zeros")


def test_fusions_equal_their_parts(check):
    """ONNX Runtime has no kernels for these on a CPU, so the model takes the differences itself."""
    graph = """(float[2,2,2,4] x, float[4] g, float[4] b, float[2,4] skip, float[4,4] w)
        => (float norm, float gelu, float shares, float added, float convolved)
        <int64[2] inner = {1, 2}, int64[4] square = {4, 4, 1, 1}> {
        y, total = com.microsoft.SkipGroupNorm<groups=2, activation=0>(x, g, b, skip, b)
        spread = Unsqueeze(skip, inner)  whole = Sum(x, spread, b)  first = Transpose<perm=[0,3,1,2]>(whole)
        normal = GroupNormalization<num_groups=2>(first, g, b)  last = Transpose<perm=[0,2,3,1]>(normal)
        norm = local.Gap(y, last)  joined = com.microsoft.BiasAdd(x, b, spread)  added = local.Gap(joined, total)
        fused = com.microsoft.GemmFastGelu(x, w, b)  product = MatMul(x, w)  biased = Add(product, b)
        apart = Gelu<approximate="tanh">(biased)  gelu = local.Gap(fused, apart)
        p = com.microsoft.BiasSoftmax<axis=3, is_inner_broadcast=0>(product, b)  q = Softmax(biased)
        shares = local.Gap(p, q)  turned = Transpose(w)  filters = Reshape(turned, square)
        c = com.microsoft.NhwcFusedConv<activation="Relu">(x, filters, b)  r = Relu(biased)
        convolved = local.Gap(c, r) }
        <domain: "local", opset_import: ["" : 21]>
        Gap (a, b) => (gap) { d = Sub(a, b)  gap = ReduceL2<keepdims=0>(d) }"""
    check(graph, expected=[0] * 5, flags=["--atol", "1e-4"])


def test_gathers_from_quantized_blocks(check_models):
    def case(data, scales, zeros=None, **attributes):
        inputs = {"data": data, "indices": np.array([[3, -1], [0, 40]]), "scales": normal(*scales)}
        inputs |= {} if zeros is None else {"zeros": zeros}
        model, _ = single("GatherBlockQuantized", "data indices scales zeros", inputs, block_size=16, **attributes)
        for port in [port for port in model.graph.input if port.name != "indices"]:
            model.graph.initializer.append(onnx.numpy_helper.from_array(inputs[port.name], port.name))
            model.graph.input.remove(port)
        return model, {"indices": inputs["indices"]}

    codes = np.random.randint(0, 256, (20, 24), np.uint8)
    signed = (codes // 16 - 8).astype(np.int8).astype(ml_dtypes.int4)
    check_models(
        {
            "packed": case(codes, (20, 3)),
            "zero points": case(codes, (20, 3), codes[:, :2]),
            "bytes": case(codes, (20, 2), bits=8),
            "two bits": case(codes, (20, 6), bits=2),
            "signed": case(signed, (20, 2), signed[:, :2]),
            "along the blocks": case(signed, (2, 24), quantize_axis=0),
            "columns": case(signed, (2, 24), quantize_axis=0, gather_axis=1),
        }
    )


def test_fourier_transforms_of_any_length(check_models):
    def case(length, parts, **attributes):
        x = normal(2, length, parts)
        signal = x[..., 0] + 1j * x[..., -1] * (parts - 1)
        y = np.fft.ifft(signal) if attributes.get("inverse") else np.fft.fft(signal)
        y = y[:, : length // 2 + 1] if attributes.get("onesided") else y
        return *single("DFT", "x", {"x": x}, domain="", **attributes), np.stack([y.real, y.imag], 2).astype(np.float32)

    # As one matrix, the last would need 160 GB.
    check_models(
        {"400": case(400, 1, onesided=1), "inverse": case(3 * 67, 2, inverse=1), "prime": case(100003, 2)},
        "--atol",
        "2e-3",
    )


def test_text_is_tokenized_in_any_script(check):
    graph = """(string[3] x) => (string[] words, string[] parts, string[] letters) {
        words = com.microsoft.Tokenizer<mark=1, mincharnum=2, pad_value="#", tokenexp="[^ ,]+">(x)
        parts = com.microsoft.Tokenizer<mark=0, mincharnum=1, pad_value="", separators=[" +", ","]>(x)
        letters = com.microsoft.Tokenizer<mark=0, mincharnum=1, pad_value="#", separators=[""]>(x) }"""
    check(graph, {"x": ["é  très,bon", "", "a 你好"]})


def test_tokens_are_hashed(check):
    graph = """(string[4] x, int32[2] n) => (int32[] a, uint32[] b) {
        a = com.microsoft.MurmurHash3<positive=0, seed=7>(x)  b = com.microsoft.MurmurHash3(n) }"""
    check(graph, {"x": ["", "four", "très long", "ab"], "n": [3, -1]})


def test_case_changes_beyond_ascii(check):
    graph = (
        """(string[2] x) => (string[] y) { y = StringNormalizer<case_change_action="LOWER", stopwords=["ÜBER"]>(x) }"""
    )
    check(graph, {"x": ["ÉTÉ Дом", "über"]}, expected=[["été дом"]])


def test_random_numbers_have_their_moments(check):
    graph = """() => (float[1] centre, float[1] square, float[1] middle, float[1] ones)
        <float[1,2] logits = {0, 1.0986123}> {
        x = RandomNormal<shape=[100000], mean=1.0, scale=2.0>()  centre = ReduceMean(x)
        squares = Mul(x, x)  square = ReduceMean(squares)
        u = RandomUniform<shape=[100000], low=2.0, high=4.0>()  middle = ReduceMean(u)
        m = Multinomial<sample_size=100000>(logits)  f = Cast<to=1>(m)  last = Constant<value_ints=[1]>()
        ones = ReduceMean<keepdims=0>(f, last) }"""
    check(graph, expected=[[1], [5], [3], [0.75]], flags=["--rtol", "0.02"])


def test_casts_to_and_from_strings(check):
    graph = """(float[5] x, int64[2] n) => (string[] texts, string[] counts, float[] reals, int64[] integers)
        <string[4] spelled = {"1e-5", "+INF", "nan", "-2.5"}, string[3] whole = {"9007199254740993", "-7", "100.5"}> {
        texts = Cast<to=8>(x)  counts = Cast<to=8>(n)  reals = Cast<to=1>(spelled)  integers = Cast<to=7>(whole) }"""
    check(graph, {"x": [0.1, -3, 314.25, np.nan, -np.inf], "n": [2**53 + 1, -1]})
