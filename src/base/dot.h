/* Graphviz's DOT language. cgraph stays behind this file, and graphs cross it as flat arrays. */
#ifndef STAGECUT_DOT_H
#define STAGECUT_DOT_H

#include "base/buffer.h"

/* An attribute that is not set is "". */
typedef struct {
    char *id, *label, *fillcolor;
    int line;       /* of its first statement or, if it has none, its first mention */
    int again_line; /* of a second statement, or 0 */
} DotNode;

typedef struct {
    int from, to;
    bool undirected; /* dir=none */
} DotEdge;

/* Nodes in order of first mention, and edges in the file's order. */
typedef struct {
    DotNode *nodes;
    DotEdge *edges;
    int node_count, edge_count;
} DotGraph;

/* Where the first "digraph {" or "digraph NAME {" in `text` begins, or NULL. */
const char *dot_find(const char *text);
/* Parses the graph at `start`, which dot_find() gave; *end is just after it. An error begins with
 * `name` and the line within `text`. */
bool dot_parse(const char *name, const char *text, const char *start, const char **end,
               DotGraph *graph, Error *error);
void dot_free(DotGraph *graph);

#endif
