#!/bin/sh
# Seeded random keys, clicks and sizes. The explorer must live through them, and leave with status 0,
# which a sanitizer's finding would change. STAGECUT_MORE_CASES=N gives N times the keys.
# shellcheck source=tests/support/terminal.sh
. "${STAGECUT_SOURCE:-.}/tests/support/terminal.sh"

KEYS='o B a J J K K ] [ s s m + - > < p x c u u C-r r f F A j j k h l NPage PPage g G t b n N
Tab Tab BTab Enter M H C P i I z ! ? C-l 1 2 3 4 5 6 7 8 O Space y'
LINES_TYPED=':gpu_T4 :memory_2GB :link_1GB/s :scale_3 /1 :even_3 :compare :explain :adopt_1
:set_schedule_interleaved :set_schedule_1f1b :set_schedule_serve :set_tp_2 :set_gpus_8 :fold_2
:set_target_megatron :set_recompute_auto :export_command :export_job :export_dot :sweep :unset_tp'

# Sets $drawn to a number below $1.
draw() {
    seed=$(((seed * 1103515245 + 12345) % 2147483648))
    drawn=$((seed / 65536 % $1))
}

# Sets $picked to one of the words in $1.
pick() {
    set -f
    # shellcheck disable=SC2086 # a list of words
    set -- $1
    set +f
    draw $#
    shift "$drawn"
    picked=$1
}

press_some_keys() {
    set --
    while [ $# -lt 12 ]; do
        pick "$KEYS"
        set -- "$@" "$picked"
    done
    keys -- "$@"
}

do_something_else() {
    draw 130 && column=$((drawn + 2))
    draw 40 && row=$((drawn + 2))
    draw 4
    case $drawn in
    0) terminal resize-window -x "$column" -y "$row" ;;
    1) draw 24 && drag "$column" "$row" "$column" $((drawn + 1)) ;;
    *) pick "$LINES_TYPED" && type_line "$(echo "$picked" | tr _ ' ')" ;;
    esac
}

# A prompt or some long work may be in the way.
leave() {
    [ -s status ] && return
    keys Escape
    sleep 0.2
    type_line ':quit!'
    false
}

monkey() {
    seed=$1
    rm -f status
    # What is typed after the explorer has gone must not reach the shell.
    open 80 24 "stagecut $2 --time-limit 0.05 2>errors; echo \$? >status; exec sleep 600"
    rounds=$((15 * ${STAGECUT_MORE_CASES:-1}))
    while [ $rounds -gt 0 ]; do
        press_some_keys
        do_something_else
        rounds=$((rounds - 1))
    done
    [ ! -s status ] || { echo "it left early, with $(cat status errors)" && false; }
    eventually leave
    [ "$(cat status)" = 0 ] || { cat status errors && false; }
}

check "a profile" monkey 1 example:vgg19
check "a graph with branches" monkey 2 "$source_folder/tests/fixtures/awkward_names.json"
check training monkey 3 example:llama3-8b
check serving monkey 4 'example:llama3-8b --gpu H100 --output-len 100'
check "a job" monkey 5 "$source_folder/tests/fixtures/fuzz/job.seed"
terminal kill-server
finish
