"""Writes small ELF libraries for any architecture, without a compiler. They hold no code."""

import struct

MACHINES = {"x86_64": 62, "aarch64": 183}
_TABLES = 64 + 4 * 56  # after the header and four segments
_TAGS = {
    "NEEDED": 1,
    "HASH": 4,
    "STRTAB": 5,
    "SYMTAB": 6,
    "RELA": 7,
    "RELASZ": 8,
    "STRSZ": 10,
    "SONAME": 14,
    "RPATH": 15,
    "RUNPATH": 29,
    "VERSYM": 0x6FFFFFF0,
    "VERDEF": 0x6FFFFFFC,
    "VERNEED": 0x6FFFFFFE,
}


def library(
    needs=(),
    *,
    soname="",
    rpath="",
    runpath="",
    versions=(),
    defines=(),
    uses=(),
    arch="x86_64",
    executable_stack=False,
    interpreter="",
    text="",
):
    """`needs` are sonames, or `soname@VERSION`. Symbols are `name` or `name@VERSION`."""
    strings = bytearray(b"\0")

    def string(value):
        strings.extend(value.encode() + b"\0")
        return len(strings) - len(value.encode()) - 1

    needed = [need.partition("@")[::2] for need in needs]
    wanted = [(name, version) for name, version in needed if version]
    defined = [soname, *versions] if versions else []
    numbers = {v: n for n, v in enumerate([*(defined or [""]), *(v for _, v in wanted)], 1)}
    symbols = [(*s.partition("@")[::2], 0) for s in uses]
    symbols += [(*s.partition("@")[::2], 1) for s in defines]

    def link(position, items, size):
        return size if position < len(items) - 1 else 0

    tables = {
        "SYMTAB": bytes(24)
        + b"".join(struct.pack("<IBxH16x", string(n), 0x10, where) for n, _, where in symbols),
        "HASH": struct.pack("<II", 1, len(symbols) + 1) + bytes(4 * len(symbols) + 8),
        "RELA": b"".join(struct.pack("<12xI8x", n + 1) for n in range(len(uses))),
        "VERSYM": bytes(2) + b"".join(struct.pack("<H", numbers.get(v, 1)) for _, v, _ in symbols),
        "VERDEF": b"".join(
            struct.pack("<HHHH4xIII4x", 1, n == 0, n + 1, 1, 20, link(n, defined, 28), string(v))
            for n, v in enumerate(defined)
        ),
        "VERNEED": b"".join(
            struct.pack("<HHIII", 1, 1, string(name), 16, link(n, wanted, 32))
            + struct.pack("<6xHI4x", numbers[version], string(version))
            for n, (name, version) in enumerate(wanted)
        ),
    }
    entries = [("NEEDED", string(name)) for name in dict(needed)]
    named = {"SONAME": soname, "RPATH": rpath, "RUNPATH": runpath}
    entries += [(tag, string(str(value))) for tag, value in named.items() if value]
    interpreter_at = string(interpreter)
    string(text)
    entries += [("STRSZ", len(strings)), ("RELASZ", len(tables["RELA"]))]

    body = b""
    for tag, table in {"STRTAB": bytes(strings), **tables}.items():
        if table:
            entries.append((tag, _TABLES + len(body)))
            body += table + bytes(-len(table) % 8)
    dynamic = b"".join(struct.pack("<qQ", _TAGS[tag], value) for tag, value in entries) + bytes(16)

    def segment(kind, flags, start=0, size=0):
        return struct.pack("<IIQQQQQQ", kind, flags, start, start, start, size, size, 8)

    return b"".join(
        [
            b"\x7fELF\x02\x01\x01" + bytes(9),
            struct.pack("<HHIQQQIHHHHHH", 3, MACHINES[arch], 1, 0, 64, 0, 0, 64, 56, 4, 64, 0, 0),
            segment(1, 6, 0, _TABLES + len(body) + len(dynamic)),
            segment(2, 6, _TABLES + len(body), len(dynamic)),
            segment(3 if interpreter else 0, 4, _TABLES + interpreter_at, len(interpreter) + 1),
            segment(0x6474E551, 7 if executable_stack else 6),
            body,
            dynamic,
        ]
    )


def write_library(path, *needs, **facts):
    """The soname is the file's name unless it is given."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(library(needs, **{"soname": path.name, **facts}))
    return path


def loader_cache(entries):
    """An `ld.so.cache` in the format of glibc 2.32 and later, from sonames to paths."""
    rows, strings = b"", b""
    for soname, path in entries:
        key = 48 + 24 * len(entries) + len(strings)
        rows += struct.pack("<iII12x", 0x303, key, key + len(soname) + 1)
        strings += f"{soname}\0{path}\0".encode()
    header = b"glibc-ld.so.cache1.1" + struct.pack("<II20x", len(entries), len(strings))
    return header + rows + strings
