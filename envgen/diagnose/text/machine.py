"""The machine that a text comes from, as far as the user and the text itself tell."""

from contextlib import suppress
from dataclasses import replace

from envgen.diagnose.text.scene import Scene, numbers
from envgen.document import Table
from envgen.errors import InputError
from envgen.host.catalog import driver_name
from envgen.host.describe import FactError, derive
from envgen.host.facts import Facts, read_facts
from envgen.host.model import Host
from envgen.matrix.model import Build

SEEN = ("arch", "os", "glibc", "python", "jetson", "l4t", "jetpack", "gpu", "driver")


def host_of(scene: Scene) -> Host:
    """The user's facts, and those of the text that do not contradict them."""
    catalog, facts = scene.matrix.catalog, scene.told.facts
    host = derive(facts, catalog)
    for key in SEEN:
        if (seen := scene[f"seen_{key}"]) and not getattr(host.stated, key):
            with suppress(InputError, FactError):
                value = getattr(read_facts(Table({key: seen}, ""), catalog), key)
                host = derive(replace(host.stated, **{key: value}), catalog)
    return host


def _told_host(scene: Scene) -> Host | None:
    return host_of(scene) if scene.told.facts.describe_a_machine else None


def system(scene: Scene) -> str:
    facts = scene.told.facts
    if facts.os or facts.glibc or scene["jetson"]:
        return host_of(scene).system
    return scene["seen_os"].partition("-")[0]


def arch(scene: Scene) -> str:
    """A GPU alone does not make x86_64 more than a default."""
    facts = scene.told.facts
    if facts.os or facts.arch or scene["jetson"]:
        return "aarch64" if scene["jetson"] else host_of(scene).arch
    return scene["seen_arch"]


def python(scene: Scene) -> str:
    return scene["stated_python"] or scene["stock_python"]


def stated_python(scene: Scene) -> str:
    return scene["seen_python"] or scene.told.facts.python


def stock_python(scene: Scene) -> str | None:
    return host_of(scene).stock_python if _told_host(scene) or scene["jetpack"] else None


def glibc(scene: Scene) -> object:
    host = _told_host(scene)
    return scene["seen_glibc"] or (host and host.glibc)


def conda(scene: Scene) -> bool:
    target = scene.told.target
    return bool(scene["seen_conda"] or (target and target.settings.installer == "conda"))


def jetson(scene: Scene) -> bool:
    facts = scene.told.facts
    if facts.jetson or facts.jetpack or facts.l4t:
        return True
    if facts.arch == "x86_64" or facts.gpu or facts.driver:
        return False
    return bool(scene["seen_tegra"] or scene["seen_jetson"] or scene["seen_l4t"])


def jetpack(scene: Scene) -> object:
    """Only where it is told: a module alone runs several."""
    if not scene["jetson"]:
        return None
    host = host_of(scene)
    return host.jetpack if host.stated.jetpack or host.stated.l4t else None


def index_builds(scene: Scene, platform: str) -> list[Build]:
    """Those on PyPI and PyTorch's index. Reading all builds would slow the start by a quarter."""
    sources = scene.matrix.sources
    names = [name for name, source in sources.items() if source.kind in ("pypi", "index")]
    return scene.matrix.builds_on(platform, names)


def builds_for_jetpack(scene: Scene) -> list[Build]:
    """Those that are made for the machine's JetPack, if it has one."""
    host = host_of(scene)
    if not (scene["jetson"] and host.jetpack):
        return []
    return [b for b in scene.matrix.builds_on(host.platform) if b.l4t and host.jetpack.l4t in b.l4t]


def gpu(scene: Scene) -> str:
    return ", ".join(map(str, host_of(scene).gpus))


def seen_jetson(scene: Scene) -> str | None:
    """By its name, or else any module with the text's GPU: they take the same builds."""
    if scene["seen_module"] or not scene["seen_gpu"]:
        return scene["seen_module"]
    modules = scene.matrix.catalog.modules.items()
    return next((name for name, m in modules if str(m.sm) == scene["seen_gpu"]), None)


def seen_driver(scene: Scene) -> str:
    """torch tells only the driver's newest CUDA, so take the first driver that had it."""
    if scene["seen_smi_driver"] or not scene["driver_cuda"]:
        return scene["seen_smi_driver"]
    toolkits = scene.matrix.catalog.cuda
    reached = [cuda for cuda in toolkits if cuda.release <= numbers(scene["driver_cuda"])]
    kind = "windows" if scene["seen_os"] == "windows" else "linux"
    driver = toolkits[max(reached)].full_driver.get(kind) if reached else None
    return driver_name(driver) if driver else ""


def with_glibc(host: Host, number: str, scene: Scene) -> Host:
    """`host` as the error shows it to be, whatever system it was said to have."""
    facts = host.stated.under(Facts(glibc=number))
    if not host.jetpack and host.system == "linux":
        with suppress(FactError):
            return derive(replace(facts, os=""), scene.matrix.catalog)
    return host


REASONS = (
    *(system, arch, python, stated_python, stock_python, glibc, conda),
    *(jetson, jetpack, gpu, seen_jetson, seen_driver),
)
