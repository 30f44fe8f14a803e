/* Why a plan runs as it does, and what would help. Every figure comes from a prediction. */
#ifndef STAGECUT_EXPLAIN_H
#define STAGECUT_EXPLAIN_H

#include "export/export.h"

/* Headings, each with indented lines. It runs the optimizer, briefly, four times. */
void explain_plan(const Study *study, Buffer *out);
/* Its part on the bottleneck, which takes no time. */
void explain_limit(const Study *study, Buffer *out);
/* For a plan that does not fit, one line: where, by how much, and the cheapest remedy. The caller
 * frees it. */
char *explain_misfit(const Study *study);

#endif
