/* What each key does. Help is made from the same table. */
#ifndef STAGECUT_KEYS_H
#define STAGECUT_KEYS_H

#include "tui/app.h"

/* What digits typed before a key do. */
typedef enum {
    COUNT_IGNORED,
    COUNT_REPEATS,
    COUNT_MOVES, /* repeats too; but a view's number alone is that view, to move in */
    COUNT_IS_ARGUMENT,
} CountUse;

typedef struct {
    const char *label; /* as help and the manual name the keys; NULL ends the table */
    int keys[4];
    const char *command;
    const char *help;
    const char *group;
    CountUse count;
    const View *view; /* NULL for all; a view's own binding wins */
} Binding;

extern const Binding binding_table[];

/* NULL if the key does nothing. */
const Binding *keys_binding(const View *view, int key);
void keys_help(Buffer *out);

#endif
