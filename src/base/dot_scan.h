/* What cgraph does not tell: where a graph ends amid other text, and the line of each node. */
#ifndef STAGECUT_DOT_SCAN_H
#define STAGECUT_DOT_SCAN_H

#include "base/dot.h"

/* Just after the brace that closes the graph at `start`, or NULL. */
const char *dot_scan_end(const char *start);
/* Fills in the nodes' lines; `start` is on `first_line`. */
void dot_scan_lines(const char *start, const char *end, int first_line, DotGraph *graph);

#endif
