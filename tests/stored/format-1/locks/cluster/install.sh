#!/bin/sh
# Written by `envgen lock`; do not edit.
# cluster: rocky-8, x86_64, glibc 2.28, H100 (sm_90), V100 (sm_70), Python 3.12
# Usage: [CONDA_PROGRAM=...] sh install.sh [DIR]
[ "${lf:-}" = "$0" ] || ! grep -q "$(printf '\r')" "$0" || lf=$0 exec sh -c "$(tr -d '\r' <"$0")" "$0" "$@" # after a checkout with CRLF
set -eu

target=cluster
platform=linux-x86_64
glibc_min=2.17
glibc_below=''
l4t_min=''
l4t_max=''
device=cpu
driver_min=''
kernels=''
compile_for='9.0;7.0'
mirrors=''
python_version=3.12
cuda_override=''
packages='conda-forge linux-64/libgomp-16.2.0-he0feb66_7.conda 92a0bb350c7be6a4eedcb4e111c60aefd176018e6b1c009a6e025dbe9bbcd758 d904c7ddd95e026254b4b80808ee9e12
conda-forge linux-64/_openmp_mutex-4.5-20_gnu.conda 1dd3fffd892081df9726d7eb7e0dea6198962ba775bd88842135a4ddb4deb3c9 a9f577daf3de00bca7c3c76c0ecbd1de
conda-forge linux-64/libgcc-16.2.0-ha9f2e26_7.conda e031634c3a928f9594eba868bc46ef5230d6571a364a0c63215b06c4563bfcea 735629b400b70eeab21a2ba8f5b1c2ce
conda-forge linux-64/bzip2-1.0.8-hda65f42_10.conda 1a0d382c515ebf55f8ee1f38c8b81bc95af5c2acc42ad53b66bc5df932032f96 e675fabcf81499adc7edf58124fb1e01
conda-forge linux-64/libzlib-1.3.2-h25fd6f3_3.conda eb8a0db0aa570124f7d2a93d7c7f596e3390df5e047818d873baad32985fc736 0de0122d9570a8ab637c6b73db268389
conda-forge linux-64/zstd-1.5.7-hb78ec9c_7.conda 47d682b9f6d6ec9eb1a6e6c3e75ea6273e899e78fb7fc59f81d39745009fbc60 aa459086047c0e5e27023ab19f8cb86a
conda-forge linux-64/ld_impl_linux-64-2.46.1-default_hbd61a6d_103.conda 901649b1edbe841fd4ee7e2d491a05184ed540eb01cdae506872f344babc1d28 2362c70e7e79827c32db35547d9c179b
conda-forge linux-64/libexpat-2.8.5-hd2095e1_0.conda 6de73033a7c5f712c9c5a54124e4581e025691029835e5bceaf10a333a7e7bc0 72cfd2b95b0540247220b42f58a148d7
conda-forge linux-64/libffi-3.7.0-h81df57d_1.conda c8c7583ef063bc3c430f1d48298e5ad24f796a35c22ed5b14183325825a61106 6525a0b06aa4fd390795f0740636a9dd
conda-forge linux-64/liblzma-5.8.3-hb03c661_1.conda 9787df8c22a59c9a70d3e5a10db9ad663485e75e9ccc3f09bd092cb7b95e0dab 1390b7c5ac0b1d8e447bc5efa6d3c8c2
conda-forge linux-64/libnsl-2.0.1-hb9d3cd8_1.conda 927fe72b054277cde6cb82597d0fcf6baf127dcbce2e0a9d8925a68f1265eef5 d864d34357c3b65a4b731f78c0801dc4
conda-forge linux-64/libpython-3.12.15-ha57cdbe_2_cpython.conda 37017ac4a784c50f1fc73c7b0eb090c7f29f4541c9014c4b4e10daa275488fdd fe256863f652549334a81a8e49fdf097
conda-forge linux-64/libsqlite-3.54.1-h0737f62_100.conda 107ba2f9134b45a6fdaf8d2485f432e3a643fdfaf711a325d0c9139b580b3523 5fdfd335c3d653e41c1eea1353d827d0
conda-forge linux-64/libuuid-2.42.4-hcfc3c73_0.conda f34b8d1de9a2bf62476d8608057d9b8a918d97444236dc53a47128f2fae79041 54a948337e66706380ff24d6b5fde63f
conda-forge linux-64/libxcrypt-4.4.38-h280c20c_0.conda f7e9292dd219a6435bbb1223da9586c3e70d66d169c5a92f08db3f2127df04e9 f7a7ff5a6ab331e037abd34f379a631d
conda-forge linux-64/ncurses-6.6-hdb14827_1.conda 5d46557214ed184381dafe835b7c94a474a1c3b307a08a250b1ea4779b44ffb3 ee6c0cd80a60961a1f48aa3e0b91f986
conda-forge noarch/ca-certificates-2026.10.18-hbd8a1cb_0.conda d65aa0c8990f34e1e86e6b505c8a149fea6cfbfcccef087a77c0bcb0b4fbe159 f9f6a9cf041f31438b034dac016e6429
conda-forge linux-64/openssl-3.6.5-h781a0a9_0.conda 9c1533f1cf784f0e250919c0c9762d0b0e6bc727a79290ffb7cea1ceca1d038c 5a51a2ea653f120240b1a9bf76e0aae9
conda-forge linux-64/readline-8.3-hd6e31c0_1.conda 01b3fe073a66e321970d09e04b388708f8cbdca5cdfbfcb7c9eeb470ad10383d 69c01c781e7c8190bbdaf79e3848c5ca
conda-forge linux-64/tk-8.6.13-noxft_h1df4ec4_4.conda a1a241d172c1ccab067ba245206dd048bc3c2d1b84504b53c9468e99adfc16a1 676a2f9b1c4fcf57b70aa5c65f6c60d0
conda-forge noarch/tzdata-2026c-h151e31d_0.conda b928c30ddcb0e3f544c6eade8352737e6e610e263276b90232db6a578ef899d8 fcb489df604d100968b737f2cb6076c6
conda-forge linux-64/python-3.12.15-h5f976f7_2_cpython.conda f8a38c33f627c68e35d02cc5a11eff25eadb853791ac40bf9cc569315d25bc54 13cef25ee4055b1fec19d35d20aadda2
conda-forge noarch/setuptools-84.0.0-pyh332efcf_0.conda 9e200ee5f9ff19a4d94e4b51c4856d53dec849f91032f345cf0c6bc3d51a7183 62ac906f1cd582c6c264c95625cb9d6f
conda-forge noarch/wheel-0.37.1-pyhd8ed1ab_0.tar.bz2 aede66e6370f3b936164a703e48362f9080d7162234058fb2ee63cc84d528afc 1ca02aaf78d9c70d9a81a3bed5752022
conda-forge noarch/pip-26.2.1-pyh8b19718_0.conda c205bae42eb11b364fe3663a817cbcbc20a8ef544c6b2ff6f391013487117259 77b6cf3b0689d9fc68561df0db9b856d
conda-forge noarch/six-1.17.0-pyhe01879c_1.conda 458227f759d5e3fcec5d9b7acce54e10c9e1f4f4b7ec978f3bfd54ce4ee9853d 3339e3b65d58accf4ca4fb8748ab16b3
conda-forge linux-64/zlib-1.3.2-h25fd6f3_3.conda 16080a1c7724f7d25727cdc23c7658e0cec2db52448c1dc0c33467ee2c6e1c62 6acb86426229f96f93e5468d1df3a5e8'

