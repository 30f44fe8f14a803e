/* A serving engine's cache on one GPU: the room that it gets, and what requests hold of that. */
#ifndef STAGECUT_CACHE_H
#define STAGECUT_CACHE_H

#include "predict/memory_use.h"
#include "predict/setup.h"

/* Of a request at its end. */
static inline double cache_request_tokens(const Setup *setup)
{
    return setup->job.workload.request_len;
}

/* Gives the cache what the memory fraction leaves of a GPU that holds all else, and puts one
 * request into it. */
void cache_allot(const Setup *setup, const Load *load, Memory *memory);
/* Lets it hold this many instead. Those beyond the first could wait, so they take no headroom. */
void cache_hold(Memory *memory, double requests);

#endif
