import pytest

from envgen.matrix.conda_names import load_conda_names

NAMES = load_conda_names()


@pytest.mark.parametrize(
    ("pypi", "conda"),
    [("torch", "pytorch"), ("torch-geometric", "pytorch_geometric"), ("numpy", "numpy")],
)
def test_names_map_both_ways(pypi, conda):
    assert (NAMES.to_conda(pypi), NAMES.to_pypi(conda)) == (conda, pypi)


def test_the_same_name_can_be_other_software():
    assert NAMES.to_conda("ffmpeg") is None
    assert NAMES.to_pypi("ffmpeg") is None
    assert NAMES.to_pypi("graphviz") is None
    assert NAMES.to_conda("Graphviz") == "python-graphviz"


def test_one_conda_package_can_stand_for_several():
    assert "opencv-python-headless" in NAMES.supplies("py-opencv")
    assert NAMES.to_pypi("opencv") == "opencv-python"
