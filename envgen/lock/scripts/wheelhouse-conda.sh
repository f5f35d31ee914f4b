# ---- Making the conda environment from the files in conda/ ----

# Sets conda. Ours is copied first, since a memory stick may not let programs run.
find_conda() {
    for conda in "$here"/tools/micromamba "$here"/tools/micromamba.exe; do
        [ -f "$conda" ] || continue
        cp "$conda" "$scratch" && conda=$scratch/${conda##*/} && chmod +x "$conda"
        if "$conda" --version >/dev/null 2>&1; then return 0; fi
    done
    for conda in "${MAMBA_EXE:-micromamba}" mamba "${CONDA_EXE:-conda}"; do
        if have "$conda"; then return 0; fi
    done
    stop "This wheelhouse has no micromamba that runs here, and none is on PATH." \
        "Put micromamba, mamba or conda on PATH."
}

# Sets python.
make_environment() {
    case $platform in windows-*) python=$prefix/python.exe ;; *) python=$prefix/bin/python ;; esac
    action=create
    if [ -d "$prefix/pkgs" ] || [ -d "$prefix/envs" ]; then
        stop "$prefix is conda's base environment." "Name another folder: sh install.sh DIR"
    elif [ -d "$prefix/conda-meta" ]; then
        action=install
    elif [ -n "$(ls -A "$prefix" 2>/dev/null)" ]; then
        stop "$prefix exists and is no conda environment." "Name another folder: sh install.sh DIR"
    else
        rmdir "$prefix" 2>/dev/null || true
    fi
    find_conda
    # Through a link, since micromamba misreads some characters in an address.
    ln -s "$here/conda" "$scratch/conda"
    {
        echo @EXPLICIT
        while read -r path; do uri "$scratch/$path"; done <"$here/conda/order.txt"
    } >"$scratch/explicit.txt"
    # On the environment's own disk, so that files are linked and /tmp need not hold them.
    mkdir -p "${prefix%/*}"
    unpacked=$(mktemp -d "${prefix%/*}/.envgen-packages.XXXXXX")
    trap 'rm -rf "$scratch" "$unpacked"' EXIT
    CONDA_PKGS_DIRS=$unpacked MAMBA_ROOT_PREFIX=$scratch/root \
        "$conda" "$action" --yes --quiet --offline --prefix "$prefix" --file "$scratch/explicit.txt"
}
