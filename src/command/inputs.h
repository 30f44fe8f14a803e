/* The files that have been read, which must not be written over under any name. */
#ifndef STAGECUT_INPUTS_H
#define STAGECUT_INPUTS_H

#include "command/state.h"

typedef struct {
    char *path;
    bool is_saved_plan; /* so that a newer plan may take its place */
} InputFile;

/* Starts as {0}. */
typedef struct {
    InputFile *items;
    int count;
} InputFiles;

/* "-" is whatever file standard input is. */
void inputs_add(InputFiles *inputs, const char *path, bool is_saved_plan);
/* Adds the model's file, and each that a setting names. */
void inputs_add_state(InputFiles *inputs, const State *state);
/* Fails if writing there would lose an input. */
bool inputs_check_output(const InputFiles *inputs, const char *path, bool saves_plan, Error *error);
void inputs_free(InputFiles *inputs);

#endif
