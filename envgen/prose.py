"""Small helpers for messages."""

from collections.abc import Iterable


def listed(items: Iterable[object], conjunction: str = "and") -> str:
    """`a`, `a and b`, `a, b and c`."""
    *first, last = [str(item) for item in items] or [""]
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """Name the nearest match for a misspelt `word`, or else the choices."""
    import difflib

    choices = {choice.lower(): choice for choice in known}
    if near := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean `{choices[near[0]]}`?"
    return f"Choose from {listed(choices.values(), 'or')}." if 0 < len(choices) <= 30 else ""
