"""Limits and folders that the command does not choose."""

import resource
import subprocess
from pathlib import Path

import pytest


@pytest.mark.parametrize("megabytes", [200, 330, 380])
def test_a_limit_on_memory_is_named(infer, negate, megabytes):
    result = subprocess.run(
        [infer.path, negate, "x:=1", "--no-cache"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (megabytes << 20, megabytes << 20)),
        env=infer.environment | {"POCL_KERNEL_CACHE": "0"},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (result.returncode, "ulimit -v" in result.stderr, "-1 -1 -1" in result.stdout) in [
        (4, True, False),
        (0, False, True),
    ], result.stderr


def test_a_home_that_cannot_be_written_to(infer, negate, folder):
    # Not even root can make a folder in a file.
    Path("home").touch()
    Path("scratch").mkdir()
    variables = {"HOME": str(folder / "home"), "XDG_CACHE_HOME": "", "TMPDIR": str(folder / "scratch")}
    assert "-1 -1 -1" in infer(negate, "x:=1", INFER_CACHE_DIR="", **variables).stdout
    assert not list(Path("scratch").glob("infer-*"))
