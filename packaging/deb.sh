#!/bin/sh
# Usage: deb.sh BUILT VERSION FOLDER
# Writes a Debian package of a build into FOLDER. It has no scripts, and does not tell the loader of itself.
set -eu
umask 022
built=$1 version=$2 folder=$3
prefix=/opt/eventide
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"

"$(dirname "$0")/install.sh" "$built" $prefix "$stage"
# These files are dpkg's, and without the list neither make install nor make uninstall touches them.
rm -r "$stage$prefix/share/eventide"
mkdir -p "$stage/DEBIAN" "$stage/usr/bin" "$stage/usr/share/doc/eventide"
ln -s $prefix/bin/eventide "$stage/usr/bin/eventide"
for file in $(cd "$built/share" && echo man/man1/* bash-completion/*/* zsh/*/* fish/*/*); do
    mkdir -p "$stage/usr/share/${file%/*}"
    ln -s "$prefix/share/$file" "$stage/usr/share/$file"
done
cat "$stage$prefix/share/doc/eventide/LICENSE" "$stage$prefix/share/doc/eventide/crates.txt" \
    >"$stage/usr/share/doc/eventide/copyright"

glibc=$("$(dirname "$0")/needs-glibc.sh" "$built")

cat >"$stage/DEBIAN/control" <<CONTROL
Package: eventide
Version: $version
Architecture: ${DEB_HOST_ARCH:-$(dpkg --print-architecture)}
Maintainer: ${DEBFULLNAME:-the eventide contributors} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$stage" | cut -f 1)
Depends: libc6 (>= $glibc), libgcc-s1
Suggests: libssl3 | libssl1.1
Section: libs
Priority: optional
Description: libevent 2.1 and libev 4 rebuilt in Rust, with a callback profiler
 Runs programs that use libevent or libev with no recompile. It lives in
 $prefix, and serves only the programs that are pointed at it.
CONTROL

mkdir -p "$folder"
dpkg-deb --root-owner-group --build "$stage" "$folder"
