# shellcheck shell=bash
# What scripts/demo, scripts/test and .ci/run share. They source it from the repository's root.

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

have() {
    command -v "$1" >/dev/null 2>&1
}

cpu_count() {
    # nproc would answer with OMP_NUM_THREADS.
    env -u OMP_NUM_THREADS nproc 2>/dev/null || getconf _NPROCESSORS_ONLN
}

# packages_for PURPOSE...: the packages that scripts/packages/ lists for these, one a line.
packages_for() {
    awk -v wanted=" $* " 'NF > 1 && index(wanted, " " $1 " ") { print $2 }' scripts/packages/*.txt |
        sort -u
}

is_installed() {
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

is_on_offer() {
    LC_ALL=C apt-cache policy "$1" 2>/dev/null | grep 'Candidate: [^(]' >/dev/null
}

# install_packages PURPOSE...: installs those that are missing. It never fails: most packages serve
# one feature, and CMake names any that the build cannot do without.
install_packages() {
    local package missing=() offered=() as_root=(env DEBIAN_FRONTEND=noninteractive)
    if ! have apt-get || ! have dpkg-query; then
        say "this is not Debian or Ubuntu, so nothing is installed. Going on with what is here;" \
            "if that fails, install this system's equivalents of: $(packages_for "$@" | xargs)"
        return 0
    fi
    for package in $(packages_for "$@"); do
        is_installed "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0

    if [ "$(id -u)" -eq 0 ]; then
        say "installing with apt-get: ${missing[*]}"
    elif have sudo; then
        say "installing with sudo apt-get: ${missing[*]}"
        as_root=(sudo "${as_root[@]}")
    else
        say "there is no sudo, so nothing is installed. Going on with what is here; if that fails," \
            "run as root: apt-get update && apt-get install --no-install-recommends ${missing[*]}"
        return 0
    fi
    "${as_root[@]}" apt-get -qq update || say "could not update the package lists"
    for package in "${missing[@]}"; do
        if is_on_offer "$package"; then
            offered+=("$package")
        else
            say "this release has no $package; going on without it"
        fi
    done
    [ ${#offered[@]} -gt 0 ] || return 0
    "${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends \
        "${offered[@]}" >/dev/null || say "the installation failed; going on with what is here"
}

# configure FOLDER [CMAKE_OPTION...]
configure() {
    local folder=$1
    shift
    if ! have cmake; then
        say "cmake is missing; install CMake 3.16 or later, and a C compiler with OpenMP"
        return 1
    fi
    # A folder keeps the generator and the launcher that it was first given.
    if [ ! -e "$folder/CMakeCache.txt" ]; then
        if have ninja; then set -- -G Ninja "$@"; fi
        if have ccache; then set -- -DCMAKE_C_COMPILER_LAUNCHER=ccache "$@"; fi
    fi
    cmake -S . -B "$folder" --log-level=NOTICE "$@"
}

# build FOLDER [OPTION...]
build() {
    local folder=$1
    shift
    cmake --build "$folder" --parallel "$(cpu_count)" "$@"
}

# snapshot CHECKOUT FOLDER: a new repository of the working tree as it stands, which may be ahead of
# its last commit.
snapshot() {
    git init --quiet "$2"
    git -C "$2" symbolic-ref HEAD refs/heads/main
    git -C "$1" ls-files -z --cached --others --exclude-standard |
        tar -C "$1" --null --ignore-failed-read -T - -c | tar -C "$2" -x
    git -C "$2" add --all
    git -C "$2" -c user.name=ci -c user.email=ci@localhost commit --quiet --message snapshot
}

run_ctest() {
    (cd "$1" && ctest --output-on-failure --timeout 600 --parallel "$(cpu_count)")
}

# run_pytest BUILD_FOLDER [PYTEST_OPTION...]: the tests that are quick and need no oracle. The
# python3 on PATH may be another than the one that the system's packages are for.
run_pytest() {
    local folder=$1 python
    shift
    for python in "${PYTHON:-python3}" /usr/bin/python3; do
        "$python" -c 'import numpy, PIL, pytest' 2>/dev/null || continue
        if "$python" -c 'import xdist' 2>/dev/null; then
            set -- --numprocesses "$(cpu_count)" --dist loadfile "$@"
        fi
        XARXA=$PWD/$folder/xarxa "$python" -m pytest -q -m 'not oracle and not slow' "$@"
        return
    done
    say "no python3 has pytest, numpy and Pillow; install them, or set PYTHON to one that has"
    return 1
}
