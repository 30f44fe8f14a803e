#!/bin/sh
# Run by `make installcheck`, and so by `make distcheck`: the installed program works from another
# folder. $1 is its bindir and $2 its mandir.
set -eu
cd /
"$1/stagecut" example:llama3-8b --hardware dgx-h100 --optimize | grep 'proven best'
"$1/stagecut" --print-capture | grep -c 'def capture'
test -r "$2/man1/stagecut.1"
