/* What the map and the strip shade layers by. Free of curses. */
#ifndef STAGECUT_OVERVIEW_H
#define STAGECUT_OVERVIEW_H

#include "command/session.h"

typedef enum { SHADE_TIME, SHADE_KEPT, SHADE_WEIGHTS, SHADE_MEMORY, SHADE_COUNT } Shade;

#define SHADE_WORDS "time|kept|weights|memory"

typedef struct {
    const char *meaning;
    const char *label; /* of the strip */
    Label (*format)(double value);
} ShadeKind;

extern const ShadeKind shade_kinds[SHADE_COUNT];

/* Its meaning, in the words of this job. */
const char *shade_meaning(const Session *session, Shade shade);
/* Of positions first to end - 1; NAN if unknown. O(stages among them * log layers). */
double overview_value(const Session *session, Shade shade, int first, int end);

#endif