check_prerequisites() {
    :
}

# ---- Is this the machine that the lock was made for? ----

say() { printf '%s\n' "$@" >&2; }
stop() { say "error: $1"; shift; [ $# -eq 0 ] || printf '  %s\n' "$@" >&2; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }

misfit() {
    [ -n "${ENVGEN_SKIP_CHECKS:-}" ] || stop "$@" "To install all the same, set ENVGEN_SKIP_CHECKS=1."
    say "warning: $1"
}

# Compares as many numbers as both versions have.
at_least() {
    awk -v a="$1" -v b="$2" 'BEGIN {
        n = split(a, x, "."); m = split(b, y, ".")
        for (i = 1; i <= n && i <= m; i++) if (x[i] + 0 != y[i] + 0) exit x[i] + 0 < y[i] + 0
    }'
}

check_system() {
    case $(uname -s) in
        Linux) found=linux ;;
        Darwin) found=macos ;;
        MINGW* | MSYS* | CYGWIN*) found=windows ;;
        *) found=$(uname -s) ;;
    esac
    found=$found-$(uname -m | sed 's/^arm64$/aarch64/; s/^amd64$/x86_64/')
    [ "$found" = "$platform" ] ||
        misfit "This machine is $found, but $target was locked for $platform." "$relock"
    [ -n "$glibc_min" ] || return 0
    found=$(getconf GNU_LIBC_VERSION 2>/dev/null | awk '{ print $2 }')
    if [ -z "$found" ] || ! at_least "$found" "$glibc_min"; then
        misfit "This machine has ${found:+glibc }${found:-no glibc}, and the lock needs glibc $glibc_min." "$relock"
    elif [ -n "$glibc_below" ] && at_least "$found" "$glibc_below"; then
        misfit "This torch asks for an executable stack, which glibc $found refuses." "$relock"
    fi
}

