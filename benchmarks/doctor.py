"""`envgen doctor` on a full CUDA environment, against `import torch, torchvision` there.

Run it alone with: python benchmarks/doctor.py ENVIRONMENT
"""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

AT_MOST = 1 / 3


@dataclass(frozen=True, slots=True)
class Seconds:
    wall: float
    cpu: float  # user and system, with all child processes


@dataclass(frozen=True, slots=True)
class Measurement:
    doctor: Seconds
    real_import: Seconds

    @property
    def ratio(self) -> float:
        return self.doctor.wall / self.real_import.wall

    @property
    def cpu_ratio(self) -> float:
        return self.doctor.cpu / self.real_import.cpu


def measure(environment: Path, rounds: int = 7) -> Measurement:
    """Medians of alternating runs, after one of each has warmed the file cache."""
    commands = (
        [sys.executable, "-m", "envgen", "doctor", "--strict", "--prefix", str(environment)],
        [str(Path(environment, "bin", "python")), "-c", "import torch, torchvision"],
    )
    timings = [[_time(command) for command in commands] for _ in range(rounds + 1)][1:]
    doctor, real_import = (_median(runs) for runs in zip(*timings, strict=True))
    return Measurement(doctor, real_import)


def _time(command: list[str]) -> Seconds:
    before, started = os.times(), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - started, os.times()
    user = after.children_user - before.children_user
    return Seconds(wall, user + after.children_system - before.children_system)


def _median(runs: tuple[Seconds, ...]) -> Seconds:
    return Seconds(statistics.median(r.wall for r in runs), statistics.median(r.cpu for r in runs))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    result = measure(Path(sys.argv[1]))
    for title, seconds in (("doctor", result.doctor), ("import", result.real_import)):
        print(f"{title}: {seconds.wall:.2f} s, {seconds.cpu:.2f} s of CPU")
    print(f"ratio: {result.ratio:.2f}, {result.cpu_ratio:.2f} in CPU; at most {AT_MOST:.2f}")
    sys.exit(result.ratio > AT_MOST)
