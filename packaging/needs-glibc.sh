#!/bin/sh
# Usage: needs-glibc.sh BUILT [LIMIT]
# Prints the oldest glibc that a build's command and libraries run on, and fails if that is later than LIMIT.
set -eu

versions=$(readelf --version-info --wide "$1"/bin/* "$1"/lib/*.so*)
needed=$(echo "$versions" | sed -n 's/.*Name: GLIBC_\([^ ]*\).*/\1/p' | sed 's/^ABI_DT_RELR$/2.36/' | sort -V | tail -n 1)
echo "$needed"

if [ -n "${2:-}" ] && [ "$(printf '%s\n' "$needed" "$2" | sort -V | tail -n 1)" != "$2" ]; then
    echo "$1 needs glibc $needed, and must run on $2." >&2
    exit 1
fi
