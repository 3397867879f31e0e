#!/bin/sh
# Usage: headers.sh INCLUDE VERSION WORK SHARE
# Writes the headers' comments into SHARE as HTML, and as a manual page for each header and each function.
set -eu
here=$(dirname "$0")
include=$1 version=$2 work=$3 html=$4/doc/eventide/html pages=$4/man/man3

rm -rf "$work" "$html" "$pages"
mkdir -p "$work/functions" "${html%/*}" "$pages"
doxygen - <<END
@INCLUDE = $here/Doxyfile
PROJECT_NUMBER = $version
INPUT = $include
STRIP_FROM_PATH = $include
STRIP_FROM_INC_PATH = $include
OUTPUT_DIRECTORY = $work
END
mv "$work/html" "$html"

# doxygen also gives each member a page, and `free` or `signal` would hide libc's.
cp "$work"/man/man3/*.h.3 "$pages"
grep -lx '\.so man3/[a-z_]*\.h\.3' "$work"/man/man3/ev* "$work"/man/man3/bufferevent_* | xargs cp -t "$pages"
mv "$pages/ev__.h.3" "$pages/ev++.h.3"
echo '.so man3/ev.h.3' >"$pages/ev.3"

for file in "$work"/xml/*_8h.xml; do
    case $file in
    */ev_09_09_8h.xml) continue ;;
    */ev_8h.xml) folder= ;;
    *) folder=event2/ ;;
    esac
    header=$(sed -n 's|.*<compoundname>\(.*\)</compoundname>|\1|p' "$file")
    doxygen2man -m -p "eventide $version" -D '' -i "$folder" -d "$work/xml" -o "$work/functions" "${file##*/}" >/dev/null
    # The header's page has the structs and the other functions.
    find "$work/functions" -type f -exec sed -E -i -e '/^\.SH "?(STRUCTURES|SEE ALSO)/,$c\.SH SEE ALSO\n.BR '"$header"' (3)' {} + \
        -exec mv -t "$pages" {} +
done
