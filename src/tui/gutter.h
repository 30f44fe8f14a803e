/* Branches and skip connections, drawn beside the layers as git draws history. An output that a
 * layer other than the next one needs runs down a lane until its last use. Free of curses. */
#ifndef STAGECUT_GUTTER_H
#define STAGECUT_GUTTER_H

#include "base/buffer.h"
#include "model/plan.h"

#include <stdint.h>

enum { MAX_LANES = 32 };

/* A bit for each lane. The last also stands for all that found no lane. */
typedef struct {
    uint32_t above, below; /* in use on the way in, and on the way out */
    uint32_t touched;      /* joined to this layer */
    bool follows;          /* fed by the layer just above, or the first */
} GutterRow;

/* One row per position; *lanes is how many are used. O(layers + edges). */
GutterRow *gutter_build(const Model *model, const Plan *plan, int *lanes);
/* `node`, and then `lanes` columns. Lanes beyond those share the last. */
void gutter_text(GutterRow row, const char *node, int lanes, Buffer *text);

#endif
