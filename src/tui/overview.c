#include "tui/overview.h"

#include "tui/listing.h"

const ShadeKind shade_kinds[SHADE_COUNT] = {
    [SHADE_TIME] = {"time", "model", format_duration},
    [SHADE_KEPT] = {"kept activations", "kept", format_size},
    [SHADE_WEIGHTS] = {"weights", "wts", format_size},
    [SHADE_MEMORY] = {"memory", "mem", format_size}};

const char *shade_meaning(const Session *session, Shade shade)
{
    if (shade == SHADE_TIME && prediction_decodes(&session->prediction))
        return listing_heat_name(session, HEAT_TIME);
    if (shade == SHADE_KEPT && session->setup->traits & SERVES)
        return listing_heat_name(session, HEAT_KEPT);
    return shade_kinds[shade].meaning;
}

/* What layers of one stage add to each of its GPUs: weights with their gradients and state, and
 * activations for all micro-batches in flight, or the cache of all running requests. */
static double held_bytes(const Study *study, int stage, int first, int end)
{
    const Setup *setup = study->setup;
    const StagePrediction *own = &study->prediction->stages[stage];
    Load load = study_load(study, first, end);
    load.workspace_bytes = 0;
    Memory memory =
        memory_of_stage(setup, &load, 0, 0, own->in_flight, study->plan->replicas[stage], INFINITY);
    return memory.total - memory.bytes[MEMORY_OTHER] - memory.cache +
           (setup->traits & SERVES ? load.kv_bytes * study_cached_tokens(study) : 0);
}

static double memory_bytes(const Session *session, int first, int end)
{
    Study study = session_study(session);
    double bytes = study.setup->parameters_known || study.setup->saved_known ? 0 : NAN;
    for (int stage = plan_stage_at(study.plan, first); first < end; stage++) {
        int stop = MIN(end, study.plan->first[stage + 1]);
        bytes += held_bytes(&study, stage, first, stop);
        first = stop;
    }
    return bytes;
}

double overview_value(const Session *session, Shade shade, int first, int end)
{
    static const Heat columns[] = {
        [SHADE_TIME] = HEAT_TIME, [SHADE_KEPT] = HEAT_KEPT, [SHADE_WEIGHTS] = HEAT_WEIGHTS};
    if (shade == SHADE_MEMORY)
        return memory_bytes(session, first, end);
    double values[HEAT_COUNT];
    listing_measure(session, first, end, values);
    return values[columns[shade]];
}
