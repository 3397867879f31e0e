#!/bin/sh
# Usage: uninstall.sh PREFIX [DESTDIR]
# Removes the files that install.sh listed, and the folders that this leaves empty.
# A folder that is a link, a mount point or not the user's to remove stays.
set -eu
root=${2:-}$1
list=share/eventide/installed-files

if [ ! -e "$root/$list" ]; then
    echo "Nothing was removed: make install has put nothing under $root. Give the PREFIX that it had." >&2
    exit 1
fi

files=$(cat "$root/$list" && echo "$list")
(
    cd "$root"
    echo "$files" | xargs rm -f
    echo "$files" | sed 's|/[^/]*$||' | sort -ru | xargs rmdir --parents 2>/dev/null || :
)
rmdir "$root" 2>/dev/null || :
