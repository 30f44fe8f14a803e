#!/bin/sh
# Run by `make check-bundle`: the tarball $1 works for an ordinary user in a chroot that holds
# nothing else: no library, shell, locale, terminfo, /dev or /proc.
tarball=$1
# shellcheck source=tests/support/terminal.sh
. "${STAGECUT_SOURCE:-.}/tests/support/terminal.sh"

root=$work/root
bundle='/home/a user/moved here'
mkdir -p "$root/home/a user" "$root/bin"
tar -C "$root" -xzf "$tarball"
mv "$root"/stagecut-* "$root$bundle"
ln -s "..$bundle/bin/stagecut" "$root/bin/stagecut"
chmod -R a+rX "$root"
chmod 777 "$root/home/a user"

# bare COMMAND...: runs it in the chroot, where /bin/stagecut is a link to the bundle's.
if [ "$(id -u)" = 0 ]; then
    enter="$(PATH=$PATH:/usr/sbin:/sbin command -v chroot || echo chroot) --userspec=65534:65534 '$root'"
else
    enter="$(command -v unshare || echo unshare) --map-current-user --root='$root'"
fi
cat >bare <<EOF
#!/bin/sh
exec env -i PATH=/bin HOME='/home/a user' TERM="\${TERM:-}" LANG="\${LANG:-}" $enter "\$@"
EOF
chmod +x bare

# Whether a chroot can be had must not depend on the bundle, or a broken one would be skipped.
if ! refusal=$(eval "$(echo "$enter" | sed "s|'$root'|/|") true" 2>&1); then
    echo "SKIPPED: the bundle was not tested. It takes root's chroot or user namespaces: $refusal"
    terminal kill-server
    rm -rf "$work"
    exit 77
fi

# same ARGUMENT...: the bundle prints what the program that was built prints. Both read $input.
input=/dev/null
same() {
    stagecut "$@" <"$input" >expected
    ./bare stagecut "$@" <"$input" >actual
    test -s expected
    diff expected actual
}

prints_the_same() {
    same --version
    same --print-capture
    same example:llama3-8b --hardware dgx-h100 --export json
    ./bare "$bundle/bin/stagecut" example:llama3-8b --hardware dgx-h100 --optimize | grep 'proven best'
}

reads_dot_and_gzip() {
    input=$work/input
    gzip <"$source_folder/tests/fixtures/tied.dot" >input
    same - --export json
}

reads_other_encodings() {
    input=$work/input
    printf '%s\n' name,forward_ms,backward_ms,output_bytes,parameter_bytes café,1,2,8,8 head,3,4,8,8 |
        iconv -f UTF-8 -t "$1" >input
    same - --export csv
    grep café actual
}

is_an_ordinary_user() {
    ./bare stagecut example:vgg19 -o '/home/a user/plan.json'
    [ "$(stat -c %u "$root/home/a user/plan.json")" != 0 ]
}

keeps_exit_statuses() {
    status=0
    ./bare stagecut --no-such-option || status=$?
    [ $status = 2 ]
}

explores() {
    open 80 24 "TERM=$1 LANG=en_US.UTF-8 ./bare stagecut --bandwidth 10GB/s"
    see '━━ stage 0'
    row=$(row_of 'cut 1')
    drag 5 "$row" 5 $((row - 3))
    see 'on start'
    rm -f "$root/home/a user/é.json"
    type_line ':write ~/é.json'
    eventually test -s "$root/home/a user/é.json"
    keys q
    see 'status 0'
    stagecut "$root/home/a user/é.json" | grep 'split 4,9,6,6'
}

draws_ascii_outside_utf8() {
    open 80 24 'LANG=C ./bare stagecut'
    see '== stage 0'
}

shows_every_page_without_man() {
    open 80 24 './bare stagecut'
    for page in "$root$bundle"/share/man/man*/*; do
        title=$(basename "${page%.*}")
        type_line ":man $title"
        see "^$(echo "$title" | tr '[:lower:]' '[:upper:]')(${page##*.})"
    done
}

# Outside the chroot, with a man that notes what it is given.
gives_man_the_page_and_the_users_locale() {
    mkdir -p tools
    # shellcheck disable=SC2016
    printf '#!/bin/sh\necho "$1 [$LC_ALL] [$LOCPATH] [$LANG]" >asked\n' >tools/man
    chmod +x tools/man
    open 80 24 "PATH=$work/tools LANG=en_US.UTF-8 root/bin/stagecut"
    for topic in model serving; do
        type_line ":man $topic"
        eventually grep -s -x -F \
            "$(realpath "$root")$bundle/share/man/man7/stagecut-$topic.7 [] [] [en_US.UTF-8]" asked
    done
    see '━━ stage 0'
}

ignores_the_machines_libraries() {
    mkdir -p other
    echo 'not a library' | tee other/libc.so.6 >other/libz.so.1
    env LD_LIBRARY_PATH="$work/other" LD_PRELOAD="$work/other/libz.so.1" \
        root/bin/stagecut --version 2>errors
    test ! -s errors
}

says_why_it_cannot_start() {
    mkdir -p 'a:b/bin' copied/bin
    cp root/bin/stagecut 'a:b/bin/'
    cp root/bin/stagecut copied/bin/
    'a:b/bin/stagecut' 2>&1 | grep 'move the folder'
    copied/bin/stagecut 2>&1 | grep 'keep the bundle whole'
}

has_every_licence() {
    cd "$root$bundle"
    find lib -type f ! -name stagecut ! -name gconv-modules | while read -r file; do
        package=$(sed -n "s|^$file: \([^, ]*\).*|\1|p" share/licenses/INDEX)
        test -n "$package"
        test -d "share/licenses/$package"
    done
}

check 'prints what the built program prints' prints_the_same
check 'reads DOT and gzip' reads_dot_and_gzip
for encoding in UTF-16 CP1252; do
    check "reads $encoding" reads_other_encodings $encoding
done
check 'writes as an ordinary user' is_an_ordinary_user
check 'keeps exit statuses' keeps_exit_statuses
for type in xterm-256color tmux-256color screen; do
    check "explores on $type" explores $type
done
check 'draws ASCII outside UTF-8' draws_ascii_outside_utf8
check 'shows every page without man' shows_every_page_without_man
check "gives man the page and the user's locale" gives_man_the_page_and_the_users_locale
check "ignores the machine's libraries" ignores_the_machines_libraries
check 'says why it cannot start' says_why_it_cannot_start
check 'has every licence' has_every_licence
signal KILL 2>/dev/null
terminal kill-server
finish
