#!/bin/sh
# Whole screens, against those in tests/screens. After a change that is meant, STAGECUT_UPDATE=1
# writes them anew.
corpus=$(cd "${STAGECUT_SHARED:-${STAGECUT_SOURCE:-.}/../shared}/corpus" 2>/dev/null && pwd)
# shellcheck source=tests/support/terminal.sh
. "${STAGECUT_SOURCE:-.}/tests/support/terminal.sh"

matches() { screen | cmp -s - "$1"; }
# looks_like NAME
looks_like() {
    dump=$source_folder/tests/screens/$1.txt
    if [ -n "${STAGECUT_UPDATE:-}" ]; then
        sleep 1
        screen >"$dump"
    fi
    eventually matches "$dump" || { screen | diff "$dump" - && false; }
}

# tuned NAME FILE OPTIONS [KEY]: dragged, balanced, one stage recomputed, saved and reopened. Only a
# proven plan is the same on every machine, so KEY undoes the balance where there is no proof.
tuned() {
    cp "$2" "$1"
    open 80 24 "stagecut $1 --stages 4 --time-limit 600 $3"
    keys ']'
    see 'cut 1'
    row=$(row_of 'cut 1')
    drag 5 "$row" 5 $((row - 2))
    see '^[^ ]*\*'
    keys B
    see 'balanced'
    keys ${4:+"$4"} g
    type_line ':recompute full'
    type_line ':write plan.json'
    eventually test -s plan.json
    keys Escape
    looks_like "$1-80"
    keys q
    see 'status 0'
    terminal resize-window -x 190 -y 40
    type_line 'stagecut plan.json'
    see 'limit: '
    keys Escape
    looks_like "$1-wide"
}

# shown NAME COMMAND KEY...
shown() {
    name=$1
    open 80 24 "$2"
    shift 2
    keys "$@"
    looks_like "$name"
}

llama='example:llama3-70b --gpu H100 --stages 8 --tp 4'
check example tuned vgg19 "$source_folder/data/examples/vgg19.json" '--bandwidth 10GB/s'
check parts shown parts "stagecut $llama" j j i j
check ASCII shown parts-ascii "LC_ALL=C NO_COLOR=1 stagecut $llama" j j i j
check operators shown operators "stagecut $llama" j Enter Space
check map shown map-llama "stagecut $llama" M
check misfit shown misfit 'stagecut example:llama3-70b --gpus 4' j
served="example:llama3-70b --gpu H100 --stages 4 --tp 2 --weights fp8 --output-len 256"
check decoding shown decoding "stagecut $served --concurrency 64" j i
check frontier shown frontier "stagecut $served --concurrency 64 --max-tpot 40" C j j
check "slow links" shown slow-links 'stagecut example:llama3-8b --tp 8 --stages 2 --bandwidth 1GB/s' g
if [ -n "$corpus" ]; then
    for file in "$corpus"/pasted/*; do
        stem=$(basename "$file")
        case $stem in
        maskrcnn*) check "$stem" tuned "${stem%.*}" "$file" '--time-limit 0.2' u ;;
        *) check "$stem" tuned "${stem%.*}" "$file" '' ;;
        esac
    done
    check mixtral tuned mixtral-8x7b "$corpus/configs/mixtral-8x7b.json" \
        '--gpu H100 --tp 2 --ep 4 --replicas 4 --zero 1'
    check NASNet shown map-nasnet "stagecut $corpus/pipedream/nasnetalarge.txt --stages 16" M
fi
terminal kill-server
finish
