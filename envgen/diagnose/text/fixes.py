"""The remedies that `doctor` gives too, filled in from a text."""

from envgen.diagnose import remedies
from envgen.diagnose.text.machine import builds_for_jetpack, host_of
from envgen.diagnose.text.scene import Scene
from envgen.matrix.model import Cap, cuda_of
from envgen.prose import listed


def needed_gcc(scene: Scene) -> int | None:
    return remedies.gcc_for(scene.matrix.catalog, [scene["cxx_needed"].upper()])


def upgrade_libstdcxx(scene: Scene) -> str:
    return remedies.libstdcxx_shadowed(needed_gcc(scene))


def preload_libstdcxx(scene: Scene) -> str:
    copy = f"{scene['prefix']}/lib/libstdc++.so.6" if scene["prefix"] else ""
    late = "" if scene["owner"] == "torch" else scene["owner"]
    return remedies.libstdcxx_load_order(copy, late, "torch")


def fetch_libstdcxx(scene: Scene) -> str:
    return remedies.libstdcxx_too_old(needed_gcc(scene))


def older_build_or_container(scene: Scene) -> str:
    package = scene["owner"] or scene["package"] or "the package"
    return remedies.glibc_too_old(package, scene["wheel_glibc"] or scene["glibc_floor"])


def clear_execstack(scene: Scene) -> str:
    file = scene["library"] if scene["library"].startswith("/") else ""
    return remedies.executable_stack(file, scene["owner"] or "the package")


def supplier(scene: Scene) -> str:
    library = scene.matrix.supplier(scene["soname"])
    return library.name if library else ""


def install_library(scene: Scene) -> str:
    return remedies.library_missing(
        scene["soname"],
        scene.matrix.supplier(scene["soname"]),
        cuda=cuda_of(scene["torch_variant"]),
        jetpack=host_of(scene).jetpack if scene["jetson"] else None,
        conda=remedies.CONDA if scene["conda"] else "",
        site_packages=scene["site_packages"],
    )


def other_libraries(scene: Scene) -> str:
    """What the same builds load besides, so that one round of installing is enough."""
    builds = builds_for_jetpack(scene)
    sonames = (name for b in builds if scene["soname"] in b.libraries for name in b.libraries)
    suppliers = filter(None, map(scene.matrix.supplier, sonames))
    names = sorted({s.name for s in suppliers if not s.jetpack} - {scene["supplier"]})
    return f"Such builds may also load {listed(names)}." if names else ""


def preload_library(scene: Scene) -> str:
    return scene["library"] and remedies.prepend("LD_PRELOAD", scene["library"])


def clear_library_path(scene: Scene) -> str:
    own = scene["site_packages"] and scene["own_folder"]
    return remedies.library_shadowed(own_folder=own and f"{scene['site_packages']}/{own}")


def match_companion(scene: Scene) -> str:
    return remedies.companion_mismatch(
        scene.matrix,
        scene["companion"] or "torchvision",
        scene["torch"],
        scene["torch_variant"],
        jetson=bool(scene["jetson"]),
    )


def downgrade_numpy(scene: Scene) -> str:
    return remedies.numpy_abi([scene["owner"]] if scene["owner"] not in ("", "numpy") else [])


def numpy_caps(scene: Scene) -> str:
    caps = (cap for cap in scene.matrix.caps if cap.requirement.name == "numpy" and cap.torch)
    fitting = (cap for cap in caps if cap.system in ("", scene["system"]))
    return "; ".join(cap.reason for cap in fitting if scene["jetson"] or not cap.sources)


def mkl_cap(scene: Scene) -> object:
    return next((c.requirement for c in scene.matrix.caps if c.requirement.name == "mkl"), None)


def _cued_cap(scene: Scene) -> Cap | None:
    return next((row for row in scene.matrix.caps if scene["cap_cue"] in row.reason), None)


def cap(scene: Scene) -> object:
    return (row := _cued_cap(scene)) and row.requirement


def cap_reason(scene: Scene) -> object:
    row = _cued_cap(scene)
    return row and (f"{row.feature} fails, as {row.reason}" if row.feature else row.reason)


REASONS = (
    *(needed_gcc, upgrade_libstdcxx, preload_libstdcxx, fetch_libstdcxx),
    *(older_build_or_container, clear_execstack, supplier, install_library, clear_library_path),
    *(other_libraries, preload_library, match_companion, downgrade_numpy, numpy_caps, mkl_cap),
    *(cap, cap_reason),
)
