"""Finding one wording of an error, such as `{soname}: cannot open shared object file`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from envgen.diagnose.text.passages import plain, squeezed

_HOLE = re.compile(r"(\{\w+\}| ?\.\.\. ?)")
_GAP = ".{0,600}?"
_OPEN_START = re.compile(rf"(?:^|{re.escape(_GAP)})(?=\(\?P<)")
_WORD_START = r"(?<![\w.+%-])"


@dataclass(frozen=True, slots=True)
class Wording:
    text: str
    cues: tuple[str, ...]  # its fixed parts, squeezed, the longest first
    shapes: Mapping[str, str] = field(repr=False, compare=False)

    @classmethod
    def of(cls, text: str, shapes: Mapping[str, str]) -> "Wording":
        """`shapes` holds the pattern of each detail that may stand in braces."""
        pieces = _HOLE.split(text)
        for hole in pieces[1::2]:
            if hole.startswith("{") and hole[1:-1] not in shapes:
                raise ValueError(f"no detail is called {hole}")
        cues = sorted(filter(None, map(squeezed, pieces[::2])), key=len, reverse=True)
        return cls(text, tuple(cues), shapes)

    def may_be_in(self, squeezed_text: str) -> bool:
        """Quick, and spares compiling the patterns of all the errors that are not there."""
        return all(cue in squeezed_text for cue in self.cues)

    def find(self, line: str) -> Iterator[re.Match[str]]:
        pieces = _HOLE.split(plain(self.text))
        pieces[::2] = (" ?".join(map(re.escape, fixed.split(" "))) for fixed in pieces[::2])
        pieces[1::2] = (self._pattern_of(hole) for hole in pieces[1::2])
        # Where no fixed words precede a detail, it must not begin in mid-word.
        pattern = _OPEN_START.sub(lambda start: start[0] + _WORD_START, "".join(pieces))
        return _compiled(pattern).finditer(line)

    def _pattern_of(self, hole: str) -> str:
        name = hole[1:-1]
        return f"(?P<{name}>{self.shapes[name]})" if hole.startswith("{") else _GAP


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)
