#!/bin/sh
# Usage: conda.sh FOLDER PACKAGE...
# Installs packages of conda-forge in a folder of their own, and then makes the file FOLDER/ready.
set -eu
folder=$1
shift

if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba, to fetch from conda-forge: $*. docs/install.md has the alternatives." >&2
    exit 1
fi
echo "Installing these conda-forge packages in $folder: $*"
rm -rf "$folder"
micromamba create --quiet --yes --prefix "$(realpath -m "$folder")" --override-channels --channel conda-forge "$@"
touch "$folder/ready"
