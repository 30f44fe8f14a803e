/* What the fuzzers do with an input. The test of their findings does the same. */
#ifndef STAGECUT_FUZZ_TARGETS_H
#define STAGECUT_FUZZ_TARGETS_H

#include "read/reader.h"

#include <stdint.h>

typedef struct {
    const char *name;     /* NULL ends the table */
    const Reader *reader; /* if it has one, it takes only the inputs that this recognises */
    bool (*run)(const char *path, const char *text);
} FuzzTarget;

extern const FuzzTarget fuzz_targets[];

/* NULL if there is none of that name. */
const FuzzTarget *fuzz_target(const char *name);
/* Whether the input was accepted. Aborts if a model comes out with a figure that cannot be. */
bool fuzz_run(const FuzzTarget *target, const uint8_t *bytes, size_t length);

/* Aborts unless it holds. */
void fuzz_require(bool holds, const char *what);

#endif