check_jetson() {
    release_file=${ENVGEN_SYSROOT:-}/etc/nv_tegra_release
    found=$(sed -n '1s/^# R\([0-9]*\).*REVISION: \([0-9.]*\).*/\1.\2/p' "$release_file" 2>/dev/null) || true
    if [ -z "$l4t_min" ]; then
        [ -z "$found" ] || [ "$device" != cuda ] ||
            misfit "This machine is a Jetson, and $target was locked for another kind." "$relock"
    elif [ -z "$found" ]; then
        say "warning: There is no $release_file, so the JetPack is unchecked."
    elif ! at_least "$found" "$l4t_min" || ! at_least "$l4t_max" "$found"; then
        misfit "This Jetson has L4T $found, and the lock is for $l4t_min to $l4t_max." "$relock"
    fi
}

# Sets gpu_present.
check_gpu() {
    gpu_present=
    [ "$device" = cuda ] || return 0
    for node in nvhost-ctrl-gpu nvgpu; do
        [ ! -e "${ENVGEN_SYSROOT:-}/dev/$node" ] || gpu_present=1
    done
    if nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then gpu_present=1; fi
    if [ -z "$gpu_present" ]; then
        say "warning: No GPU is visible here (a login node or an image build?); skipping the GPU test."
    elif [ -z "$l4t_min" ]; then
        check_driver_and_kernels
    fi
}

ask_gpus() { nvidia-smi --query-gpu="$1" --format=csv,noheader 2>/dev/null | tr -d '\r' | grep '^[0-9][0-9.]*$' || true; }

check_driver_and_kernels() {
    found=$(ask_gpus driver_version | head -n 1)
    [ -z "$found" ] || at_least "$found" "${driver_min:-0}" ||
        misfit "This machine has driver $found, and the locked CUDA needs $driver_min." "$relock"
    [ -n "$kernels" ] || return 0
    for found in $(ask_gpus compute_cap); do
        for kernel in $kernels; do
            if [ "${kernel%.*}" = "${found%.*}" ] && at_least "$found" "$kernel"; then return 0; fi
        done
    done
    [ -z "$(ask_gpus compute_cap)" ] ||
        misfit "The locked torch has no kernels for this GPU (compute capability $found)." "$relock"
}

