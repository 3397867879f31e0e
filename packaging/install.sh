#!/bin/sh
# Usage: install.sh BUILT PREFIX [DESTDIR]
# Copies a build under PREFIX, and lists its files there for uninstall.sh and for the next install.
set -eu
umask 022
built=$1 prefix=$2 root=${3:-}$2
list=share/eventide/installed-files

refuse() {
    printf 'Nothing was installed. %s\n' "$@" >&2
    exit 1
}

case $prefix in
/*) ;;
'' | '~'*) refuse "PREFIX is '$prefix'. Give the path of a folder, with \$HOME in place of a tilde." ;;
*) [ "$root" = "$prefix" ] || refuse "With DESTDIR, PREFIX must be an absolute path, and is '$prefix'." ;;
esac
case $(realpath -m "$root") in
/ | /usr | /usr/local)
    refuse "Under $prefix, eventide would take the place of the system's libevent for every program.
Choose a PREFIX of its own, such as /opt/eventide."
    ;;
esac
for part in bin/eventide include lib share; do
    [ -e "$built/$part" ] || refuse "$built/$part is missing: run make first."
done

new=$(cd "$built" && find bin include lib share ! -type d | LC_ALL=C sort)
old=
[ ! -e "$root/$list" ] || old=$(cat "$root/$list")

for file in $(echo "$new" | grep -vxF "$old"); do
    if [ -e "$root/$file" ] || [ -L "$root/$file" ]; then
        refuse "$root/$file exists, and make install did not put it there.
Remove what owns it, or choose another PREFIX."
    fi
done

# Listed before they are copied, so that an install that fails halfway can be repeated or removed.
mkdir -p "$root/${list%/*}"
printf '%s\n' "$old" "$new" | sed '/^$/d' >"$root/$list"

# Each file is made anew, never rewritten, since running programs have the old one mapped.
target=$(realpath "$root")
echo "$new" | sed 's|/[^/]*$||' | sort -u | env -C "$root" xargs mkdir -p
echo "$new" | env -C "$built" xargs cp -P --parents --remove-destination --no-preserve=mode -t "$target"
chmod 755 "$root/bin/eventide"

for file in $(echo "$old" | grep -vxF "$new"); do
    rm -f "$root/$file"
done
echo "$new" >"$root/$list"
