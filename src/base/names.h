/* A hash table from strings to indices. It starts as {0} and borrows its keys. */
#ifndef STAGECUT_NAMES_H
#define STAGECUT_NAMES_H

#include <stddef.h>

typedef struct {
    const char *key;
    int value;
} NameSlot;

typedef struct {
    NameSlot *slots;
    size_t count, capacity;
} Names;

/* The value under `key`, or -1. */
int names_find(const Names *names, const char *key);
/* Stores `value` unless the key is there already. Returns the value that is then stored. */
int names_add(Names *names, const char *key, int value);
void names_free(Names *names);

#endif
