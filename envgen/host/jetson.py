"""Which Jetson module the clues point to."""

import re
from collections.abc import Mapping, Sequence

from envgen.host.catalog import Catalog, Module
from envgen.host.clues import Clue, values


def possible_modules(clues: Sequence[Clue], catalog: Catalog) -> list[str]:
    """All of them, where nothing narrows the choice.

    The strongest clue comes first, and one that contradicts it is passed over: a model's name is
    often the carrier board's, as with an Orin NX in an Orin Nano Developer Kit.
    """
    modules, board = catalog.modules, " ".join(values(clues, "board")).lower()
    possible = list(modules)
    for allowed in (
        [name for name, module in modules.items() if any(part in board for part in module.parts)],
        [name for name, module in modules.items() if module.soc and module.soc in board],
        *(_by_gpu(clue, modules) for clue in clues if clue.key == "gpu"),
        *(_by_name(text.lower(), modules) for text in values(clues, "board")),
    ):
        possible = [name for name in possible if name in allowed] or possible
    return possible


def _by_gpu(gpu: Clue, modules: Mapping[str, Module]) -> list[str]:
    if gpu.sm:
        return [name for name, module in modules.items() if str(module.sm) == gpu.sm]
    # The driver calls every Orin `Orin`, and every Xavier `Xavier`.
    family = re.fullmatch(r"(?:nvidia )?([a-z]+)(?: \(nvgpu\))?", gpu.value.lower())
    return [name for name in modules if family and family[1] in name.split("-")]


def _by_name(text: str, modules: Mapping[str, Module]) -> list[str]:
    words = set(re.findall(r"[a-z0-9]+", text))
    if words.isdisjoint(("jetson", "nvidia")):  # other makers' boards are called Nano too
        return []
    named = [name for name in modules if set(name.split("-")) <= words]
    return [name for name in named if "-" in name] or named
