#!/bin/sh
# Installs those of the named Debian packages whose program is missing.
set -eu

present() {
    case $1 in
        postgresql) ls /usr/lib/postgresql/*/bin/initdb ;;
        *) PATH=$PATH:/usr/sbin command -v "$1" ;;
    esac >/dev/null 2>&1
}

missing=
for package in "$@"; do
    present "$package" || missing="$missing $package"
done
[ -n "$missing" ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
# Without a terminal, sudo cannot ask for a password.
if present apt-get && { [ -z "$as_root" ] || sudo -n true 2>/dev/null || { [ -t 0 ] && present sudo; }; }; then
    echo "Installing what the tests need:$missing"
    $as_root apt-get update -qq
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing
else
    echo "Cannot install:$missing. The tests that use them will fail until they are on PATH." >&2
fi
