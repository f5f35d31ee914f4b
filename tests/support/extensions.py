"""A package whose build imports torch, as those with their own operators do."""

import textwrap
from pathlib import Path

from tests.support.index import metadata, project, sdist
from tests.support.project import torch_files, write


def extension(arguments='name="ops", version="1.0", install_requires=["helper"]'):
    """Its files. Each build notes in builds.log which torch it found."""
    files = project("ops", "1.0", ["helper"])
    del files["PKG-INFO"]
    noting = f"""
        import torch
        plain_build = build_wheel
        def build_wheel(*arguments, **keywords):
            with open({str(Path("builds.log").absolute())!r}, "a") as log:
                print(torch.BUILD, file=log)
            return plain_build(*arguments, **keywords)
        def prepare_metadata_for_build_wheel(folder, config_settings=None):
            info = pathlib.Path(folder, "ops-1.0.dist-info")
            info.mkdir()
            (info / "METADATA").write_text({metadata("ops", "1.0", ["helper"])!r})
            return info.name
        build_editable = build_wheel
        prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel
        """
    files["backend.py"] += textwrap.dedent(noting)
    files["setup.py"] = f"import torch\nfrom setuptools import setup\nsetup({arguments})\n"
    return files


def extension_folder(path="ops", *arguments):
    for name, text in extension(*arguments).items():
        write(Path(path, name), text)
    return Path(path)


def publish_extension(pypi):
    """As old setuptools packs it: the resolver may not trust such metadata, and runs the build."""
    packed = {"PKG-INFO": "Metadata-Version: 1.1\nName: ops\nVersion: 1.0\n"}
    packed["ops.egg-info/requires.txt"] = "helper\n"
    pypi.publish("ops", *sdist("ops", "1.0", files=extension() | packed))


def publish_tools(pypi):
    """And what the extension requires."""
    for name, number in {"setuptools": "80", "wheel": "0.45", "ninja": "1", "helper": "1"}.items():
        pypi.add(name, number)


def publish_torch(pypi, number):
    pypi.add("torch", number, files=torch_files("torch", number, number))


def builds():
    log = Path("builds.log")
    return log.read_text().split() if log.exists() else []
