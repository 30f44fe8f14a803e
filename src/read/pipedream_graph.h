/* What PipeDream's graph.txt and its DOT form share: the figures of a node, and the making of a
 * model from nodes and edges. */
#ifndef STAGECUT_PIPEDREAM_GRAPH_H
#define STAGECUT_PIPEDREAM_GRAPH_H

#include "read/reader.h"

#define PIPEDREAM_FIRST_KEY "forward_compute_time"

/* The keys of a node's figures, in the file's order. */
enum { PIPEDREAM_FIGURES = 4 };
extern const char *const pipedream_keys[PIPEDREAM_FIGURES];

typedef struct {
    char *id, *description;
    double forward_ms, backward_ms, activation_bytes, parameter_bytes;
    int stage; /* or -1 */
    int line;
} PipedreamNode;

/* Starts as {0}, and owns its nodes' text. Edges are between indices of nodes. */
typedef struct {
    PipedreamNode *nodes;
    Edge *edges;
    int node_count, edge_count;
} PipedreamGraph;

/* Reads "forward_compute_time=..., parameter_size=..." and any stage_id at *at, and moves past. */
bool pipedream_parse_figures(const char **at, PipedreamNode *node, Error *error);
/* Makes and finishes the model, and the plan if the nodes have stages. */
bool pipedream_build(const PipedreamGraph *graph, Reading *reading, Error *error);
void pipedream_graph_free(PipedreamGraph *graph);

#endif
