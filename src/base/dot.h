/* Graphviz's DOT language. cgraph stays behind this file, and graphs cross it as flat arrays. */
#ifndef STAGECUT_DOT_H
#define STAGECUT_DOT_H

#include "base/buffer.h"
#include "base/dot_graph.h"

/* Parses the graph at `start`, which dot_find() gave; *end is just after it. An error begins with
 * `name` and the line within `text`. */
bool dot_parse(const char *name, const char *text, const char *start, const char **end,
               DotGraph *graph, Error *error);
void dot_free(DotGraph *graph);

#endif
