"""Clues in the terminal output that people paste into issues and chats."""

import re
from collections.abc import Iterator
from functools import cache

from envgen.document import Table, read_toml
from envgen.files import matrices_dir
from envgen.host.clues import Clue, printable, read_probe_output

_COLOUR = re.compile(r"\x1b\[[\d;]{0,20}m")


def read_pasted(text: str) -> list[Clue]:
    """The probe's own output, if it is there, says all that other commands could."""
    plain = _plain(text)
    return list(dict.fromkeys(read_probe_output(plain))) or list(dict.fromkeys(_search(plain)))


def _plain(text: str) -> str:
    """Without colours, Markdown's quotes and backticks, and the spacing that pasting disturbs."""
    lines = _COLOUR.sub("", text).replace("\0", " ").split("\n")
    return "\n".join(" ".join(line.split()).lstrip("> ").strip("`") for line in lines)


def _search(text: str) -> Iterator[Clue]:
    patterns, meanings = _knowledge().table("clues"), _knowledge().table("meanings")
    text = re.sub(f" (?={'|'.join(_knowledge().each('line-starts', str))})", "\n", text)
    for key in patterns:
        for pattern in patterns.each(key, str):
            for match in re.finditer(pattern, text, re.MULTILINE):
                sm = match.groupdict().get("sm") or ""
                parts = match.groups()[:-1] if "sm" in match.re.groupindex else match.groups()
                value = printable(("." if key == "l4t" else " ").join(parts))
                yield Clue(key, meanings.text(value, value), sm)


@cache
def _knowledge() -> Table:
    return read_toml(matrices_dir() / "pasted-output.toml")
