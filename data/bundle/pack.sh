#!/bin/sh
# Run by `make bundle` in the build folder: writes $1.tar.gz, which README here describes.
set -eu
name=$1
here=$(dirname "$0")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM
top=$stage/$name
licenses=$top/share/licenses
LC_ALL=C
export LC_ALL
umask 022

die() {
    echo "make bundle: $*" >&2
    exit 1
}

first_of() {
    for candidate; do
        [ -e "$candidate" ] && echo "$candidate" && return
    done
    return 1
}

# dpkg may know a file by its name from before /lib became a link to /usr/lib.
debian_package() {
    { dpkg-query -S "$1" || dpkg-query -S "${1#/usr}"; } 2>/dev/null |
        sed -n '/^diversion/d; s/[:,].*//p' | grep -m1 .
}

# Copies the licence of the package that holds $1, and prints its source's name and version.
copy_license() {
    if package=$(debian_package "$1"); then
        notice=/usr/share/doc/$package/copyright
        mkdir -p "$licenses/$package"
        cp "$notice" "$licenses/$package/" || return 1
        for text in /usr/share/common-licenses/*; do
            if grep -q -w -F "$text" "$notice"; then cp "$text" "$licenses/$package/"; fi
        done
        dpkg-query -W -f '${Package}, from ${source:Package} ${source:Version}\n' "$package" | head -n1
    elif package=$(rpm -qf --qf '%{NAME}' "$1" 2>/dev/null); then
        mkdir -p "$licenses/$package"
        rpm -qL "$package" | grep '^/' | xargs -r -I{} cp -RL {} "$licenses/$package/"
        rpm -qf --qf '%{NAME} (%{LICENSE}), from %{SOURCERPM}\n' "$1"
    else
        return 1
    fi
}

# add FILE PLACE: a file of this machine goes to PLACE in lib, with its licence.
add() {
    mkdir -p "$(dirname "$top/lib/$2")"
    cp -L "$1" "$top/lib/$2"
    if ! origin=$(copy_license "$(realpath "$1")"); then
        origin="no licence found"
        echo "make bundle: found no licence for $1; add it before you pass the bundle on" >&2
    fi
    echo "lib/$2: $origin" >>"$licenses/INDEX"
}

add_program() {
    "$MAKE" -s install DESTDIR="$top" bindir=/lib datadir=/share mandir=/share/man >/dev/null
    strip "$top/lib/stagecut"
    mkdir -p "$top/bin" "$licenses"
    $CC -std=c11 -D_GNU_SOURCE -Os -static -s -o "$top/bin/stagecut" "$here/launcher.c" ||
        die "this needs the static C library: libc6-dev (Debian, Ubuntu) or glibc-static (Fedora)"
    cp "$here/README" "$top/"
}

add_libraries() {
    env -u LD_PRELOAD ldd src/stagecut >"$stage/needed"
    if grep 'not found' "$stage/needed" >&2; then die "src/stagecut does not run here"; fi
    libc=$(sed -n 's/^.libc\.so\.6 => \(.*\) (0x.*/\1/p' "$stage/needed")
    [ -n "$libc" ] || die "this needs a build with glibc, linked dynamically"
    sed -n 's/^.\(.*\) => \(.*\) (0x.*/\1 \2/p' "$stage/needed" | while read -r soname file; do
        add "$file" "$(basename "$soname")"
    done
    # The loader's name is the one that ps and top show.
    add "$(sed -n 's|^.\(/[^ ]*/ld[^ /]*\) .*|\1|p' "$stage/needed")" stagecut-loader
}

# Those that src/read/source.c asks iconv for, which loads them as it runs.
add_encodings() {
    gconv=$(first_of "$(dirname "$libc")/gconv" "/usr$(dirname "$libc")/gconv") ||
        die "cannot find glibc's gconv folder"
    for module in CP1252 UTF-16; do
        add "$gconv/$module.so" "gconv/$module.so"
    done
    cat "$gconv/gconv-modules" "$gconv"/gconv-modules.d/*.conf 2>/dev/null |
        awk '$1 == "module" && $4 ~ /^(CP1252|UTF-16)$/' >"$top/lib/gconv/gconv-modules"
}

add_locale() {
    locale=$(first_of /usr/lib/locale/C.utf8 /usr/lib/locale/C.UTF-8) ||
        die "this needs the locale C.UTF-8 in /usr/lib/locale"
    add "$locale/LC_CTYPE" locale/C.utf8/LC_CTYPE
}

add_terminals() {
    for terminal in alacritty foot konsole-256color linux putty putty-256color rxvt-unicode \
        rxvt-unicode-256color screen screen-256color screen.xterm-256color st-256color tmux \
        tmux-256color vt100 vt220 vte-256color wezterm xterm xterm-256color xterm-color \
        xterm-ghostty xterm-kitty; do
        entry=terminfo/$(echo "$terminal" | cut -c1)/$terminal
        if file=$(first_of "/lib/$entry" "/usr/share/$entry"); then add "$file" "$entry"; fi
    done
    [ -e "$top/lib/terminfo/x/xterm-256color" ] || die "this needs the package ncurses-base"
}

add_text_pages() {
    command -v mandoc >/dev/null || die "this needs the package mandoc"
    mkdir -p "$top/share/doc"
    for page in "$top"/share/man/man*/*; do
        mandoc -T ascii -O width=76 "$page" >"$stage/page"
        sed "s/.$(printf '\b')//g" "$stage/page" >"$top/share/doc/$(basename "$page").txt"
    done
}

add_program
add_libraries
add_encodings
add_locale
add_terminals
add_text_pages
"$top/bin/stagecut" --version >/dev/null || die "the bundled program does not run"
chmod -R a+rX "$top"
tar -C "$stage" --owner=0 --group=0 -czf "$stage/tarball" "$name"
mv "$stage/tarball" "$name.tar.gz"
echo "$name.tar.gz is ready: unpack it anywhere, and run $name/bin/stagecut"
