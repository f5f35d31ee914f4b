"""The main job against the real PyPI."""

import subprocess
import sys

import pytest

from tests.support.project import CLUSTER, DESKTOP, NANO, ORIN, manifest, run, solution, versions

pytestmark = pytest.mark.network

VISION = [
    *("torch", "torchvision", "numpy", "pillow", "opencv-python-headless", "pyyaml", "tqdm"),
    *("scipy", "pandas", "matplotlib", "scikit-learn", "onnx", "timm"),
]


@pytest.mark.parametrize("other", [ORIN, f'{CLUSTER}sources = ["pypi"]'], ids=["orin", "centos"])
def test_a_vision_project_shows_no_difference(envgen, other):
    manifest(VISION, DESKTOP, 'sources = ["pypi"]', other)
    assert envgen("lock").code == 0
    report = envgen("parity", "--json").json
    assert report["different"] == []
    assert set(VISION) <= report["equal"].keys()


def test_on_centos_7_every_pin_has_a_wheel(envgen):
    manifest(["torch", "scipy", "pandas", "scikit-learn"], CLUSTER)
    envgen("lock")
    for pin in solution("cluster").pins:
        oldest = ("-any.whl", "manylinux1_", "manylinux2010_", "manylinux2014_", "manylinux_2_17_")
        assert all(any(tag in file.name for tag in oldest) for file in pin.files), pin
        assert pin.is_hashed


def test_a_nano(envgen):
    manifest(["torch", "torchvision"], NANO)
    envgen("lock")
    assert (versions("nano")["torch"], versions("nano")["numpy"]) == ("1.10.0", "1.19.4")


def test_an_orin_with_source_only_packages_and_the_systems_opencv(envgen):
    manifest(["timm", "hydra-core", "fvcore", "ultralytics"], ORIN, 'provided = ["cv2"]')
    envgen("lock")
    locked, runtime = versions("orin"), ("nvidia-cu", "nvidia-nccl", "opencv", "triton")
    assert locked["hydra-core"] >= "1.3"
    assert {"fvcore", "torch"} <= locked.keys()
    assert [name for name in locked if name.startswith(runtime)] == []


def test_an_old_release_with_its_caps(envgen):
    machine = ["--os", "ubuntu-16.04", "--cuda", "10.1", "--python", "3.6"]
    envgen("lock", "torch==1.3.1", "torchvision", *machine)
    assert (versions("default")["torchvision"], versions("default")["pillow"]) == ("0.4.2", "6.2.2")


@pytest.mark.system
def test_a_lock_for_aarch64_installs_and_runs_there(envgen, tmp_path):
    """200 MB, under emulation."""
    target = '[targets.arm]\narch = "aarch64"\nglibc = "2.28"\npython = "3.11"'
    manifest(["torch==2.9.1", "torchvision"], target)
    assert envgen("lock").code == 0
    create = "micromamba create -qy --override-channels -c conda-forge --platform linux-aarch64"
    packages = ["python=3.11", "pip", "sysroot_linux-aarch64=2.28"]
    subprocess.run([*create.split(), "-p", tmp_path / "arm", *packages], check=True)
    python = [
        "qemu-aarch64-static",
        "-L",
        "arm/aarch64-conda-linux-gnu/sysroot",
        "arm/bin/python3.11",
    ]
    install = "-m pip install --no-compile --require-hashes -r locks/arm/requirements.txt"
    installed = run(*python, *install.split())
    assert installed.returncode == 0, installed.stderr
    if sys.version_info[:2] == (3, 11):  # the same bytecode, made far faster without emulation
        run(sys.executable, "-m", "compileall", "-q", "-j2", "arm/lib/python3.11")
    nms = (
        "import platform, torch, torchvision\n"
        "boxes = torch.tensor([[0., 0, 9, 9], [1, 1, 9, 9], [20, 20, 30, 30]])\n"
        "kept = torchvision.ops.nms(boxes, torch.tensor([.9, .8, .7]), .5)\n"
        "print(platform.machine(), kept.tolist())"
    )
    result = run(*python, "-c", nms)
    assert result.stdout.strip() == "aarch64 [0, 2]", result.stderr
