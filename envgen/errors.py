"""The failures that envgen expects. Each carries findings, and its class gives the exit code."""

from collections.abc import Iterable
from typing import ClassVar

from envgen.findings import Finding


class EnvgenError(Exception):
    exit_code: ClassVar[int] = 1

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__("\n".join(f"{f.message} {f.fix}".strip() for f in self.findings))


class NoFitError(EnvgenError):
    """The input is sound, but nothing satisfies it."""


class InputError(EnvgenError):
    """Bad usage, or a file that cannot be understood."""

    exit_code = 2

    def __init__(self, message: str, fix: str = "", *, code: str = "bad-input") -> None:
        super().__init__([Finding(code, "error", message, fix)])


class OutsideError(EnvgenError):
    """The network, the disk or another program failed."""

    exit_code = 3

    def __init__(self, message: str, fix: str = "", *, code: str = "program-failed") -> None:
        super().__init__([Finding(code, "error", message, fix)])
