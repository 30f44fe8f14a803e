#!/bin/sh
# bootstrap, for someone who cannot install packages. It runs in a stand-in for the source tree,
# among stand-ins for the machine's tools.
# shellcheck source=tests/support/check.sh
. "${STAGECUT_SOURCE:-.}/tests/support/check.sh"

tool() { printf '#!/bin/sh\n%s\n' "$2" >"tools/$1" && chmod +x "tools/$1"; }

# machine MODULE...: Debian with no package installed, where pkg-config finds all but those.
machine() {
    rm -rf tools tree
    mkdir tools tree
    cp "$source_folder/bootstrap" "$source_folder/configure.ac" tree/
    for real in cat cut dirname env getconf grep printenv sed tr uname; do
        ln -s "$(command -v $real)" tools/
    done
    for quiet in gcc automake autoreconf; do tool $quiet true; done
    tool id 'echo 1000'
    tool dpkg-query false
    tool apt-get 'echo "ran apt-get $*"'
    tool make 'echo built'
    tool pkg-config "case ' $* ' in *\" \$2 \"*) exit 1 ;; esac"
    cp tools/gcc tree/configure
}

# ends STATUS ARGUMENT...
ends() {
    expected=$1 status=0
    shift
    env -u CC -u PKG_CONFIG PATH="$work/tools" /bin/sh tree/bootstrap "$@" >said 2>&1 || status=$?
    cat said
    [ $status = "$expected" ]
}
# The Debian packages in its table.
names() { [ "$(grep '^  [^ ].*  ' said | cut -c22- | cut -d' ' -f1 | xargs)" = "Debian, $*" ]; }
never_said() { ! grep -e "$1" said; }

names_exactly_what_is_missing() {
    machine yajl yaml-0.1 cmocka
    rm tools/make
    ends 1
    names make libyajl-dev libyaml-dev
    grep 'make bundle' said
    never_said apt-get
}

builds_without_cmocka() {
    machine cmocka
    ends 0
    [ "$(cat said)" = built ]
}

needs_autotools_only_in_a_checkout() {
    machine
    rm tools/autoreconf tools/automake
    ends 0
    mkdir tree/.git
    ends 1
    names autoconf automake
}

heeds_arguments() {
    machine yajl
    mv tools/gcc tools/icx
    ends 1
    names gcc libyajl-dev
    ends 0 CC=icx YAJL_LIBS=-lyajl YAJL_CFLAGS=-I.
}

uses_sudo_only_if_allowed() {
    machine yajl
    # shellcheck disable=SC2016
    tool sudo '[ "$1" = -n ] || echo "password:"; exit 1'
    ends 1
    never_said password
    names libyajl-dev
    # shellcheck disable=SC2016
    tool sudo '[ "$1" = -n ] || "$@"'
    ends 1
    grep 'ran apt-get install .*libyajl-dev' said
}

check 'names exactly what is missing' names_exactly_what_is_missing
check 'builds without cmocka' builds_without_cmocka
check 'needs autotools only in a checkout' needs_autotools_only_in_a_checkout
check 'heeds arguments' heeds_arguments
check 'uses sudo only if allowed' uses_sudo_only_if_allowed
finish
