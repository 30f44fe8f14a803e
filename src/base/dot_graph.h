/* A DOT graph as flat arrays. */
#ifndef STAGECUT_DOT_GRAPH_H
#define STAGECUT_DOT_GRAPH_H

#include <stdbool.h>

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

#endif
