"""The target as conda sees a machine. Nothing here comes from the machine that locks."""

from packaging.version import Version

from envgen.host.tags import ASSUMED_GLIBC, ASSUMED_MACOS
from envgen.manifest.model import Target
from envgen.matrix.fit import driver_meets
from envgen.matrix.model import Build

Virtual = tuple[str, str, str]  # name, version, build
GLIBC = "__glibc"
# A target states no kernel. This is CentOS 7's, the oldest that conda-forge builds for.
_OLDEST_KERNEL = "3.10"


def virtual_packages(target: Target, build: Build | None) -> tuple[Virtual, ...]:
    host = target.host
    versions: dict[str, object] = {
        "linux": {"__unix": 0, "__linux": _OLDEST_KERNEL, GLIBC: host.glibc or ASSUMED_GLIBC},
        "macos": {"__unix": 0, "__osx": host.macos or ASSUMED_MACOS},
        "windows": {"__win": 10},
    }[host.system]  # type: ignore[assignment]
    if cuda := _cuda(target, build):
        versions["__cuda"] = cuda
    arch = "arm64" if host.platform == "macos-aarch64" else host.arch
    return (*((name, str(v), "0") for name, v in versions.items()), ("__archspec", "1", arch))


def _cuda(target: Target, build: Build | None) -> Version | None:
    """What the driver reports, or more where the matrix has found that the build runs on it."""
    host, toolkits = target.host, target.matrix.catalog.cuda
    if (build and not build.cuda) or target.settings.accelerator == "cpu":
        return None
    driven = [
        cuda
        for cuda, toolkit in toolkits.items()
        if host.driver
        and (floor := toolkit.full_driver.get(host.system))
        and driver_meets(host.driver, floor)
    ]
    own = build.cuda if build else None
    reported = max(driven, default=host.cuda or own or (max(toolkits) if host.has_gpu else None))
    return max(filter(None, [reported, own]), default=None)
