"""A driver that fails, or has narrow limits, gives the right answer or a message. See devices/faulty_driver.cpp."""

import itertools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

DIGITS = Path(__file__).parents[2] / "models" / "digits"
LAYER = str(Path(os.environ["INFER"]).resolve().with_name("libfaulty_driver.so"))


@pytest.fixture
def check(infer, block):
    """Runs a convolution with the given faults, and checks that its output is what it is without them."""
    np.save("x.npy", np.random.default_rng(0).standard_normal((1, 16, 6, 6), np.float32))
    infer(block, "x.npy", "-o", "y.npy")

    def run(*arguments, status=0, **faults):
        return infer(block, "x.npy", "--expect", "y.npy", *arguments, status=status, OPENCL_LAYERS=LAYER, **faults)

    return run


@pytest.fixture
def block(model):
    weights = np.random.default_rng(0).standard_normal((16, 16, 3, 3), np.float32) / 12
    return model("(float[1, 16, 6, 6] x) => (float[1, 16, 4, 4] y) { y = Conv(x, weights) }", weights=weights)


@pytest.mark.parametrize(
    "function",
    [
        "clBuildProgram",
        "clCreateBuffer",
        "clCreateCommandQueue",
        "clCreateContext",
        "clCreateKernel",
        "clCreateProgramWithBinary",
        "clEnqueueFillBuffer",
        "clEnqueueMapBuffer",
        "clEnqueueNDRangeKernel",
        "clEnqueueReadBuffer",
        "clEnqueueWriteBuffer",
        "clGetDeviceIDs",
        "clGetKernelWorkGroupInfo",
        "clSetKernelArg",
        "clFinish",
    ],
)
@pytest.mark.usefixtures("check")
def test_a_failed_call_never_gives_a_wrong_output(infer, block, function):
    for call in itertools.count(1):
        result = subprocess.run(
            [infer.path, block, "x.npy", "--expect", "y.npy"],
            env=infer.environment | {"OPENCL_LAYERS": LAYER, "FAULT_CALL": f"{function}:{call}"},
            capture_output=True,
            text=True,
            check=False,
        )
        if "injected" not in result.stderr:
            break
        assert result.returncode == 0 or (result.returncode == 4 and "error: " in result.stderr and not result.stdout)
    assert call > 1


def test_a_kernel_that_does_not_build_gives_way(check):
    errors = check("--kernel", "gemm", "--no-cache", FAULT_SOURCE="ROW_BLOCKS").stderr
    assert 'warning: the kernel "gemm' in errors


def test_a_kernel_that_does_not_launch_gives_way(check):
    errors = check("--kernel", "gemm 64x64", "--portable", FAULT_LAUNCH="256").stderr
    assert 'warning: the kernel "gemm 64x64" could not be launched' in errors


def test_a_family_that_the_driver_gets_wrong_gives_way(check):
    faults = {"FAULT_GPU": "1", "FAULT_MISCOMPILE": "float4 right) { return sums + left"}
    arguments = ["--kernel", "gemm", "--portable", "--cache-dir", "miscompiled"]
    assert 'the kernel "gemm" gives a wrong answer' in check(*arguments, **faults).stderr
    # The verdict is kept, so nothing is tried or built again.
    assert "gives a wrong answer" in check(*arguments, **faults, FAULT_SOURCE="__kernel").stderr


def test_when_nothing_builds_the_log_is_shown(check):
    assert "injected" in check("--no-cache", status=4, FAULT_SOURCE="__kernel").stderr.split("error: ", 1)[1]


def test_a_kernels_own_limit_on_work_groups_is_respected(check):
    assert "may have 16" in check("--device", "cpu", FAULT_KERNEL_GROUP="16").stderr


def test_a_run_that_timed_out_is_repeated(check):
    assert "injected" in check(FAULT_TIMEOUT="1").stderr


def test_a_platform_without_devices_is_skipped(check):
    assert "device: " in check(FAULT_EMPTY_PLATFORM="1").stderr


def test_a_model_too_large_for_the_device_is_refused(check):
    assert "has 5000" in check(status=4, FAULT_MEMORY="5000").stderr
    assert "at most 5000" in check(status=4, FAULT_ALLOCATION="5000").stderr


def test_working_memory_is_split_where_one_allocation_is_limited(infer):
    digits = [DIGITS / "digits.onnx", "batch.npy"]
    np.save("batch.npy", np.random.default_rng(0).random((4, 1, 28, 28), np.float32))
    infer(*digits, "-o", "y.npy")
    # Each of the first layers writes 50,176 bytes, and three of those are alive at once.
    assert not infer(*digits, "--expect", "y.npy", OPENCL_LAYERS=LAYER, FAULT_ALLOCATION="60000").returncode


def test_a_new_driver_gets_new_binaries(check, folder):
    def programs_after(**faults):
        check("--cache-dir", "cache", **faults)
        return len(list((folder / "cache" / "programs").iterdir()))

    first = programs_after()
    assert programs_after() == first
    assert programs_after(FAULT_DRIVER="X") == 2 * first


def test_a_binary_that_is_damaged_or_refused_is_rebuilt(check, folder):
    check("--cache-dir", "cache")
    assert "injected" in check("--cache-dir", "cache", FAULT_CALL="clCreateProgramWithBinary:1").stderr
    for program in (folder / "cache" / "programs").iterdir():
        program.write_bytes(program.read_bytes()[:-100])
    check("--cache-dir", "cache")
    # Had the damaged one stayed, this run would need to build from source.
    assert "warning" not in check("--cache-dir", "cache", FAULT_SOURCE="__kernel").stderr


def test_devices_that_would_give_wrong_results_are_refused(check):
    assert "only OpenCL 1.1, and 1.2 is needed" in check(status=4, FAULT_VERSION="OpenCL 1.1").stderr
    assert "65,535 rounds" in check(status=4, FAULT_NAME="llvmpipe", INFER_DEVICE="0").stderr


def test_a_sound_device_passes_its_check(infer):
    report = json.loads(infer("devices", "--check", "--json").stdout)
    assert {"plain", "gemm", "rows"} <= {family["family"] for family in report["families"]}
    assert report["passed"]
    assert [product["precision"] for product in report["products"]] == ["f32", "f16", "int8"]
    assert min(report["memory_gb_per_s"], report["link_gb_per_s"], report["products"][0]["tflops"]) > 0
