"""Shapes and branches that depend on data. The runs of one test share an engine, so later ones meet its cache."""

import numpy as np
import pytest


def test_each_run_takes_its_own_branch(check):
    graph = """(float[100] x) => (float[] y) <float zero = {0}> {
        shared = Tanh(x)  total = ReduceSum<keepdims=0>(shared)  positive = Greater(total, zero)
        y = If<then_branch = yes () => (float[] a) { a = Mul(shared, total) },
               else_branch = no () => (float[] b) { b = Concat<axis=0>(shared, x) }>(positive) }"""
    check(graph, *({"x": np.linspace(0, end, 100)} for end in (1, -1, 2, -3)))


def test_the_number_of_results_follows_the_data(check):
    graph = """(float[10,10] x) => (float[] y, float[] doubled) <float limit = {1.5}> {
        doubled = Add(x, x)  large = Greater(doubled, limit)  places = NonZero(large)  rows = Transpose(places)
        y = GatherND(doubled, rows) }"""
    check(graph, {}, {"x": np.zeros((10, 10))}, {"x": np.eye(10)}, {"x": np.eye(10)[::-1] * 2})


def test_equally_many_detections_can_be_other_ones(check):
    graph = """(float[1,3,4] boxes, float[1,1,3] scores) => (int64[] kept, int64[] twice)
        <int64[1] most = {5}, float[1] overlap = {0.5}> {
        kept = NonMaxSuppression(boxes, scores, most, overlap)  twice = Add(kept, kept) }"""
    boxes = [[[0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]]
    check(graph, *({"boxes": boxes, "scores": [[scores]]} for scores in ([3, 2, 1], [1, 2, 3])), {})


def test_a_loop_ends_when_the_data_says(check):
    graph = """(float[80] x) => (float[] y, float[] sums) <float limit = {1000}, bool go = {1}> {
        y, sums = Loop<body = step (int64 i, bool c, float[80] a) => (bool more, float[80] b, float sum) {
            b = Add(a, a)  sum = ReduceSum<keepdims=0>(b)  more = Less(sum, limit) }>("", go, x) }"""
    check(graph, *({"x": np.full(80, start)} for start in (1, 4, 1.1)))


def test_a_loop_may_change_shapes_or_not_run(check):
    graph = """(int64 trips, float[2] x) => (float[] y) <bool go = {1}> {
        y = Loop<body = step (int64 i, bool c, float[N] a) => (bool more, float[M] b) {
            more = Identity(c)  b = Concat<axis=0>(a, x) }>(trips, go, x) }"""
    check(graph, {"trips": 3}, {"trips": 0}, {"trips": 3})


@pytest.mark.parametrize("layer, gates", [("GRU", 3), ("LSTM", 4)])
def test_a_long_recurrence_is_not_unrolled(check, layer, gates):
    graph = f"""(float[300,2,3] x, float[2,{2 * gates},3] w, float[2,{2 * gates},2] r, int32[2] lengths)
        => (float[] y, float[] last) {{
        y, last = {layer}<hidden_size=2, direction="bidirectional">(x, w, r, "", lengths) }}"""
    check(graph, {"lengths": [300, 41]}, {"lengths": [7, 299]}, constants="w r", flags=["--max-nodes", "1000"])


def test_a_long_scan_is_not_unrolled(check):
    graph = """(float[3] first, float[3,999] x) => (float[] total, float[] totals) {
        total, totals = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[1],
            body = step (float[3] a, float[3] row) => (float[3] b, float[3] kept) {
                b = Add(a, row)  kept = Sub(b, first) }>(first, x) }"""
    check(graph, flags=["--max-nodes", "200"])


def test_a_long_loop_counts_and_swaps_its_state(check):
    graph = """(int64 trips, float[2] x, float[2] z, float[500,2] table) => (float[] y, float[] w, float[] all)
        <bool go = {1}> {
        y, w, all = Loop<body = step (int64 i, bool c, float[2] a, float[2] b)
                => (bool more, float[2] next_a, float[2] next_b, float[2] kept) {
            more = Identity(c)  row = Gather(table, i)  next_a = Add(b, row)  next_b = Identity(a)  kept = Identity(b)
        }>(trips, go, x, z) }"""
    check(graph, {"trips": 500}, {"trips": 3}, {"trips": 0}, {"trips": 500}, flags=["--max-nodes", "500"])


def test_a_long_loop_whose_counter_places_a_slice_is_unrolled(check):
    graph = """(float[140] x, float[2] first) => (float[] y)
        <int64 trips = {130}, int64[1] two = {2}, int64[1] axes = {0}> {
        y = Loop<body = step (int64 i, bool c, float[2] a) => (bool more, float[2] b) {
            more = Identity(c)  start = Unsqueeze(i, axes)  end = Add(start, two)  part = Slice(x, start, end)
            shares = Softmax(a)  b = Add(shares, part) }>(trips, "", first) }"""
    check(graph)


def test_each_step_of_a_long_loop_draws_other_numbers(check):
    graph = """(int64 trips) => (int64[] count) {
        draws = Loop<body = step (int64 i, bool c) => (bool more, float[1] draw) {
            more = Identity(c)  draw = RandomUniform<shape=[1]>() }>(trips, "")
        distinct = Unique(draws)  count = Shape(distinct) }"""
    check(graph, {"trips": 140}, expected=[[140]])
