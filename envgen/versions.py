"""Version numbers, as envgen compares them."""

from functools import cache

from packaging.version import Version


@cache
def version(text: str) -> Version:
    """Parse once: the matrix repeats a few hundred numbers thousands of times."""
    return Version(text)


@cache
def release_of(text: str) -> Version:
    """The release numbers alone, so that a vendor's `2.5.0a0+nv24.8` counts as 2.5.0."""
    return version(version(text).base_version)


def python_key(python: str) -> tuple[int, int, bool]:
    """Sort key for `3.9`, `3.13` and the free-threaded `3.13t`."""
    major, minor = python.removesuffix("t").split(".")
    return int(major), int(minor), python.endswith("t")