has_library() {
    if PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null | awk -v name="$1" '$1 == name { found = 1 } END { exit !found }'; then
        return 0
    fi
    folders=${LD_LIBRARY_PATH:-}:$prefix/lib:/usr/local/cuda/lib64:/usr/local/cuda/extras/CUPTI/lib64:
    while [ -n "$folders" ]; do
        [ ! -e "${folders%%:*}/$1" ] || return 0
        folders=${folders#*:}
    done
    return 1
}

# need_library SONAME PART_OF_JETPACK HOW_TO_GET_IT
need_library() {
    if has_library "$1"; then return 0; fi
    if [ -n "$2" ] && [ -z "$gpu_present" ] && [ "$device" = cuda ]; then
        say "warning: $1 is missing. Unless the container runtime brings it: $3"
    else
        lacking="$lacking
  $1: $3"
    fi
}

need_program() {
    have "$1" || lacking="$lacking
  $1: sudo apt-get install $2"
}

check_machine() {
    relock="Describe this machine with \`envgen probe\`, and lock a target for it."
    check_system
    check_jetson
    check_gpu
    lacking=
    check_prerequisites
    [ -z "$lacking" ] || misfit "The system lacks what torch needs:$lacking"
}

# ---- Making the conda environment ----
# Each line of $packages is: CHANNEL SUBDIR/FILE SHA256 MD5, with `-` for a hash that nobody states.

# Sets conda.
find_conda() {
    [ -z "${CONDA_PROGRAM:-}" ] || have "$CONDA_PROGRAM" || stop "CONDA_PROGRAM names $CONDA_PROGRAM, which is no program."
    for conda in "${CONDA_PROGRAM:-}" micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
        if [ -n "$conda" ] && have "$conda"; then return 0; fi
    done
    stop "$target is a conda environment, and none of micromamba, mamba and conda is on PATH." \
        "Load your cluster's conda module, or name one with CONDA_PROGRAM=/path/to/micromamba." \
        "micromamba is one file and needs no root. \`envgen sync\` needs none of them."
}

# find_channel CHANNEL FOLDER ITS_OWN_MIRROR: notes where this machine reaches it.
find_channel() {
    case $1 in
        *://*) address=${3:-$1} ;;
        *) address=${3:-${ENVGEN_MIRROR_CONDA:+${ENVGEN_MIRROR_CONDA%/}/$2}} ;;
    esac
    # conda knows its own address for the name, and the mirrors that it was given.
    [ -n "$address" ] || address=$(CONDA_CHANNELS=$1 MAMBA_CHANNELS=$1 "$conda" info --json | tr ',' '\n' |
        sed -n 's|.*"\([a-z0-9]*://[^"]*\)/noarch".*|\1|p' | head -n 1 | sed 's|//[^/]*@|//|; s|/t/[*<][^/]*||')
    [ -n "$address" ] || stop "$conda does not say where the channel $1 is." "Set ENVGEN_MIRROR_CONDA to the address above it."
    printf '%s %s\n' "$1" "${address%/}" >>"$scratch/channels"
}

# Prints the packages that the environment lacks as an explicit file, whose hashes conda checks.
missing_packages() {
    # An older conda, and the mamba that was built on it, read only an MD5.
    release=$("$conda" --version 2>&1 | awk '$1 == "conda" { print $2 }')
    column=3
    at_least "${release:-99}" 24.7 || column=4
    printf '%s\n' "$packages" | while read -r channel file sha256 md5; do
        is_installed "$file" "$sha256" "$md5" || printf '%s %s %s %s\n' "$channel" "$file" "$sha256" "$md5"
    done | awk -v column="$column" '
        NR == FNR { address[$1] = $2; next }
        FNR == 1 { print "@EXPLICIT" }
        { hash = $column != "-" ? $column : $4; print address[$1] "/" $2 (hash != "-" ? "#" hash : "") }
    ' "$scratch/channels" -
}

# is_installed SUBDIR/FILE SHA256 MD5
is_installed() {
    stem=${1#*/}; stem=${stem%.conda}; stem=${stem%.tar.bz2}
    [ -f "$prefix/conda-meta/$stem.json" ] &&
        { [ "$2$3" = -- ] || grep -q -e "\"$2\"" -e "\"$3\"" "$prefix/conda-meta/$stem.json"; }
}

# Prints the installed packages of which the lock has another build.
outdated_packages() {
    printf '%s\n' "$packages" | while read -r channel file sha256 md5; do
        if is_installed "$file" "$sha256" "$md5"; then continue; fi
        for found in "$prefix/conda-meta/${stem%-*-*}"-*-*.json; do
            found=${found##*/}
            [ "${found%-*-*}" != "${stem%-*-*}" ] || [ "$found" = "${stem%-*-*}-*-*.json" ] || echo "${found%-*-*}"
        done
    done
}

# Sets python.
make_environment() {
    case $platform in windows-*) python=$prefix/python.exe ;; *) python=$prefix/bin/python ;; esac
    # A login node has no GPU, and conda would take that as a reason to refuse or replace CUDA builds.
    [ -z "$cuda_override" ] || export CONDA_OVERRIDE_CUDA="${CONDA_OVERRIDE_CUDA:-$cuda_override}"
    # What `pip install --user` once put in the home folder would come before the lock's packages.
    export PYTHONNOUSERSITE=1
    verb=install
    if [ ! -d "$prefix/conda-meta" ]; then
        [ -z "$(ls -A "$prefix" 2>/dev/null)" ] ||
            stop "$prefix exists and is no conda environment." "Name another folder: sh install.sh DIR"
        rmdir "$prefix" 2>/dev/null || true
        verb=create
    elif [ -d "$prefix/envs" ] || [ -d "$prefix/pkgs" ]; then
        stop "$prefix is conda's base environment." "Name another folder: sh install.sh DIR"
    elif [ -e "$python" ] && ! ls "$prefix/conda-meta/python-$python_version".* >/dev/null 2>&1; then
        stop "$prefix is not an environment of Python $python_version." "Remove it, or name another folder."
    fi
    missing_packages >"$scratch/explicit.txt"
    [ -s "$scratch/explicit.txt" ] || return 0
    outdated=$(outdated_packages)
    if [ -n "$outdated" ]; then
        # Fetch and check the new ones elsewhere first, so that a failure takes nothing away.
        fetch_packages create "$scratch/trial" --download-only
        # shellcheck disable=SC2086
        "$conda" remove --yes --force --prefix "$prefix" $outdated >&2
    fi
    fetch_packages "$verb" "$prefix"
    [ -z "$(missing_packages)" ] ||
        stop "$conda installed other packages than the locked ones." "Remove $prefix, run \`$conda clean --all\`, and try again."
}

