#!/bin/sh
# Installs what the named groups of tools/packages/ lack, and says what first.
# Usage: tools/need.sh GROUP...
set -eu

if [ "$*" = build ] && command -v cmake >/dev/null && command -v "${CC:-cc}" >/dev/null; then
    exit 0
fi
packages=$(for group in "$@"; do
    sed -n "s/^$group //p" "$(dirname "$0")"/packages/*.txt
done | tr ' ' '\n' | sort -u)

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed. These are needed:" "$(echo "$packages" | xargs)" >&2
    exit 0
fi

missing=
for package in $packages; do
    # Other builds of Node.js bring their own, and Debian's would conflict with them.
    if [ "$package" = npm ] && command -v npm >/dev/null; then
        continue
    fi
    if [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
        missing="$missing $package"
    fi
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing"
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
# shellcheck disable=SC2086 # The list is split into words on purpose.
if ! $as_root apt-get -qq -o DPkg::Lock::Timeout=600 update ||
    ! $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
        install -y --no-install-recommends $missing >/dev/null; then
    echo "Could not install:$missing. What needs them is skipped or fails." >&2
    [ "${CI:-}" != true ]
fi
