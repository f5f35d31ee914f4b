"""`envgen doctor` on a full CUDA environment, against the import that it foresees."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.timing import ENVGEN, Row, cost, in_turn


def against_import(environment: Path) -> Iterator[Row]:
    environment = environment.absolute()
    doctor = [ENVGEN, "doctor", "--strict", "--prefix", environment]
    real = [environment / "bin" / "python", "-c", "import torch, torchvision"]
    ours, theirs = in_turn(*(partial(cost, side, environment) for side in (doctor, real)), rounds=7)
    yield Row("`doctor`", "`import torch, torchvision`", ours.seconds, theirs.seconds, 1 / 3)
