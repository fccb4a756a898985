"""Every command that the docs and the help show is run, on small stand-ins for its files."""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest
from stand_ins import save_stand_ins
from test_command_line import commands

SOURCE = Path(__file__).resolve().parents[2]
PAGES = [SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md"))]
# A line of a code block, or a table's cell that names a model.
EXAMPLE = re.compile(r"^ {4,}(?:\$ )?(infer \S+ ?.*)$|\| `(infer [^`]*\.onnx[^`]*)`", re.MULTILINE)
# Timing is cut short, and "model.onnx" stands for whichever model suits the inputs.
PRELUDE = r"""
set -o pipefail
infer() {
  case "$*" in
    bench*) set -- "$@" --warmup 0 --iterations 1 ;;
    tune*) set -- "$@" --budget 0 ;;
    *token_type_ids*) set -- "${@/model.onnx/encoder.onnx}" ;;
    *input_ids=*) set -- "${@/model.onnx/encoder.onnx}" token_type_ids:=0 ;;
  esac
  "$INFER" "${@/#\/usr\/share\/infer/$DIGITS}"
}
"""


def run_examples(infer, text):
    # Language models need the Python package, whose tests run these commands.
    examples = [block or cell for block, cell in EXAMPLE.findall(text) if "smollm2/" not in block]
    environment = infer.environment | {"INFER": infer.path, "DIGITS": str(SOURCE / "models/digits")}
    for example in examples:
        result = subprocess.run(
            ["bash", "-c", PRELUDE + example], env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, f"{example}\n{result.stderr}"
    return examples


@pytest.fixture(autouse=True)
def stand_ins():
    save_stand_ins()


def test_the_docs(infer):
    assert len(run_examples(infer, "\n".join(page.read_text() for page in PAGES))) > 30


def test_the_help(infer):
    helps = [infer("help", command).stdout.partition("Examples:")[2] for command in commands(infer)]
    assert len(run_examples(infer, textwrap.indent("".join(helps), "  ").replace("--device gpu", "--device cpu"))) > 20
