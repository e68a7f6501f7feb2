# shellcheck shell=bash
# Functions that the scripts in this folder share.

step() { printf '\n== %s\n' "$*"; }

fail() {
    echo "$0: $*" >&2
    exit 1
}

install_packages() {
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" = $# ] && return
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_packages PLATFORM FOLDER PACKAGE...: unpacks conda-forge's packages for another system into a new folder.
conda_packages() {
    command -v micromamba >/dev/null || fail "micromamba is not on PATH. It fetches Python for $1 from conda-forge."
    rm -rf "$2"
    micromamba create --quiet --yes --always-copy --override-channels -c conda-forge --platform "$1" --prefix "${@:2}" >/dev/null
}

# readme_game CHECKOUT: prints the first program in the README.
readme_game() { awk '/^```python/ { inside = 1; next } inside && /^```/ { exit } inside' "$1/README.md"; }
