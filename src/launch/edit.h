/* Changes the options of a launch script or a config where they are set, and nothing else. */
#ifndef STAGECUT_LAUNCH_EDIT_H
#define STAGECUT_LAUNCH_EDIT_H

#include "launch/launch_file.h"

typedef enum {
    EDIT_SET,    /* adds the option if it is not there */
    EDIT_REMOVE, /* every mention of it */
    EDIT_NODES,  /* `value` is the count */
    EDIT_GPUS_PER_NODE,
} EditAction;

typedef struct {
    EditAction action;
    OptionKind kind;
    /* As in LaunchOption; '-' and '_' match each other. A new flag in a script gets two dashes,
     * unless the name has its own ("-ngl") or the script's a.b=c overrides have none. */
    const char *name;
    /* NULL for a bare flag, or null. In a config, numbers, "true" and "false" are written as such,
     * and anything else as a string. */
    const char *value;
    bool list; /* the value is several words or items, as in LaunchOption */
} LaunchEdit;

/* Appends the changed text to `out`. Each edit is checked by reading the result again; one that
 * cannot be made safely is left out, and told in `by_hand` as "line N: change ... to ...". Fails
 * only if `text` cannot be read. */
bool launch_edit(const char *name, const char *text, const Strings *variables,
                 const LaunchEdit *edits, int count, Buffer *out, Strings *by_hand, Error *error);

#endif
