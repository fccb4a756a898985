"""The Python examples of the guides, on the stand-ins that their commands are tested with."""

import re
import runpy
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["photos", "detection", "tables", "audio"])
def test_the_example_runs(page, capsys):
    runpy.run_path(SOURCE / "tests/tools/stand_ins.py")["save_stand_ins"]()
    [example] = re.findall(r"```python\n(.*?)```", (SOURCE / f"docs/{page}.md").read_text(), re.DOTALL)
    Path("example.py").write_text(example)
    runpy.run_path("example.py")
    assert capsys.readouterr().out
