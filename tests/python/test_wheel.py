"""A clone's wheel works in a new environment, on its own libraries."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]


def run(*command, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="needs a git checkout")
def test_wheel(folder):
    # With this build's settings, ccache has the engine's objects already.
    names = "COMPILE_WARNING_AS_ERROR|CXX_COMPILER|CXX_COMPILER_LAUNCHER|CXX_FLAGS[A-Z_]*|UNITY_BUILD"
    cache = Path(os.environ["INFER"]).with_name("CMakeCache.txt").read_text()
    clone = folder / "clone"
    cache = cache.replace(f"CCACHE_BASEDIR={SOURCE}", f"CCACHE_BASEDIR={clone}")
    settings = [
        f'set({name} "{value}" CACHE STRING "")\n'
        for name, value in re.findall(rf"^(CMAKE_(?:{names})):\w+=(.*)", cache, re.MULTILINE)
    ]
    (folder / "settings.cmake").write_text("".join(settings))
    run("git", "clone", "--depth", 1, SOURCE.as_uri(), clone)
    run(clone / "scripts/wheel", sys.executable, CMAKE_ARGS=f"-C{folder}/settings.cmake")

    [wheel] = clone.glob("build-wheel/dist/*manylinux*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", "user")
    run(sys.executable, "-m", "pip", "--python", "user/bin/python", "install", "--no-compile", wheel)
    shutil.rmtree(clone)

    digit = SOURCE / "models/digits/digits.onnx", SOURCE / "models/digits/seven.bin"
    assert run("user/bin/python", SOURCE / "examples/classify.py", *digit) == "7\n"
    assert json.loads(run("user/bin/infer", *digit, "--top", 1, "--json"))["outputs"][0]["top"][0]["index"] == 7
    assert "--top-p" in run("user/bin/infer", "generate", "--help")
    asks_version = "import importlib.metadata as m, onnxruntime as o; print(m.version('onnxruntime') == o.__version__)"
    assert run("user/bin/python", "-m", "infer.onnxruntime", "-c", asks_version) == "True\n"

    [package] = folder.glob("user/lib/*/site-packages/infer")
    assert (package / "py.typed").exists()
    for binary in package / "infer", *package.glob("_native*.so"):
        outside = set(re.findall(r"=> /(?:usr/)?lib\S*/(lib[^./]+)", run("ldd", binary)))
        assert outside <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "libstdc++", "libz"}
