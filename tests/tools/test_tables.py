"""A CSV file scored row by row."""

import csv
from pathlib import Path

import numpy as np
import onnx
import pytest
from long_models import cost
from numpy.testing import assert_allclose


def scored(infer, path, text, *flags):
    Path("table.csv").write_bytes(text.encode())
    infer(path, "table.csv", "-o", "scored.csv", *flags)
    return rows_of("scored.csv")


def rows_of(name):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))


@pytest.fixture
def columns(model):
    return model("""(float[n, 1] Size__cm_, int64[n, 1] count, string[n, 1] name)
        => (string[n, 1] echo, float[n, 1] y) {
        echo = Identity(name)  real = Cast<to = 1>(count)  y = Mul(Size__cm_, real) }""")


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3\n,,\n4,NA,6e3\n",
        '\ufeffa,"b, c",d\r\n1.5, -2 ,"3"\r\n,,\r\n\r\n4,,6000,\r\n\r\n',
        "sep=;\na;b;c\n1,5;-2;3\n;;\n4;#N/A;6000",
        ",0,1,2\n0,1.5,-2,3\n1,,,\n2,4,,6000\n",
        "a\tb\tc\r1.5\t-2\t3\r\t\t\r4\t\t6000\r",
        "1.5  -2 3\nnan nan nan\n4 nan 6000\n",
    ],
    ids=["bare", "Excel", "decimal commas", "pandas", "tabs", "NumPy"],
)
def test_columns_in_order(infer, negate, text):
    expected = [["y_0", "y_1", "y_2"], ["-1.5", "2", "-3"], ["", "", ""], ["-4", "", "-6000"]]
    assert scored(infer, negate, text, "--batch", 3) == expected


def test_columns_by_name_and_text_that_stays_text(infer, columns):
    names = ["=1+1", " @x", "-5", "-A1", 'two\nlines, "quoted"', "", " café "]
    with Path("table.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "name", "count", "size (cm)"], *(["x", name, 2.0, 0.1] for name in names)])
    assert infer.json(columns, "table.csv", "-o", "scored.csv")["rows"] == len(names)
    safe = ["'=1+1", "' @x", "-5", "'-A1", *names[4:]]
    assert rows_of("scored.csv") == [["echo", "y"], *([name, "0.2"] for name in safe)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"name,count\na,1\n", 'no column for "Size__cm_"'),
        (b"name,count,count,Size__cm_\n", '2 columns that could be "count"'),
        (b"name,count,Size__cm_\na,1,2\nb,1,big\n", 'line 3, column "Size__cm_": "big"'),
        (b"name,count,Size__cm_\na,,2\n", "missing value"),
        (b"name,count,Size__cm_\na,1.5,2\n", "does not fit in i64"),
        (b"name,count,Size__cm_\na,1\n", "line 2: it has 2 cells"),
        (b'name,count,Size__cm_\na,1,"1,234"\n', "ambiguous"),
        (b'name,count,Size__cm_\n"a,1,2\n', "line 2: a quote is never closed"),
        (b"name,count,Size__cm_\ncaf\xe9,1,2\n", "not UTF-8"),
        (b"", "empty"),
    ],
)
def test_a_bad_table_leaves_the_earlier_file(infer, columns, text, message):
    Path("table.csv").write_bytes(text)
    Path("scored.csv").write_text("precious")
    assert message in infer.error(columns, "table.csv", "-o", "scored.csv")
    assert Path("scored.csv").read_text() == "precious"


def test_other_widths(infer, model, negate):
    Path("table.csv").write_text("a,b,c,target\n1,2,3,0\n")
    assert "has 4 columns" in infer.error(negate, "table.csv", "-o", "scored.csv")
    assert scored(infer, negate, "a,b,c\n") == [["y_0", "y_1", "y_2"]]
    single = model("(float[2, 1] x) => (float[2, 1] y) { y = Neg(x) }")
    assert scored(infer, single, "x\n1\n\n3\n\n") == [["y"], ["-1"], [""], ["-3"]]


def test_classes_name_their_columns(infer):
    graph = """(float[n, 2] x) => (seq(map(string, float)) p) {
        p = ai.onnx.ml.ZipMap<classlabels_strings = ["cat", "dog"]>(x) }"""
    header = '<ir_version: 8, opset_import: ["" : 17, "ai.onnx.ml" : 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} model {graph}"), "model.onnx")
    assert scored(infer, "model.onnx", "0.25,0.75\n") == [["p_cat", "p_dog"], ["0.25", "0.75"]]


def test_rows_that_would_change_one_another_run_alone(infer, model):
    path = model("(float[n, 2] x) => (float[n, 2] y) { top = ReduceMax(x) y = Div(x, top) }")
    assert scored(infer, path, "1,2\n2,8\n")[1:] == [["0.5", "1"], ["0.25", "1"]]


def test_arrays_and_folders_go_to_a_table_too(infer, negate):
    Path("in").mkdir()
    for name in ["a", "b"]:
        np.save(f"in/{name}.npy", np.float32([[1, 2, 3]]))
    Path("labels.txt").write_text("x\ny\nz\n")
    infer(negate, "in", "--labels", "labels.txt", "-o", "scored.csv")
    row = ["-1", "-2", "-3"]
    assert rows_of("scored.csv") == [["sample", "y_x", "y_y", "y_z"], ["in/a.npy", *row], ["in/b.npy", *row]]


def test_memory_does_not_grow_with_the_rows(infer, columns):
    def peak(rows):
        lines = (f"customer number {row:030},{row},0.5\n" for row in range(rows))
        Path("table.csv").write_text("name,count,Size__cm_\n" + "".join(lines))
        cache = infer.environment["INFER_CACHE_DIR"]
        return cost(infer.path, columns, "table.csv", "-o", "scored.csv", "--cache-dir", cache)[1]

    peak(20_000)  # This one builds the kernels.
    assert -peak(50_000) + peak(250_000) < 8
    assert_allclose([float(row[1]) for row in rows_of("scored.csv")[1:]], np.arange(250_000) / 2)
