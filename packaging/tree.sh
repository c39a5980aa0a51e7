#!/bin/sh
# Lays out the installed tree, or removes it. No file in it holds its own path, so it can be moved.
#
#   tree.sh install|uninstall VERSION DESTDIR PREFIX LIBDIR
set -eu
umask 022
action=$1 version=$2 destdir=$3 prefix=${4%/} libdir=$5

refuse() {
  echo "error: $1" >&2
  exit 1
}

case $4 in
  /*) ;;
  *) refuse "PREFIX is '$4', but must be an absolute path" ;;
esac
libdir=${libdir#"$prefix"/}
case /${libdir%/}/ in
  *//* | */./* | */../* | *[!A-Za-z0-9_./+-]*)
    refuse "LIBDIR is '$5', but must be a plain path under PREFIX, such as lib64" ;;
esac
libdir=${libdir%/}

root=$destdir$prefix
lib=$root/$libdir
soname=libraddle.so.$(sed -n 's/^#define RADDLE_ABI_MAJOR //p' include/raddle.h)
library=$soname.$version

# Writes a template of this folder, with its @NAMES@ filled in, to the folder $2.
fill() {
  sed -e "s|@VERSION@|$version|" -e "s|@SONAME@|$soname|" -e "s|@LIBDIR@|$libdir|" \
    -e "s|@UP@|$(echo "$libdir" | sed 's|[^/][^/]*|..|g')|" "packaging/$1.in" |
    install -m 644 /dev/stdin "$2/$1"
}

if [ "$action" = uninstall ]; then
  [ -e "$lib/$library" ] || refuse "$lib has no $library to remove"
  rm -f "$lib/libraddle.so" "$lib/$soname" "$lib/$library" "$lib/pkgconfig/raddle.pc" \
    "$lib/cmake/raddle/raddle-config.cmake" "$lib/cmake/raddle/raddle-config-version.cmake" \
    "$root/include/raddle.h" "$root/include/raddle.hpp" "$root/share/doc/raddle/LICENSE"
  rmdir "$lib/cmake/raddle" "$root/share/doc/raddle" 2>/dev/null || true
  exit
fi

[ -f "build/lib/$soname" ] || refuse "build/lib has no library: run 'make library' first"
mkdir -p "$lib/pkgconfig" "$lib/cmake/raddle" "$root/include" "$root/share/doc/raddle" 2>/dev/null &&
  [ -w "$lib" ] && [ -w "$root/include" ] ||
  refuse "cannot write under $root/: set PREFIX, or run 'sudo make install-built'"

# A program that starts meanwhile finds the old library or the new one, and never a part.
install -m 755 "build/lib/$soname" "$lib/.$library.part"
mv -f "$lib/.$library.part" "$lib/$library"
ln -sf "$library" "$lib/$soname"
ln -sf "$soname" "$lib/libraddle.so"
install -m 644 include/raddle.h include/raddle.hpp "$root/include"
install -m 644 LICENSE "$root/share/doc/raddle"
fill raddle.pc "$lib/pkgconfig"
fill raddle-config.cmake "$lib/cmake/raddle"
fill raddle-config-version.cmake "$lib/cmake/raddle"
