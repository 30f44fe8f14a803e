/* Reads the Chrome traces that torch.profiler exports. */
#include "base/text.h"
#include "read/profiler/chain.h"
#include "read/profiler/trace_ops.h"
#include "read/profiler/trace_ranks.h"
#include "read/profiler/trace_text.h"

/* By CallKind. */
typedef struct {
    double us[CALL_BARE + 1];
} Totals;

static Totals total_calls(const Calls *calls)
{
    Totals totals = {0};
    for (int i = 0; i < calls->call_count; i++)
        totals.us[calls->calls[i].kind] += calls->calls[i].us;
    return totals;
}

/* Without ops, or under a CUDA graph, the launches are all that there is to go by. */
static void promote_bare_launches(Calls *calls)
{
    Totals totals = total_calls(calls);
    if (totals.us[CALL_BARE] <= totals.us[CALL_FORWARD] + totals.us[CALL_BACKWARD])
        return;
    for (int i = 0; i < calls->call_count; i++)
        if (calls->calls[i].kind == CALL_BARE && calls->calls[i].us > 0)
            calls->calls[i].kind = CALL_FORWARD;
}

static bool launches_kernels(const Trace *trace)
{
    for (int i = 0; i < trace->texts.all.count; i++)
        if (op_needs_gpu(trace->texts.all.items[i]))
            return true;
    return false;
}

static void add_details(const Calls *calls, const Steps *steps, Profile *profile)
{
    Totals totals = total_calls(calls);
    double us_to_ms = 1e-3 / steps->count, layers_ms = profile_total_ms(profile);
    double passes_us =
        totals.us[CALL_FORWARD] + totals.us[CALL_BACKWARD] + totals.us[CALL_GRADIENT_SUM];
    double outside_ms = passes_us * us_to_ms - layers_ms; /* of steps that were recorded in part */
    double unlinked_ms = (calls->unlinked_us + totals.us[CALL_BARE]) * us_to_ms;
    profile_add_detail(profile, "steps", steps->count);
    profile_add_detail(profile, "optimizer_ms", totals.us[CALL_OPTIMIZER] * us_to_ms);
    profile_add_detail(profile, "data_loading_ms", totals.us[CALL_DATA] * us_to_ms);
    profile_add_detail(profile, "communication_ms",
                       (calls->communication_us + totals.us[CALL_COMMUNICATION]) * us_to_ms);
    profile_add_detail(profile, "unlinked_kernel_ms", unlinked_ms);
    profile_add_detail(profile, "outside_steps_ms", outside_ms > 1e-6 * layers_ms ? outside_ms : 0);
    profile_add_detail(profile, "gradient_sum_ms", totals.us[CALL_GRADIENT_SUM] * us_to_ms);
    if (unlinked_ms > 0.02 * layers_ms)
        strings_add(&profile->warnings, "kernels of %s a step link to no op, and are in no layer",
                    format_duration(unlinked_ms).text);
}

static void describe(const Trace *trace, const Calls *calls, const Steps *steps, Profile *profile)
{
    if (calls->on_gpu)
        profile->device = text_copy(trace->device);
    else if (calls->unlinked_us > 0 || launches_kernels(trace))
        strings_add(&profile->warnings, HOST_ONLY_WARNING);
    else
        profile->device = text_copy("cpu");
    if (steps->count > 1 && steps->first_us > 3 * steps->rest_us / (steps->count - 1))
        strings_add(&profile->warnings,
                    "the first step is a warm-up, %.0f times as long as the others, and is in the "
                    "mean; run a few steps before profiling",
                    steps->first_us * (steps->count - 1) / steps->rest_us);
    if (calls->recomputes)
        strings_add(&profile->warnings,
                    "the run used checkpoints: backward times include recomputation already");
    add_details(calls, steps, profile);
}

bool trace_profile(Reading *reading, Profile *profile, Error *error)
{
    Trace trace;
    if (!trace_read(reading, &trace, error)) {
        trace_free(&trace);
        return false;
    }
    trace_keep_one_rank(&trace, &profile->warnings);
    Calls calls = calls_of(&trace);
    promote_bare_launches(&calls);
    Steps steps = steps_of(&trace, &calls);
    if (steps.count) {
        profile->ordered = true;
        trace_add_ops(&trace, &calls, &steps, profile);
        profile_find_batch(profile);
        describe(&trace, &calls, &steps, profile);
    }
    steps_free(&steps);
    calls_free(&calls);
    trace_free(&trace);
    return profile->op_count ||
           fail(error, "%s: the trace has no forward ops from torch.profiler that took any time",
                reading->name);
}

static bool recognises(const char *text)
{
    return trace_find(text) != NULL;
}

static bool read_trace(Reading *reading, Error *error)
{
    return profile_read_chain(trace_profile, reading, error);
}

const Reader trace_reader = {.name = "trace",
                             .description = "torch.profiler Chrome trace",
                             .recognises = recognises,
                             .read = read_trace};
