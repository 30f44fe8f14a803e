/* What the report and the explanation say of a plan whose requests decode. */
#ifndef STAGECUT_SERVING_TEXT_H
#define STAGECUT_SERVING_TEXT_H

#include "export/study.h"

/* Paragraphs on where a token's time goes, and on the cache. */
void serving_explain(const Study *study, Buffer *out);
/* A table of the plan at half and at twice its concurrency, and the like. */
void serving_explain_load(const Study *study, Buffer *out);

#endif
