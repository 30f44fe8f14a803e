/* libFuzzer's entry for every reader. The target is the program's name: tests/fuzz/trace gives each
 * input to the trace reader. `make fuzz` builds and runs them all. */
#include "fuzz/targets.h"

#include "base/file.h"

#include <stdio.h>
#include <stdlib.h>

static const FuzzTarget *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    target = fuzz_target(file_base_name(**argv));
    if (target)
        return 0;
    fprintf(stderr, "%s: no such target\n", **argv);
    exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_run(target, bytes, length);
    return 0;
}
