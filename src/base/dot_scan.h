/* What cgraph does not tell: where a graph lies amid other text, whether it can be parsed at a fair
 * cost, and the line of each node. */
#ifndef STAGECUT_DOT_SCAN_H
#define STAGECUT_DOT_SCAN_H

#include "base/buffer.h"
#include "base/dot_graph.h"

/* Where the first "digraph {" or "digraph NAME {" in `text` begins, or NULL. */
const char *dot_find(const char *text);
/* Just after the brace that closes the graph at `start`, or NULL. */
const char *dot_scan_end(const char *start);
/* Fails on what would cost cgraph more than linear time or memory; *at is then the place. */
bool dot_scan_limits(const char *start, const char *end, const char **at, Error *error);
/* Fills in the nodes' lines; `start` is on `first_line`. */
void dot_scan_lines(const char *start, const char *end, int first_line, DotGraph *graph);
/* Copies the graph, with each long chain a -> b -> ... as several statements: on one of thousands,
 * cgraph's parser runs out of stack. */
void dot_scan_split_chains(const char *start, const char *end, Buffer *out);

#endif
