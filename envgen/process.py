"""The one place that starts other programs."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from envgen.errors import OutsideError

_running: dict[subprocess.Popen[str], bool] = {}  # to whether it leads its own process group
_stopping = threading.Event()


@dataclass(frozen=True, slots=True)
class Finished:
    program: str
    returncode: int
    stdout: str
    stderr: str

    def checked(self, fix: str = "") -> "Finished":
        """Itself, or an error that quotes the end of what the program said."""
        if self.returncode:
            said = "\n".join((self.stderr or self.stdout).strip().splitlines()[-20:])
            ending = f":\n{said}" if said else "."
            raise OutsideError(f"{self.program} failed with status {self.returncode}{ending}", fix)
        return self


def run(
    command: Sequence[str | Path],
    *,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
    on_terminal: bool = False,
    when_slow: tuple[float, Callable[[], None]] | None = None,
) -> Finished:
    """Run `command` to its end. Whatever interrupts the wait also stops the program.

    `on_terminal` leaves it the terminal and our standard error, for prompts and progress bars.
    `when_slow` is a delay and a check to make once it has passed; the check may raise.
    """
    program = Path(command[0]).name
    if _stopping.is_set():
        raise KeyboardInterrupt
    try:
        child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if on_terminal else subprocess.PIPE,
            env=env,
            cwd=cwd,
            encoding="utf-8",
            errors="replace",
            start_new_session=not on_terminal,
        )
    except OSError as error:
        raise OutsideError(
            f"Cannot run {command[0]}: {error.strerror}.", "Install it, or put it on PATH."
        ) from error
    _running[child] = not on_terminal
    with child:
        try:
            stdout, stderr = _wait(child, stdin, timeout, when_slow)
        except subprocess.TimeoutExpired:
            raise OutsideError(f"{program} did not finish within {timeout:g} seconds.") from None
        finally:
            _kill(child, _running.pop(child))
    return Finished(program, child.returncode, stdout, stderr or "")


def stop_all() -> None:
    """Stop the programs that other threads wait for, and start no more: the user has given up."""
    _stopping.set()
    for child, leads_group in list(_running.items()):
        _kill(child, leads_group)


def _wait(
    child: subprocess.Popen[str],
    stdin: str,
    timeout: float | None,
    when_slow: tuple[float, Callable[[], None]] | None,
) -> tuple[str, str | None]:
    if when_slow is None:
        return child.communicate(stdin, timeout)
    delay, check = when_slow
    try:
        return child.communicate(stdin, delay)
    except subprocess.TimeoutExpired:
        check()
    return child.communicate(timeout=timeout)


def _kill(child: subprocess.Popen[str], leads_group: bool) -> None:
    if child.poll() is not None:
        return
    with contextlib.suppress(ProcessLookupError):
        if leads_group and sys.platform != "win32":
            os.killpg(child.pid, signal.SIGKILL)  # with the compilers that it started
        else:
            child.kill()
