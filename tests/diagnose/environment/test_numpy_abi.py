import pytest

from tests.support.elf import library

PYBIND = "_ARRAY_API\0numpy.core.multiarray"
NUMPY_1 = "_ARRAY_API\0numpy.core._multiarray_umath\0module compiled against ABI version"
NUMPY_2 = f"{NUMPY_1}\0numpy._core._multiarray_umath"


@pytest.mark.parametrize(
    ("numpy", "built", "whole", "exact"),
    [
        ("2.0.0", NUMPY_1, ["error"], ["error"]),
        ("2.0.0", PYBIND, ["error"], ["warning"]),
        ("2.0.0", NUMPY_2, [], []),
        ("1.26.4", NUMPY_1, [], []),
    ],
    ids=["old headers", "old pybind11", "new headers", "old NumPy"],
)
def test_an_extension(env, numpy, built, whole, exact):
    env.add("numpy", numpy, {"numpy/__init__.py": ""})
    env.add_package("vision", text=built)
    assert env.verdicts() == [f"{severity} numpy-abi" for severity in whole]
    assert env.verdicts("vision") == [f"{severity} numpy-abi" for severity in exact]


@pytest.mark.parametrize(
    ("version", "built", "stale"),
    [("2.2.2", "", True), ("2.8.0", "", False), ("2.8.0", NUMPY_1, True)],
    ids=["old release", "new release", "a vendor's build"],
)
def test_torch(env, version, built, stale):
    env.add("numpy", "2.2.6", {"numpy/__init__.py": ""})
    env.add_torch(version, more={"torch/lib/libtorch_python.so": library(text=built)})
    assert env.verdicts() == ["error numpy-abi"] * stale
    assert env.verdicts("torch") == ["warning numpy-abi"] * stale
