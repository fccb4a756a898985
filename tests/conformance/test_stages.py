"""Shapes and branches that depend on data. The runs of one test share an engine, so later ones meet its cache."""

import numpy as np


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
