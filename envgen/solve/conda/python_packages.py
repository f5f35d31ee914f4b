"""PyPI's packages and version limits, in conda's terms."""

import re
from collections.abc import Iterable, Iterator

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version
from rattler import RepoDataRecord

from envgen.matrix.conda_names import load_conda_names
from envgen.solve.conda.engine import Need
from envgen.solve.conda.stock import Stock, name_in, name_of, parsed
from envgen.versions import version

NO_VERSION = "<0a0"


def number_of(record: RepoDataRecord) -> Version | None:
    """`None` where conda's version means nothing to pip."""
    try:
        return version(str(record.version))
    except InvalidVersion:
        return None


def is_python_package(record: RepoDataRecord) -> bool:
    needs_python = any(re.match(r"python($|[ <>=!\[])", spec) for spec in record.depends)
    return needs_python or record.noarch.python


def supplied_by(record: RepoDataRecord) -> tuple[str, ...]:
    """The PyPI names that a conda package stands for."""
    if is_python_package(record) and number_of(record):
        return load_conda_names().supplies(name_of(record))
    return ()


def runs_on(record: RepoDataRecord, pythons: Iterable[RepoDataRecord]) -> bool:
    specs = [parsed(spec) for spec in record.depends if name_in(spec) == "python"]
    return any(all(spec.matches(python) for spec in specs) for python in pythons)


def conda_names(name: str, stock: Stock) -> list[str]:
    """The channels' Python packages that are PyPI's `name`, the one to install first."""
    table = load_conda_names()
    written = table.renamed.get(name) or filter(None, [table.to_conda(name)])

    def newest(spelling: str) -> Version | None:
        records = sorted(stock.records(spelling), key=lambda r: r.version, reverse=True)
        return next((number_of(record) for record in records if supplied_by(record)), None)

    found: list[str] = []
    for each in written:
        having = {s: number for s in stock.spellings(each) if (number := newest(s))}
        found += sorted(having, key=having.__getitem__, reverse=True)
    return list(dict.fromkeys(found))


def within(name: str, allowed: SpecifierSet, label: str, stock: Stock) -> Iterator[Need]:
    """The versions are listed one by one, since conda and PEP 440 read a range differently."""
    allowed = SpecifierSet(load_conda_names().shortened(name, str(allowed)))
    for conda_name in conda_names(name, stock):
        numbers = {str(r.version): n for r in stock.records(conda_name) if (n := number_of(r))}
        admitted = set(allowed.filter(numbers.values()))
        choices = "|".join(f"=={text}" for text in sorted(numbers) if numbers[text] in admitted)
        yield Need(f'{conda_name}[version="{choices or NO_VERSION}"]', label)


def without(name: str, label: str, stock: Stock) -> Iterator[Need]:
    return (Need(f"{each} {NO_VERSION}", label) for each in conda_names(name, stock))
