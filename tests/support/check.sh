# shellcheck shell=sh
# What the test scripts share. They run in the build folder, and work in a private one.
set -u
source_folder=$(cd "${STAGECUT_SOURCE:-.}" && pwd)
PATH=$PWD/src:$PATH
work=$(mktemp -d)
HOME=$work
export source_folder HOME PATH
unset XDG_CONFIG_HOME XDG_STATE_HOME NO_COLOR TMUX LC_ALL
cd "$work" || exit 1
passed=0 failed=0

# check NAME COMMAND...: a test, which ends at the first command in it that fails.
check() {
    name=$1
    shift
    (
        set -e
        "$@"
    ) >"$work/output" 2>&1
    # shellcheck disable=SC2181 # within an `if`, set -e would have no effect
    if [ $? = 0 ]; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAILED: $name"
        cat "$work/output"
    fi
}

finish() {
    cd / && rm -rf "$work"
    echo "$passed passed, $failed failed"
    [ "$failed" = 0 ] && [ "$passed" -gt 0 ]
}

# Exit status 77 tells make that the test was skipped.
need() {
    command -v "$1" >/dev/null && return
    echo "$1 is not installed"
    rm -rf "$work"
    exit 77
}
