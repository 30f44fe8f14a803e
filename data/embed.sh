#!/bin/sh
# Usage: embed.sh ROOT FILE...
# Prints C source for the table that src/base/data.h declares.
set -eu
root=$1
shift
echo '#include "base/data.h"'
n=0
for file; do
    test -r "$root/$file"
    echo "static const unsigned char file${n}[] = {"
    od -An -v -tu1 "$root/$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0};'
    n=$((n + 1))
done
echo 'const DataFile data_files[] = {'
n=0
for file; do
    echo "{\"${file#data/}\", (const char *)file$n},"
    n=$((n + 1))
done
echo '{0, 0}};'
