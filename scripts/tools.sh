# What the scripts beside this file source, from the root of the checkout, to get their tools.

tools=$PWD/target/tools
host=$(rustc --print host-tuple)

# Installs those of these Debian packages that are missing.
need_packages() {
    if dpkg -s "$@" >/dev/null 2>&1; then return; fi
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" update
    "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

# Lets cargo take -Zbuild-std on the stable toolchain. The standard library's source comes from
# conda-forge if micromamba is at hand, and else from rustup.
need_std_source() {
    export RUSTC_BOOTSTRAP=1
    local sysroot version own
    sysroot=$(rustc --print sysroot)
    if [[ -d $sysroot/lib/rustlib/src ]]; then return; fi
    if ! command -v micromamba >/dev/null; then rustup component add rust-src && return; fi

    # A sysroot of our own, with the source and a link to the rest.
    version=$(rustc -V | cut -d' ' -f2)
    own=$tools/sysroot-$version
    if [[ ! -x $own/rustc ]]; then
        micromamba create -y -q -p "$own" -c conda-forge --no-deps "rust-src=$version"
        ln -sfn "$sysroot/lib/rustlib/$host" "$own/lib/rustlib/$host"
        printf '#!/bin/sh\nexec "%s" --sysroot "%s" "$@"\n' "$sysroot/bin/rustc" "$own" >"$own/rustc"
        chmod +x "$own/rustc"
    fi
    export RUSTC=$own/rustc
}

# Sets `quick` from the script's arguments.
read_quick() {
    case "$*" in
    "") quick=false ;;
    --quick) quick=true ;;
    *) echo "usage: $0 [--quick]" >&2 && exit 2 ;;
    esac
}
