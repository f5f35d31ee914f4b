"""One conda target, against conda-lock with micromamba."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.timing import ENVGEN, Cost, Row, cost, in_turn

AT_MOST = 0.5
REQUIREMENTS = ("torch", "torchvision", "numpy", "scipy", "pandas", "pillow", "tqdm")
MACHINE = ("--os", "rocky-8", "--cuda", "11.8", "--python", "3.10")
# conda-lock is told the build that envgen has to find for itself.
ENVIRONMENT = {
    "channels": ["conda-forge"],
    "dependencies": [
        *("python=3.10", "pip", "cuda-version=11.8"),
        *("pytorch=2.5.1=cuda118*", "torchvision=0.20.1=cuda118*"),
        *REQUIREMENTS[2:],
    ],
}
VIRTUAL = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28", "__cuda": "11.8"}


def one_target(folder: Path, rounds: int = 5) -> list[Row]:
    """A fresh lock, with each side's cache of the channel warm."""
    micromamba = shutil.which("micromamba") or sys.exit("This benchmark needs micromamba.")
    for name, content in {
        "environment.yml": ENVIRONMENT,
        "virtual.yml": {"subdirs": {"linux-64": {"packages": VIRTUAL}}},
        "names.json": {},  # or conda-lock would download a table
    }.items():
        (folder / name).write_text(json.dumps(content))

    def ours() -> Cost:
        shutil.rmtree(folder / "locks", ignore_errors=True)
        command = [ENVGEN, "lock", *REQUIREMENTS, "--installer", "conda", *MACHINE]
        return cost(command, folder, {"ENVGEN_CACHE_DIR": folder / "cache"})

    def theirs() -> Cost:
        (folder / "conda-lock.yml").unlink(missing_ok=True)
        command = [sys.executable, "-m", "conda_lock", "lock", "--conda", micromamba]
        command += ["--file", "environment.yml", "--platform", "linux-64"]
        command += ["--virtual-package-spec", "virtual.yml"]
        command += ["--pypi_to_conda_lookup_file", str(folder / "names.json")]
        return cost(command, folder, {"MAMBA_ROOT_PREFIX": folder / "mamba"})

    envgen, conda_lock = in_turn(ours, theirs, rounds=rounds)
    against = "conda-lock with micromamba"
    return [Row("One conda target", against, envgen.seconds, conda_lock.seconds, AT_MOST)]
