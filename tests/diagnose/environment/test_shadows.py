import pytest

from tests.support.elf import library
from tests.support.environments import write_files

JIT_LINK = "libnvJitLink.so.12"


@pytest.fixture
def cuda_env(machine, env):
    """As in NVIDIA's wheels, RUNPATH links the libraries, and yields to LD_LIBRARY_PATH."""
    env.add_torch(needs=["libcusparse.so.12", "libcudnn.so.9"], rpath="$ORIGIN/../../nvidia/lib")
    files = {
        "libcusparse.so.12": library([JIT_LINK], runpath="$ORIGIN", uses=["__nvJitLinkNew"]),
        JIT_LINK: library(soname=JIT_LINK, defines=["__nvJitLinkNew"]),
        "libcudnn.so.9": library(soname="libcudnn.so.9", runpath="$ORIGIN"),
        "libcudnn_ops.so.9": library(),
    }
    write_files(env.site / "nvidia/lib", files)
    machine.variables["LD_LIBRARY_PATH"] = "/cuda"
    return env


def test_an_older_copy_breaks_the_import(machine, cuda_env):
    assert cuda_env.verdicts() == []
    write_files(machine.root, {f"cuda/{JIT_LINK}": library(soname=JIT_LINK)})
    (finding,) = cuda_env.findings()
    assert (finding.code, finding.severity) == ("library-shadowed", "error")
    assert "libcusparse.so.12 needs the symbol __nvJitLinkNew" in finding.message
    assert "cuda is on LD_LIBRARY_PATH" in finding.message
    assert "unset LD_LIBRARY_PATH" in finding.fix


@pytest.mark.parametrize("name", [JIT_LINK, "libcudnn_ops.so.9"])
def test_a_foreign_copy_that_loads_is_a_warning(machine, cuda_env, name):
    write_files(machine.root, {f"cuda/{name}": library(soname=name, defines=["__nvJitLinkNew"])})
    assert cuda_env.verdicts() == ["warning library-shadowed"]


def test_the_environments_own_folder_on_the_path_is_no_rival(machine, cuda_env):
    machine.variables["LD_LIBRARY_PATH"] = "/venv/lib/python3.11/site-packages/nvidia/lib"
    assert cuda_env.verdicts() == []


@pytest.mark.parametrize(
    ("symbol", "code"),
    [
        ("_ZN3c105ErrorC2ENS_14SourceLocationESs", "torch-companion-mismatch"),
        ("PyType_GetModuleByToken", "wheel-wrong-python"),
        ("iJIT_NotifyEvent", "mkl-too-new"),
        ("anything", "undefined-symbol"),
    ],
)
def test_a_symbol_tells_its_cause(env, symbol, code):
    env.add_torch()
    env.add_package("kernels", "libc10.so", uses=[symbol])
    assert env.verdicts() == [f"error {code}"]
