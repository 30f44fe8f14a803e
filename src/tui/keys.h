/* What each key does. Help is made from the same table. */
#ifndef STAGECUT_KEYS_H
#define STAGECUT_KEYS_H

#include "tui/app.h"

typedef struct {
    const char *label; /* as help and the manual name the keys; NULL ends the table */
    int keys[4];
    const char *command;
    const char *help;
    const char *group;
    const View *view; /* NULL for all; a view's own binding wins */
} Binding;

extern const Binding binding_table[];

/* NULL if the key does nothing. */
const char *keys_command(const View *view, int key);
void keys_help(Buffer *out);

#endif
