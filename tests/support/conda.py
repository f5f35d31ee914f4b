"""A stand-in for conda-forge that the shipped matrix agrees with, and ways to look at a lock."""

from pathlib import Path

import yaml

from tests.support.channel import Channel
from tests.support.project import PYTHON, solution, torch_files

CONDA = 'installer = "conda"\n'
CPU = f'[targets.box]\nos = "ubuntu-22.04"\npython = "{PYTHON}"\n{CONDA}'
GPU = f'[targets.box]\nos = "rocky-8"\ncuda = "11.8"\npython = "3.10"\n{CONDA}'


def serve_forge(server, monkeypatch, subdir="linux-64"):
    monkeypatch.setenv("ENVGEN_MIRROR_CONDA", server.url)
    forge = Channel(server, subdir=subdir)
    for number in ("11.2.0", "14.1.0"):
        forge.add("libstdcxx-ng", number)
    for minor in {"3.10", PYTHON}:
        forge.add_python(minor, ["libstdcxx-ng"])
    return forge


def add_torch(channel, torch, torchvision, build="cpu", python=PYTHON, depends=(), **how):
    """Named as conda-forge names them. With no `torchvision`, only torch is added."""
    for name, pypi, number, needs in (
        ("pytorch", "torch", torch, list(depends)),
        ("torchvision", "torchvision", torchvision, [f"pytorch {torch}"]),
    ):
        if number:
            how |= {"pypi": pypi, "files": torch_files(pypi, number, build), "python": python}
            tag = f"{build}_py{python.replace('.', '')}_0"
            channel.add_module(name, number, needs, build=tag, **how)


def conda_pins(target="box"):
    return {pin.name: pin for pin in solution(target).conda}


def conda_versions(target="box"):
    return {name: pin.version for name, pin in conda_pins(target).items()}


def pip_versions(target="box"):
    return {pin.name: pin.version for pin in solution(target).pins}


def environment(target="box"):
    return yaml.safe_load(Path("locks", target, "environment.yml").read_text())


def locked(envgen, *arguments):
    result = envgen("lock", "--json", *arguments)
    assert result.code == 0, result.text
    return result


def finding(result, code):
    (found,) = (each for each in result.json["findings"] if each["code"] == code)
    return f"{found['message']} {found['fix']}"
