#!/bin/sh
# Checks that both libraries export the given functions and nothing else.
# Usage: exports.sh LIBDIR SONAME FUNCTION...
set -eu
libdir=$1 soname=$2
shift 2
expected=$(printf '%s\n' "$@" | sort)

check() {
    exported=$(nm --extern-only --defined-only "$@" | awk 'NF == 3 { print $3 }' | sort)
    [ "$exported" = "$expected" ] || { printf '%s exports:\n%s\n' "$1" "$exported" >&2; exit 1; }
}

check "$libdir/libpodfit.so" --dynamic
check "$libdir/libpodfit.a"
readelf --dynamic "$libdir/libpodfit.so" | grep -qF "[$soname]" || { echo "the soname is not $soname" >&2; exit 1; }
