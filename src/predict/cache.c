#include "predict/cache.h"

#include <math.h>

/* Below 0 if the rest is already too much. */
static double room_bytes(const Setup *setup, const Memory *memory)
{
    const ServingEngine *engine = &setup_engine(setup)->serving;
    double fraction = setup->settings.memory_fraction;
    double free_bytes = memory->capacity - memory->total;
    if (engine->fraction_of_free)
        return fmin(free_bytes, fraction * free_bytes);
    if (engine->fraction_is_static)
        return fmin(free_bytes, fraction * (memory->capacity - memory->reserve) -
                                    memory->bytes[MEMORY_WEIGHTS]);
    return fraction * memory->capacity - memory->total;
}

static void add_to_cache(Memory *memory, double bytes)
{
    memory->cache += bytes;
    memory->bytes[MEMORY_ACTIVATIONS] += bytes;
    memory->total += bytes;
}

void cache_allot(const Setup *setup, const Load *load, Memory *memory)
{
    double room = room_bytes(setup, memory);
    memory->withheld = fmax(0, memory->capacity - memory->total - room);
    memory->budget = fmin(memory->budget, memory->capacity - memory->withheld);
    if (load->kv_bytes > 0)
        memory->kv_tokens = floor(fmax(0, room) / load->kv_bytes);
    add_to_cache(memory, load->kv_bytes * cache_request_tokens(setup));
    if (memory->total + memory->withheld > memory->capacity) {
        memory->bytes[MEMORY_OTHER] += memory->withheld;
        memory->total += memory->withheld;
        memory->budget += memory->withheld;
    }
}

void cache_hold(Memory *memory, double requests)
{
    double more_bytes = (requests - 1) * memory->cache;
    add_to_cache(memory, more_bytes);
    memory->budget += more_bytes;
}
