"""Each way of installing gives a program that classifies the sample digit from outside the checkout."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]


def run(*command):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def build(infer):
    return Path(infer.path).parent


@pytest.fixture
def check(infer):
    def check_prefix(prefix):
        share = Path(prefix, "share/infer")
        flags = ["--top", 1, "--json", "--cache-dir", infer.environment["INFER_CACHE_DIR"]]
        report = json.loads(run(Path(prefix, "bin/infer"), share / "digits.onnx", share / "seven.bin", *flags))
        assert report["outputs"][0]["top"][0]["index"] == 7
        assert Path(prefix, "share/doc/infer/LICENSE").exists()
        assert [header.name for header in Path(prefix).rglob("*.hpp")] == ["infer.hpp"]

    return check_prefix


def test_archive(build, check, folder):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", "TGZ", "-B", folder)
    [archive] = folder.glob("*.tar.gz")
    run("tar", "xf", archive)
    check(archive.name.removesuffix(".tar.gz"))


def test_programs_build_against_the_installed_library(infer, build, folder, monkeypatch):
    run("cmake", "--install", build, "--prefix", folder / "first")
    prefix = Path("first").rename("moved").resolve()
    [library] = prefix.rglob("libinfer.so")
    assert all(name.startswith("infer_") for name in run("nm", "-D", "--defined-only", "-j", library).split())

    run("cmake", "-S", SOURCE / "examples", "-B", "examples", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "examples")
    monkeypatch.setenv("PKG_CONFIG_PATH", str(library.parent / "pkgconfig"))
    flags = [*run("pkg-config", "--cflags", "--libs", "infer").split(), f"-Wl,-rpath,{library.parent}"]
    run("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", SOURCE / "examples/classify.c", *flags, "-o", "c")

    monkeypatch.setenv("INFER_CACHE_DIR", os.fspath(infer.environment["INFER_CACHE_DIR"]))
    for program in ("examples/classify_c", "examples/classify_cpp", "./c"):
        assert run(program, prefix / "share/infer/digits.onnx", prefix / "share/infer/seven.bin") == "7\n"


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs Debian's packaging tools")
def test_debian_package(build, check, folder):
    run("cpack", "--config", build / "CPackConfig.cmake", "-G", "DEB", "-B", folder)
    [package] = folder.glob("*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert all(library in depends for library in ["libopencl", "libprotobuf", "libturbojpeg", "libzip"])
    run("dpkg-deb", "--extract", package, "root")
    check("root/usr")


@pytest.mark.skipif(not (SOURCE / ".git").exists(), reason="needs a git checkout")
def test_clone(build, check, folder):
    # With this build's settings, ccache has every object already.
    names = "BUILD_TYPE|COMPILE_WARNING_AS_ERROR|CXX_COMPILER|CXX_COMPILER_LAUNCHER|CXX_FLAGS[A-Z_]*"
    settings = re.findall(rf"^CMAKE_(?:{names}):.*", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
    clone = folder / "clone"
    flags = ["-D" + setting.replace(f"CCACHE_BASEDIR={SOURCE}", f"CCACHE_BASEDIR={clone}") for setting in settings]

    run("git", "clone", "--depth", 1, SOURCE.as_uri(), clone)
    run("cmake", "-S", clone, "-B", clone / "build", "-G", "Ninja", "-DINFER_BUILD_TESTS=OFF", *flags)
    run("cmake", "--build", clone / "build", "--parallel", 2)
    run("cmake", "--install", clone / "build", "--prefix", folder / "prefix")
    shutil.rmtree(clone)
    check("prefix")
    assert "_infer" in Path("prefix/share/bash-completion/completions/infer").read_text()