# fetch_packages VERB PREFIX [OPTION]
fetch_packages() {
    "$conda" "$1" --yes --prefix "$2" ${3:+"$3"} --file "$scratch/explicit.txt" >&2 ||
        stop "$conda could not install the locked packages." \
            "A file may be gone, or may no longer have its locked hash: \`envgen verify\` tells." \
            "To use a mirror, set ENVGEN_MIRROR_CONDA."
}

# add_file PATH: writes its input there, in the environment.
add_file() {
    mkdir -p "$prefix/${1%/*}"
    cat >"$prefix/$1"
}

# For the rest of this script, as far as the test of torch depends on it.
activate() {
    export CONDA_PREFIX="$prefix" PATH="${python%/*}:$PATH"
    unset ENVGEN_ADDED
    # shellcheck disable=SC1091
    [ ! -f "$prefix/etc/conda/activate.d/envgen.sh" ] || . "$prefix/etc/conda/activate.d/envgen.sh"
}

# ---- Installing with pip. $python is the environment's own. ----

# The lock is a closed set: nobody's constraints have a say in it, and no copy elsewhere counts.
pip() {
    PIP_CONSTRAINT=/dev/null PIP_USER=0 PYTHONNOUSERSITE=1 PYTHONPATH='' \
        "$python" -m pip --disable-pip-version-check "$@"
}

prepare_pip() {
    index=${ENVGEN_MIRROR_PYPI:-${PIP_INDEX_URL:-${UV_DEFAULT_INDEX:-${UV_INDEX_URL:-}}}}
    [ -z "$index" ] || export PIP_INDEX_URL="$index"
    # Older ones do not know the manylinux_x_y tags; newer ones may not know so old a Python.
    at_least "$(pip --version | awk '{ print $2 }')" 20.3 || pip install --upgrade 'pip>=20.3,<21'
}

# Copies its input with each source's address replaced by this machine's mirror of it.
mirrored() {
    MIRRORS=$mirrors awk '{
        count = split(ENVIRON["MIRRORS"], words, " ")
        for (i = 1; i < count; i += 2) {
            mirror = ENVIRON[words[i]]; sub("/+$", "", mirror); at = index($0, words[i + 1] "/")
            if (mirror != "" && at) { $0 = substr($0, 1, at - 1) mirror substr($0, at + length(words[i + 1])); break }
        }
        print
    }'
}

install_file() {
    file=$1; shift
    mirrored <"$here/$file" >"$scratch/$file"
    # Local paths are relative to the project's folder.
    (cd "$here/../.." && pip install --no-deps "$@" -r "$scratch/$file")
}

# Steps that take long are stamped with what they installed, and not repeated.
is_done() { [ "$(cat "$prefix/.envgen-$1" 2>/dev/null)" = "$2" ] && pip show -q "$1" 2>/dev/null; }
mark_done() { printf '%s\n' "$2" >"$prefix/.envgen-$1"; }

