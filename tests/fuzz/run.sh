#!/bin/sh
# shellcheck disable=SC2046,SC2086 # lists of words are split on purpose
# Builds the fuzzers with clang in .build/fuzz, and runs each target for a time.
# Usage: run.sh SOURCE_FOLDER SECONDS [TARGET]...
# A finding is written to .build/fuzz/findings. Once it is fixed, keep it as a test: copy it to
# tests/fixtures/fuzz, under a name that starts with its target and a dot.
set -eu
source=$(cd "$1" && pwd)
seconds=$2
shift 2
[ $# -gt 0 ] || set -- $(sed -n 's/^    {"\([a-z-]*\)", .*/\1/p' "$source/tests/fuzz/targets.c")

# A loop over an empty list adds 0 to NULL, which only clang reports.
checks="-g -O1 -fsanitize=address,undefined -fno-sanitize=pointer-overflow -fno-sanitize-recover=all"
libraries="libcgraph yajl zlib inih yaml-0.1"
mkdir -p .build/fuzz/findings
embedded=$PWD/data/embedded.c
cd .build/fuzz

objects=
for file in $(find "$source/src/base" "$source/src/settings" "$source/src/hardware" \
    "$source/src/model" "$source/src/parts" "$source/src/framework" "$source/src/read" \
    "$source/src/launch" "$source/src/cost" "$source/src/predict" "$source/src/optimize" \
    "$source/src/export" "$source/src/command" "$source/tests/fuzz" -name '*.c') "$embedded"; do
    objects="$objects $(echo "${file#"$source"/}" | tr / _).o"
    echo "${objects##* }: $file; \$(COMPILE)"
done >objects.mk
make -s -f objects.mk -f - fuzzer <<END
COMPILE = ${FUZZ_CC:-clang} -std=c11 -D_GNU_SOURCE $checks -fsanitize=fuzzer-no-link -MMD -MP \
    -I$source/src -I$source/tests $(pkg-config --cflags $libraries) -c -o \$@ \$<
fuzzer: $objects; ${FUZZ_CC:-clang} $checks -fsanitize=fuzzer -o \$@ \$^ $(pkg-config --libs $libraries) -lm
-include \$(wildcard *.d)
END

status=0
for target; do
    ln -sf fuzzer "$target"
    mkdir -p "corpus/$target"
    timeout=10
    case $target in export | job) timeout=60 ;; esac # they predict a plan many times over
    # Each target keeps, of all the samples, those that take it somewhere.
    if "./$target" -max_total_time="$seconds" -max_len=16384 -len_control=0 -timeout=$timeout \
        -artifact_prefix="findings/$target." "corpus/$target" "$source/tests/fixtures" \
        "$source/data/clusters" "$source/data/examples" 2>"$target.log"; then
        echo "$target: $(tail -n 1 "$target.log")"
    else
        echo "$target: FOUND something; see .build/fuzz/$target.log"
        status=1
    fi
done
exit $status
