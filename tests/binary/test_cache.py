import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envgen.binary.cache import parse_cache
from tests.support.elf import loader_cache

names = st.text("abcdefgh./+", min_size=1)


@given(st.lists(st.tuples(names, names)))
def test_entries_come_back_in_order(entries):
    expected = {soname: [p for s, p in entries if s == soname] for soname, _ in entries}
    assert parse_cache(loader_cache(entries)) == expected


@given(st.sampled_from([b"", b"ld.so-1.7.0\0", b"glibc-ld.so.cache1.1"]), st.binary())
def test_damage_raises_nothing(magic, rest):
    assert all(parse_cache(magic + rest).values())


@pytest.mark.system
@pytest.mark.parametrize("layout", ["new", "compat", "old"])
def test_it_reads_what_ldconfig_reads(tmp_path, layout):
    ldconfig = ["/sbin/ldconfig", "-C", tmp_path / "cache"]
    subprocess.run([*ldconfig, "-X", "-i", "-c", layout], check=True, capture_output=True)
    listing = subprocess.run([*ldconfig, "-p"], check=True, capture_output=True, text=True).stdout
    lines = [line.split() for line in listing.splitlines() if " => " in line]
    parsed = parse_cache((tmp_path / "cache").read_bytes())
    assert "libc.so.6" in parsed
    assert {(s, p) for s in parsed for p in parsed[s]} == {(line[0], line[-1]) for line in lines}
