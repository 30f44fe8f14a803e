#!/bin/sh
# Lints the manual and runs its examples. Those that need PyTorch run only if TORCH_PYTHON names a
# Python that has it, as under `make check-torch`.
# shellcheck source=tests/support/check.sh
. "${STAGECUT_SOURCE:-.}/tests/support/check.sh"
need mandoc

# Each literal block of a page becomes a file: PAGE-SECTION-NN.
for page in "$source_folder"/man/*.[157]; do
    awk -v page="${page##*/}" '
        /^\.Sh / { section = $2 }
        /^\.Ed/ { file = "" }
        file { gsub(/\\e/, "\\"); gsub(/\\&/, ""); print >file }
        /^\.Bd -literal/ { file = sprintf("%s-%s-%02d", page, section, ++count) }' "$page"
done
# The user's own files: real ones if they are at hand, else a small graph and trace.
corpus=${STAGECUT_SHARED:-$source_folder/../shared}/corpus/pytorch
if ! { cp "$corpus/resnet18_b5.dot" model.dot && cp "$corpus/resnet18_b5.trace.json.gz" trace.json; }; then
    cp "$source_folder/tests/fixtures/profiler/graph.txt" model.dot
    cp "$source_folder/tests/fixtures/profiler/gpu.json" trace.json
fi 2>/dev/null

lint() {
    cd "$source_folder/man"
    # Whether other packages' pages are installed is not our concern.
    mandoc -T lint ./*.[157] 2>&1 | grep -v -e 'Xr readline' -e 'Xr env' -e 'mandoc.db' && false
    true
}

# As most users see it: man's own formatter has no complaint, and no line passes the margin.
reads_well() {
    LC_ALL=C MANWIDTH=80 man --warnings -l "$1" 2>complaints >formatted
    grep -q '^SEE ALSO' formatted
    { cat complaints && grep '.\{81\}' formatted; } | grep . && false
    true
}

opens() {
    stagecut "$@" | grep '^throughput'
}

completes_in_bash() {
    stagecut --print-completion >completion.bash
    for case in '--sched:--schedule' '--schedule z:zbv' '--gpu RTX509:RTX5090' '--export sg:sglang' \
        'mod:model.dot'; do
        # shellcheck disable=SC2016
        reply=$(bash -c '. ./completion.bash; COMP_WORDS=(stagecut $1)
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _stagecut; echo "${COMPREPLY[@]}"' - "${case%:*}")
        [ "$reply" = "${case#*:}" ]
    done
}

check 'mandoc -T lint' lint
if command -v man >/dev/null && command -v groff >/dev/null; then
    for page in "$source_folder"/man/*.[157]; do
        check "${page##*/} at 80 columns" reads_well "$page"
    done
fi
check 'bash completion' completes_in_bash
for block in stagecut.1-EXAMPLES-* stagecut-capture.7-EXAMPLES-*; do
    if [ -n "${TORCH_PYTHON:-}" ]; then
        check "$block" env PATH="$(dirname "$(command -v "$TORCH_PYTHON")"):$PATH" sh -ex "$block"
    elif ! grep -q -e '^python' -e torchrun -e '--export torch ' "$block"; then
        check "$block" sh -ex "$block"
    fi
done
for block in stagecut-hardware.5-EXAMPLES-*; do
    check "$block" opens --hardware "$block"
done
check 'a profile in our own format' opens "$(grep -l '^{"stagecut"' stagecut-plans.5-*)"
check 'a layer table' opens "$(grep -l '^name,' stagecut-formats.5-*)"
finish
