#!/bin/sh
# The layers of src, as src/README gives them.
# shellcheck source=tests/support/check.sh
. "${STAGECUT_SOURCE:-.}/tests/support/check.sh"

# A line "FROM TO" for each include. A module is a source with its header.
includes() {
    (cd "$source_folder/src" && grep -r --include='*.[ch]' '^#include "' .) |
        sed 's|^\./\(.*\)\.[ch]:#include "\(.*\)\.h".*|\1 \2|'
}

folders_include_only_from_above() {
    sed -n '/^A folder includes/,/^  main\.c/s/^  \([a-z][a-z]*\)[ .].*/\1/p' \
        "$source_folder/src/README" >folders
    includes >edges
    test -s edges
    awk 'NR == FNR { rank[$1] = NR; next }
        { split($1, from, "/"); split($2, to, "/") }
        !(from[1] in rank) || !(to[1] in rank) || rank[to[1]] > rank[from[1]] { print; wrong = 1 }
        END { exit wrong }' folders edges
}

types_have_names_of_their_own() {
    grep -r -h --include='*.[ch]' '^} [A-Z][A-Za-z]*;' "$source_folder/src" | sort >types
    test -s types
    uniq -d types | awk '{ print } END { exit NR }'
}

# tsort names the modules of each loop.
modules_include_in_no_circle() {
    includes | tsort >/dev/null
}

check folders folders_include_only_from_above
check modules modules_include_in_no_circle
check types types_have_names_of_their_own
finish
