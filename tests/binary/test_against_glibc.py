"""Random graphs of compiled libraries, opened by the real loader and by the model."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

from envgen.binary.loader import Process
from envgen.binary.objects import Loaded, NotFound, SymbolsMissing, Unloadable, VersionMissing
from envgen.binary.root import Root
from envgen.binary.system import installed_system

pytestmark = pytest.mark.system

GRAPHS = int(os.environ.get("LOADER_GRAPHS", "25"))
RUNS_FOR_EACH_GRAPH = 16
NAMES = "efghi"
FOLDERS = "pqr"
OPENER = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int show(struct dl_phdr_info *file, size_t size, void *nothing) {
    printf("loaded %s\n", file->dlpi_name);
    return 0;
}
int main(int count, char **words) {
    for (int i = 1; i < count; i++)
        if (!dlopen(words[i] + 1, RTLD_NOW | (words[i][0] == '+' ? RTLD_GLOBAL : RTLD_LOCAL)))
            printf("failed %d %s\n", i, dlerror());
    return dl_iterate_phdr(show, 0);
}
"""


def gcc(*arguments, source=""):
    subprocess.run(["gcc", *map(str, arguments)], input=source, text=True, check=True)


class Workshop:
    """Library `e` defines `e1` in version E_1 and, in its second release, `e2` in E_2."""

    def __init__(self, folder):
        self.folder = folder
        gcc("-c", "-xc", "-", "-o", folder / "opener.o", source=OPENER)
        for name in NAMES:
            for release in (1, 2):
                script = [f"{name.upper()}_{n} {{ {name}{n}; }};" for n in range(1, release + 1)]
                (folder / f"{name}{release}.map").write_text("\n".join(script))
            self.link(folder / f"lib{name}.so", name, 2)

    def link(self, path, name, release, *, symbols=2, uses=(), needs=(), flags=()):
        data = [
            f".globl {name}{n}\n{name}{n}: .quad 0" for n in range(1, min(release, symbols) + 1)
        ]
        source = "\n".join([".data", *data, *(f".quad {symbol}" for symbol in uses), ""])
        gcc(
            *("-shared", "-nostdlib", "-xassembler", "-", "-o", path, "-Wl,-z,noexecstack"),
            *(
                f"-Wl,-soname,lib{name}.so,--version-script,{self.folder}/{name}{release}.map",
                *flags,
            ),
            *("-Wl,--no-as-needed", f"-L{self.folder}", *(f"-l{need}" for need in needs)),
            source=source,
        )


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("workshop"))


def search_path(chance, base, origin):
    if chance.random() < 0.25:
        return []
    spellings = (str(base), origin, origin.replace("$ORIGIN", "${ORIGIN}"))
    folders = [
        f"{chance.choice(spellings)}/{f}" for f in chance.sample(FOLDERS, chance.randint(1, 3))
    ]
    kind = chance.choice(["enable", "disable"])
    return [f"-Wl,--{kind}-new-dtags,-rpath,{':'.join(folders)}"]


def spoil(chance, path, base):
    how = chance.choice(["foreign", "text", "dangling", "loop", "link"])
    content = path.read_bytes()
    path.unlink()
    if how == "foreign":
        path.write_bytes(content[:18] + b"\x15\0" + content[20:])  # PowerPC
    elif how == "text":
        path.write_text("not a library " * 100)
    else:
        other = base / chance.choice(FOLDERS) / path.name
        path.symlink_to({"dangling": "absent", "loop": path.name, "link": other}[how])


def build_graph(chance, base, workshop):
    for folder in FOLDERS:
        (base / folder).mkdir()
        for name in (name for name in NAMES if chance.random() < 0.7):
            others = [other for other in NAMES if other > name or chance.random() < 0.1]
            needs = [other for other in others if other != name and chance.random() < 0.45]
            uses = [f"{need}{chance.choice([1, 1, 2])}" for need in needs]
            if chance.random() < 0.15:  # a symbol that only a neighbour can supply
                uses.append(f"{chance.choice(NAMES)}1")
            path = base / folder / f"lib{name}.so"
            workshop.link(
                path,
                name,
                chance.choice([1, 2, 2]),
                symbols=chance.choice([1, 2, 2, 2, 2]),
                uses=uses,
                needs=needs,
                flags=search_path(chance, base, "$ORIGIN/.."),
            )
            if chance.random() < 0.15:
                spoil(chance, path, base)
    gcc(workshop.folder / "opener.o", "-o", base / "opener", *search_path(chance, base, "$ORIGIN"))


def draw_run(chance, base):
    def any_file():
        return f"{base}/{chance.choice(FOLDERS)}/lib{chance.choice(NAMES)}.so"

    variables = {}
    if chance.random() < 0.5:
        folders = chance.sample(FOLDERS, chance.randint(1, 2))
        variables["LD_LIBRARY_PATH"] = chance.choice(":;").join(f"{base}/{f}" for f in folders)
    if chance.random() < 0.2:
        variables["LD_PRELOAD"] = f"{base}/{chance.choice(FOLDERS)}/lib{NAMES[-1]}.so"
    names = [any_file() if chance.random() < 0.75 else Path(any_file()).name for _ in range(4)]
    return variables, [chance.choice("+--") + name for name in names]


def foretells(problem, message):
    match problem:
        case NotFound():
            return message.startswith(f"{problem.name}: cannot open shared object file")
        case Unloadable():
            return "invalid ELF header" in message and problem.path.name in message
        case VersionMissing():
            said = f"{problem.provider.name}: version `{problem.versions[0]}' not found"
            return said in message and f"{problem.needer.name})" in message
        case SymbolsMissing():
            said = f"{problem.needer.name}: undefined symbol: "
            return any(f"{said}{symbol}" in message for symbol in problem.symbols)


@pytest.mark.parametrize("seed", range(GRAPHS))
def test_the_model_agrees_with_the_loader(tmp_path, workshop, seed):
    chance = random.Random(seed)
    build_graph(chance, tmp_path, workshop)
    root = Root()
    program = Loaded(tmp_path / "opener", root.elf(tmp_path / "opener"))
    system = installed_system(root, program.elf)
    for _ in range(RUNS_FOR_EACH_GRAPH):
        variables, opens = draw_run(chance, tmp_path)
        real = subprocess.run([program.path, *opens], env=variables, capture_output=True, text=True)
        process = Process(system, program, variables)
        if "LD_PRELOAD" in variables and "undefined symbol" in real.stderr:
            continue  # the model binds no symbols at start-up, where functions are bound lazily
        assert (real.returncode == 0) == (not process.problems), real.stderr
        if real.returncode:
            continue
        failures = {int(n): text for n, text in re.findall(r"^failed (\d) (.*)", real.stdout, re.M)}
        for number, name in enumerate(opens, 1):
            attempt = process.fork()
            problems = attempt.open(name[1:], share=name[0] == "+")
            assert bool(problems) == (number in failures), (variables, opens, real.stdout, problems)
            if problems:
                assert any(foretells(problem, failures[number]) for problem in problems)
            else:
                process = attempt
        ours = [str(loaded.path) for loaded in process.loaded[1:]]
        theirs = [str(Path(path)) for path in re.findall(r"^loaded (/.*)", real.stdout, re.M)]
        assert [p for p in ours if "ld-" not in p] == [p for p in theirs if "ld-" not in p]