# install_download NAME URL FILENAME SHA256
install_download() {
    if is_done "$1" "$2 $4"; then return 0; fi
    say "Downloading $3"
    URL=$(printf '%s\n' "$2" | mirrored) "$python" - "$scratch/$3" "$4" <<'PYTHON'
import base64, hashlib, netrc, os, shutil, sys, zipfile
from urllib import parse, request

path, expected = sys.argv[1:]
url = parse.urlsplit(os.environ["URL"])
ask = request.Request(url._replace(netloc=url.netloc.rpartition("@")[2]).geturl())
try:
    login = url.username and (url.username, url.password or "") or netrc.netrc().hosts[url.hostname][::2]
    token = base64.b64encode(parse.unquote(":".join(login)).encode()).decode()
    ask.add_unredirected_header("Authorization", "Basic " + token)
except (OSError, KeyError, netrc.NetrcParseError):
    pass
for attempt in range(3):
    try:
        with request.urlopen(ask, timeout=60) as answer, open(path, "wb") as file:
            shutil.copyfileobj(answer, file)
        problem = None if zipfile.is_zipfile(path) else "what arrived is no wheel"
    except Exception as error:
        problem = error
    if not problem:
        break
else:
    sys.exit("error: Cannot download {}: {}".format(ask.full_url, problem))
digest = hashlib.sha256()
with open(path, "rb") as file:
    for chunk in iter(lambda: file.read(1 << 20), b""):
        digest.update(chunk)
if expected and digest.hexdigest() != expected:
    sys.exit("error: {} has the SHA-256 {}, not the locked one.".format(ask.full_url, digest.hexdigest()))
PYTHON
    pip install --no-deps --force-reinstall "$scratch/$3"
    mark_done "$1" "$2 $4"
}

# fetch_source NAME REPOSITORY TAG
fetch_source() {
    git -c advice.detachedHead=false clone --quiet --depth 1 --recursive --branch "$3" -- \
        "$(printf '%s\n' "$2" | mirrored)" "$scratch/$1"
}

# install_compiled NAME VERSION REPOSITORY TAG TORCH
install_compiled() {
    if is_done "$1" "$4 $5"; then return 0; fi
    say "Compiling $1 $2, which can take an hour on a small board"
    fetch_source "$1" "$3" "$4"
    # About 2 GB for each job, or the compiler gets killed.
    jobs=$(awk '/^MemTotal/ { n = int($2 / 2000000); print (n ? n : 1) }' /proc/meminfo)
    (
        export BUILD_VERSION="$2" MAX_JOBS="${MAX_JOBS:-$jobs}" PATH="${python%/*}:$PATH:/usr/local/cuda/bin"
        [ "$device" != cuda ] || export FORCE_CUDA=1 TORCH_CUDA_ARCH_LIST="$compile_for"
        pip install --no-deps --no-build-isolation --force-reinstall "$scratch/$1"
    )
    mark_done "$1" "$4 $5"
}

# try_torch [torchvision]
try_torch() {
    (cd "$scratch" && "$python" - "$device" "$gpu_present" "$@") <<'PYTHON' || stop "torch is installed, but does not work." "\`envgen doctor --prefix $prefix\` looks for the cause."
import sys
import torch

kind, gpu_present = sys.argv[1:3]
if gpu_present and not torch.cuda.is_available():
    sys.exit("This machine has a GPU, but torch cannot use it.")
device = "cuda" if gpu_present or (kind == "rocm" and torch.cuda.is_available()) else "cpu"
device = "xpu" if kind == "xpu" and torch.xpu.is_available() else device
ones = torch.ones(8, 8, device=device)
assert (ones @ ones).sum().item() == 512, "matmul gives a wrong result"
tested = "matmul"
if "torchvision" in sys.argv:
    import torchvision

    boxes = torch.tensor([[0.0, 0, 9, 9], [1, 1, 9, 9]], device=device)
    scores = torch.tensor([0.9, 0.8], device=device)
    assert len(torchvision.ops.nms(boxes, scores, 0.5)) == 1, "nms gives a wrong result"
    tested += " and nms"
print("torch {}: ran {} on {}".format(torch.__version__, tested, device))
PYTHON
}

# ---- The steps ----

here=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
prefix=${1:-.venv}
case $prefix in
    -*) say "Usage: [CONDA_PROGRAM=...] sh install.sh [DIR]"; exit 2 ;;
    /* | ?:*) ;;
    *) prefix=$PWD/$prefix ;;
esac
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 130' HUP INT TERM

check_machine
find_conda
find_channel conda-forge conda-forge "${ENVGEN_MIRROR_CONDA_FORGE:-}"
make_environment
rm -f "$prefix"/etc/conda/activate.d/envgen.sh
rm -f "$prefix"/etc/conda/deactivate.d/envgen.sh
rm -f "$prefix"/lib/python3.12/site-packages/envgen-provided.pth
activate
say "Ready. Activate it with: ${conda##*/} activate $prefix"
