/* Fits constants of GPUs and engines to measurements. */
#ifndef STAGECUT_FIT_H
#define STAGECUT_FIT_H

#include "base/units.h"
#include "hardware/catalog.h"

typedef struct {
    Label owner; /* a GPU or an engine */
    const char *key;
    double start, value, most;
    bool fitted; /* the measurements bear on it */
} Constant;

typedef struct {
    Constant *items;
    int count;
} Constants;

/* Adds those with these keys, between spaces, unless they are there. They start from the catalog's
 * judgements; one that is 0 there stays so. */
void constants_add(Constants *constants, const char *owner, bool is_engine, const char *keys);
/* Puts one owner's into a record that has these figures. */
void constants_apply(const Constants *constants, const char *owner, const Figure *figures,
                     void *record);
/* As sections of data/fitted.ini, whose names end in `suffix`. */
void constants_write(const Constants *constants, const char *suffix, Buffer *out);

typedef struct {
    /* The logarithm of what is predicted over what was measured. */
    double (*error)(void *subject, const Constants *constants);
    void *subject;
    const char *owners[4]; /* of the constants that it may depend on */
    Label group;
    double weight; /* of its whole group, however many samples that has */
} Sample;

typedef struct {
    Sample *items;
    int count;
} Samples;

/* Moves the constants from `first` on, so as to minimize the sum over groups of the mean absolute
 * error, with a weak pull toward their starts. */
void fit(Constants *constants, int first, const Samples *samples);

#endif
