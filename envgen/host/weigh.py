"""From clues to facts. What the clues do not settle is left out, and a finding says why."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from envgen.document import BadValueError, Table
from envgen.errors import InputError
from envgen.findings import Finding
from envgen.host.catalog import Catalog, JetPack, Module
from envgen.host.clues import Clue, values
from envgen.host.describe import FactError, derive
from envgen.host.facts import Facts, parse_gpu, read_facts
from envgen.prose import listed
from envgen.versions import version

_RUN_THE_PROBE = "`envgen probe --script` prints a script that asks the machine itself."


@dataclass(frozen=True, slots=True)
class Survey:
    """The facts always pass `describe`."""

    facts: Facts
    findings: tuple[Finding, ...] = ()
    jetson_cuda: str = ""  # the toolkit that is really installed on a Jetson


def weigh(clues: Iterable[Clue], catalog: Catalog) -> Survey:
    return _Scales(tuple(clues), catalog).survey()


class _Scales:
    def __init__(self, clues: tuple[Clue, ...], catalog: Catalog) -> None:
        self.clues, self.catalog = clues, catalog
        self.findings: list[Finding] = []

    def survey(self) -> Survey:
        facts, toolkit = self._system(), ""
        if facts.os.startswith("macos"):
            facts = Facts(os=facts.os, arch=facts.arch, python=facts.python)
        elif facts.os == "windows":
            facts = self._with_cards(Facts(os=facts.os, arch=facts.arch, python=facts.python))
        elif facts.arch in ("", "aarch64") and self._is_jetson():
            facts, toolkit = self._with_jetson(replace(facts, arch="aarch64")), self._jetson_cuda()
        else:
            facts = self._with_cards(facts)
        return Survey(facts, tuple(self.findings), toolkit)

    def _seen(self, key: str) -> list[str]:
        return values(self.clues, key)

    def _spelled(self, key: str, fact: str = "") -> list[str]:
        """The clues under `key` that can be read, in their canonical spelling."""
        spelled = []
        for value in self._seen(key):
            try:
                facts = read_facts(Table({fact or key: value}, ""), self.catalog)
            except InputError:
                continue
            spelled.append(getattr(facts, fact or key))
        return list(dict.fromkeys(spelled))

    def _settled(self, key: str, fact: str = "") -> str:
        """The value on which the clues agree: `580.95` agrees with `580.95.05`."""
        spelled = self._spelled(key, fact)
        fullest = max(spelled, key=len, default="")
        if all(re.match(rf"{re.escape(value)}([.-]|$)", fullest) for value in spelled):
            return fullest
        self._unsettled(
            f"The text gives {listed(spelled[:5])} for `{fact or key}`, so that is left out.",
            "Give the output of one machine at a time, or add the key yourself.",
        )
        return ""

    def _unsettled(self, message: str, fix: str) -> None:
        self.findings.append(Finding("fact-unsettled", "warning", message, fix))

    def _system(self) -> Facts:
        if self._seen("arch") and not self._spelled("arch"):
            raise InputError(
                f"The machine is {self._seen('arch')[0]}, for which envgen knows no torch.",
                "Use a 64-bit system, or describe another machine with flags such as --os.",
            )
        keys = ("os", "arch", "glibc", "glibcxx", "python")
        facts = Facts(**{key: self._settled(key) for key in keys}, gpu=())
        if self._seen("libc") == ["musl"]:
            message = "This system has musl in place of glibc, and no torch wheel loads on it."
            fix = "Use a system or an image with glibc, such as Debian or Ubuntu."
            self.findings.append(Finding("libc-unsupported", "warning", message, fix))
            return replace(facts, os="linux")
        if not facts.os and any(name.startswith("Linux") for name in self._seen("kernel")):
            facts = replace(facts, os="linux")
        try:
            derive(Facts(os=facts.os, glibc=facts.glibc), self.catalog)
        except FactError as error:
            if error.key == "os":
                message = f"The matrix lacks {facts.os}, and its glibc was not told."
                self._unsettled(message, "Add `glibc`, which `ldd --version` prints.")
                return replace(facts, os="linux")
        return facts

    def _with_cards(self, facts: Facts) -> Facts:
        gpus = {self._gpu(clue) for clue in self.clues if clue.key == "gpu"} - {""}
        driver = self._settled("driver")
        cuda = "" if driver else self._settled("ceiling", "cuda")
        if not (driver or cuda or self._seen("probe")) and (
            cuda := self._settled("toolkit", "cuda")
        ):
            message = f"CUDA {cuda} is the toolkit's version; the driver may allow a newer one."
            fix = "Add nvidia-smi's output, unless you compile extensions with this toolkit."
            self.findings.append(Finding("fact-assumed", "note", message, fix))
        self._remark_on_cards(found=bool(gpus or driver or cuda))
        return replace(facts, gpu=tuple(sorted(gpus)), driver=driver, cuda=cuda)

    def _gpu(self, clue: Clue) -> str:
        """Names match loosely, so a capability that the driver told beats the catalog's."""
        known = None if clue.value.endswith("...") else self.catalog.find_gpu(clue.value)
        if known and clue.sm in ("", str(known.sm)):
            return known.name
        try:
            return parse_gpu(self.catalog, clue.sm or clue.value.removesuffix("..."))
        except BadValueError:
            self._unsettled(
                f"The GPU `{clue.value}` is not in the matrix, so it is left out.",
                'Add its compute capability, like gpu = "8.9", which '
                "`nvidia-smi --query-gpu=compute_cap --format=csv` prints.",
            )
            return ""

    def _remark_on_cards(self, *, found: bool) -> None:
        if errors := self._seen("smi-error"):
            fix = "Restart if the driver was just updated; in a cluster, probe a compute node."
            self._not_seen(f"nvidia-smi failed: {errors[0]}", fix)
        elif found:
            return
        elif "nvidia" in self._seen("card"):
            message = "An NVIDIA card is present, but its driver does not answer."
            self._not_seen(message, "Install the driver, or give the container --gpus all.")
        elif "amd" in self._seen("card"):
            fix = 'For a ROCm build, set `accelerator` in the target, like "rocm7.2".'
            self._not_seen("An AMD GPU is present, which a host file cannot state.", fix)
        elif "cluster" in self._seen("inside"):
            fix = "Probe a compute node:\n  envgen probe --script > probe.sh\n  "
            fix += "srun --gpus=1 sh probe.sh | envgen probe --from -"
            self._not_seen("There is a job scheduler and no GPU: this may be a login node.", fix)
        elif not self._seen("probe") and not self._seen("gpu"):
            message = "The text shows no GPU, so the machine counts as having none."
            self._not_seen(message, "If it has one, add nvidia-smi's output.")

    def _not_seen(self, message: str, fix: str) -> None:
        self.findings.append(Finding("gpu-not-seen", "note", message, fix))

    def _is_jetson(self) -> bool:
        named = " ".join([*self._seen("board"), *self._seen("kernel")]).lower()
        return bool(
            self._seen("l4t")
            or self._seen("jetpack")
            or re.search("tegra|jetson", named)
            or any(self._modules_for(clue) for clue in self.clues if clue.key == "gpu")
        )

    def _with_jetson(self, facts: Facts) -> Facts:
        modules = self._modules()
        stated = Facts(l4t=self._settled("l4t"))
        if not self._seen("l4t"):
            stated = Facts(jetpack=self._settled("jetpack"))
        if release := self._release(stated, modules):
            modules = [name for name in modules if name in release.modules]
            facts = facts.under(stated)
            if stated.l4t and release.l4t == version(stated.l4t) and len(release.numbers) == 1:
                facts = replace(facts, jetpack=release.numbers[0])
        elif stated.to_data():
            return self._as_plain_arm(facts, modules)
        if len(modules) == 1:
            return replace(facts, jetson=modules[0])
        self._unsettled(
            "The Jetson's module is not settled, so a build must serve all that are possible.",
            f"Add `jetson`: {listed(modules, 'or')}. /proc/device-tree/model names it.",
        )
        sms = {str(self.catalog.modules[name].sm) for name in modules}
        return replace(facts, gpu=tuple(sms) if len(sms) == 1 else ())

    def _release(self, stated: Facts, modules: list[str]) -> JetPack | None:
        if not stated.to_data():
            fix = "Add `jetpack`, or `l4t` from the first line of /etc/nv_tegra_release."
            self._unsettled("This is a Jetson, but nothing tells its JetPack.", fix)
            return None
        try:
            release = derive(stated, self.catalog).jetpack
            if release and not set(modules) & set(release.modules):
                derive(replace(stated, jetson=modules[0]), self.catalog)
        except FactError as error:
            message = f"The JetPack is left out, and the board counts as any Arm machine: {error}."
            self._unsettled(message, error.fix)
            return None
        return release

    def _as_plain_arm(self, facts: Facts, modules: list[str]) -> Facts:
        sms = {str(self.catalog.modules[name].sm) for name in modules}
        told = {clue.sm for clue in self.clues if re.fullmatch(r"(1\d|[2-9])\.\d", clue.sm)}
        cuda = max(self._spelled("ceiling", "cuda") or self._toolkits(), key=version, default="")
        return replace(facts, gpu=tuple(sorted(told or (sms if len(sms) == 1 else ()))), cuda=cuda)

    def _modules(self) -> list[str]:
        """Those that every clue allows. One that contradicts the earlier ones is passed over."""
        possible = list(self.catalog.modules)
        for clue in self.clues:
            allowed = self._modules_for(clue)
            possible = [name for name in possible if name in allowed] or possible
        return possible

    def _modules_for(self, clue: Clue) -> list[str]:
        if clue.key not in ("board", "gpu"):
            return []
        text, modules = clue.value.lower(), self.catalog.modules
        if clue.key == "gpu":
            if clue.sm:
                return [name for name, module in modules.items() if str(module.sm) == clue.sm]
            # The driver calls every Orin `Orin`, and every Xavier `Xavier`.
            family = re.fullmatch(r"(?:nvidia )?([a-z]+)(?: \(nvgpu\))?", text)
            return [name for name in modules if family and family[1] in name.split("-")]
        return _by_board(text, dict(modules))

    def _toolkits(self) -> list[str]:
        return self._spelled("toolkit", "cuda")

    def _jetson_cuda(self) -> str:
        if (
            self._seen("probe")
            and not self._seen("libcuda")
            and "container" in self._seen("inside")
        ):
            message = "This container has no access to the Jetson's GPU."
            self._not_seen(message, "Start it with --runtime=nvidia.")
        if self._seen("probe") and not self._toolkits():
            message = "JetPack's CUDA is not installed, and the Jetson builds of torch load it."
            fix = "Install it, or use an image that holds it:\n  sudo apt install nvidia-jetpack"
            self.findings.append(Finding("library-missing", "warning", message, fix))
        return max(self._toolkits(), key=version, default="")


def _by_board(text: str, modules: dict[str, Module]) -> list[str]:
    """By part number, else by name, else by SoC: the first two vary with the carrier board."""
    words = set(re.findall(r"[a-z0-9]+", text))
    by_part = [name for name, m in modules.items() if any(part in text for part in m.parts)]
    by_name = [name for name in modules if set(name.split("-")) <= words]
    longest = [name for name in by_name if "-" in name] or by_name
    by_soc = [name for name, module in modules.items() if module.soc and module.soc in text]
    return by_part or (longest if "jetson" in words or "nvidia" in words else []) or by_soc
