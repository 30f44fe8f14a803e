#include "optimize/pipeline.h"

#include "base/alloc.h"
#include "framework/target.h"
#include "predict/auto_recompute.h"

#include <math.h>

static bool build(Pipeline *pipeline, Problem *problem, int ranks, int replicas, int most_listed)
{
    const Setup *setup = &problem->setup;
    const Settings *settings = &setup->settings;
    Shape shape = {ranks, settings->chunks, setup_microbatches(setup, ranks, replicas)};
    Shape listed = {ranks, shape.chunks, MIN(shape.microbatches, most_listed)};
    Timetable timetable;
    if (!target_check_schedule(settings->target, settings, ranks, shape.microbatches,
                               &problem->refusal) ||
        !target_check_settings(settings, setup->model, &problem->base, ranks, replicas,
                               &problem->refusal) ||
        !timetable_build(&timetable, setup->schedule, listed, &problem->refusal))
        return false;
    int stages = ranks * shape.chunks;
    *pipeline = (Pipeline){.problem = problem,
                           .shape = shape,
                           .replicas = replicas,
                           .stage_count = stages,
                           .placements = NEW(Placement, ranks),
                           .rank_of = COPY(timetable.rank_of, stages),
                           .held = COPY(timetable.held, stages),
                           .pricings = NEW(Pricing, stages),
                           .links = NEW(Link, stages),
                           .simulated = 2.0 * stages * shape.microbatches <= MAX_SIMULATED_ACTIONS};
    for (int r = 0; r < ranks; r++)
        pipeline->placements[r] =
            placement_at(setup, r, (int)mesh_gpus(setup->mesh, r * replicas), replicas);
    for (int s = 0; s < stages; s++) {
        const Placement *own = &pipeline->placements[pipeline->rank_of[s]];
        const Placement *next = &pipeline->placements[pipeline->rank_of[MIN(s + 1, stages - 1)]];
        pipeline->pricings[s] = placement_pricing(setup, own, s);
        if (next != own)
            pipeline->links[s] = hardware_cut_link(&setup->hardware, s + 1, placement_gpus(own),
                                                   placement_gpus(next));
    }
    problem_spend(problem, timetable.actions.count + setup->model->layer_count / 4);
    /* The predictor will want the same one. */
    timetable_free(&problem->predictor.timetable);
    problem->predictor.timetable = timetable;
    return true;
}

bool pipeline_build(Pipeline *pipeline, Problem *problem, int ranks, int replicas)
{
    return build(pipeline, problem, ranks, replicas, INT_MAX);
}

bool pipeline_sketch(Pipeline *pipeline, Problem *problem, int ranks, int replicas)
{
    return build(pipeline, problem, ranks, replicas, ranks);
}

void pipeline_free(Pipeline *pipeline)
{
    free(pipeline->placements);
    free(pipeline->rank_of);
    free(pipeline->held);
    free(pipeline->pricings);
    free(pipeline->links);
}

bool pipeline_keeps_places(const Places *places, const Plan *plan)
{
    for (int s = 0; s < plan->stage_count; s++) {
        int place = places_find(places, plan->first[s]);
        if (places->positions[place] != plan->first[s] ||
            plan->first[s + 1] > places->positions[places->reach[place]])
            return false;
    }
    return true;
}

void pipeline_load_slice(const Pipeline *pipeline, Slice *slice, Layers layers, int blocks)
{
    Pricing pricing = pipeline->pricings[slice->stage];
    if (pricing.blocks != CHOSEN_BLOCKS) {
        slice->load = layers.load(&layers, pricing);
        return;
    }
    Fewest fewest = fewest_up_to(blocks);
    for (bool known = false; !known;) {
        known = fewest_is_known(fewest);
        slice->load = layers.load(&layers, pricing_with(pricing, fewest_next(fewest), blocks));
        Memory memory = pipeline_memory(pipeline, slice);
        fewest_note(&fewest, memory.total <= memory.budget);
        known |= !fewest.enough && memory.total <= memory.budget;
        problem_spend(pipeline->problem, 2);
    }
}

static Load load_by_sums(const Layers *layers, Pricing pricing)
{
    return prefix_sums_load(layers->source, pricing, layers->from, layers->to);
}

Slice pipeline_slice(const Pipeline *pipeline, const PrefixSums *sums, int stage, int first,
                     int end)
{
    Slice slice = {.stage = stage,
                   .before = &sums->least_before[first],
                   .through = &sums->least_before[end],
                   .received = sums->cuts[first],
                   .sent = sums->cuts[end]};
    pipeline_load_slice(pipeline, &slice, (Layers){load_by_sums, sums, first, end},
                        prefix_sums_blocks(sums, first, end));
    return slice;
}

Memory pipeline_memory(const Pipeline *pipeline, const Slice *slice)
{
    const Placement *placement = &pipeline->placements[pipeline->rank_of[slice->stage]];
    return memory_of_stage(&pipeline->problem->setup, &slice->load, slice->received.bytes,
                           slice->sent.bytes, pipeline->held[slice->stage], placement->replicas,
                           placement->capacity_bytes);
}

/* Whether each stage runs whole backwards, in order, after a fixed number of forwards. */
static bool is_plain(const Problem *problem)
{
    int schedule = problem->setup.settings.schedule;
    return schedule == SCHEDULE_GPIPE || schedule == SCHEDULE_1F1B;
}

/* From its first forward to its last backward. A stage holds only `held` micro-batches, and each is
 * away for `away_ms` in the later stages: it waits for the first and for the last, and perhaps for
 * every one. */
static double plain_span_ms(int microbatches, int held, double forward_ms, double backward_ms,
                            double away_ms)
{
    double first_wait_ms = fmax(0, away_ms - (held - 1) * forward_ms);
    double last_wait_ms = fmax(0, away_ms - (held - 1) * backward_ms);
    double waits_ms =
        microbatches > held ? first_wait_ms + last_wait_ms : fmax(first_wait_ms, last_wait_ms);
    int rounds = (microbatches + held - 1) / held;
    return fmax(microbatches * (forward_ms + backward_ms) + waits_ms,
                rounds * (forward_ms + away_ms + backward_ms));
}

/* From a stage's last backward to the end of the step. Its rank's other chunks may hide more of
 * the sync. */
static double least_finish_ms(const Pipeline *pipeline, const Placement *placement, Load load,
                              bool piped)
{
    const Setup *setup = &pipeline->problem->setup;
    if (pipeline->shape.chunks > 1)
        load.forward_ms = load.backward_ms = INFINITY;
    return stage_sync_ms(setup, placement, &load, piped) + stage_update_ms(setup, placement, &load);
}

double pipeline_bound_ms(const Pipeline *pipeline, const Slice *slice, Upstream *upstream)
{
    const Problem *problem = pipeline->problem;
    const Setup *setup = &problem->setup;
    const Placement *placement = &pipeline->placements[pipeline->rank_of[slice->stage]];
    int s = slice->stage, microbatches = pipeline->shape.microbatches;
    Transfer in =
        s ? stage_transfer(setup, pipeline->links[s - 1], slice->received) : (Transfer){0};
    Transfer out = stage_transfer(setup, pipeline->links[s], slice->sent);
    /* A transfer either runs beside the stage or blocks it. */
    double beside = setup->settings.overlap, blocking = 1 - beside;
    double spent = blocking + stage_interference(setup);
    bool piped = slice->received.bytes + slice->sent.bytes > 0;
    Load load = slice->load;
    stage_add_sharding(setup, placement, &load, piped);
    double forward_ms = load.forward_ms + spent * (in.send_ms + out.send_ms);
    double backward_ms = load.backward_ms + spent * (in.return_ms + out.return_ms);
    double after_ms = fmax(0, pipeline->problem->work_ms - load_ms(slice->through));
    double own_finish_ms = least_finish_ms(pipeline, placement, load, piped);

    Upstream known = upstream ? *upstream : (Upstream){0, slice->before->backward_ms};
    double head_ms = slice->before->forward_ms + known.sends_ms + beside * in.send_ms;
    double span_ms = microbatches * (forward_ms + backward_ms), tail_ms = own_finish_ms;
    if (is_plain(problem)) {
        span_ms = plain_span_ms(microbatches, pipeline->held[s], forward_ms, backward_ms,
                                after_ms + beside * transfer_ms(out));
        tail_ms = fmax(tail_ms, known.finish_ms + beside * in.return_ms);
    } else if (setup->schedule->forward_only) {
        tail_ms = after_ms;
    }
    if (upstream)
        *upstream =
            (Upstream){known.sends_ms + in.send_ms, fmax(own_finish_ms + blocking * in.return_ms,
                                                         known.finish_ms + in.return_ms) +
                                                        load.backward_ms};
    return head_ms + fmax(span_ms + tail_ms, microbatches * out.send_ms);
}

double pipeline_work_bound_ms(const Problem *problem, int microbatches, int ranks, double before_ms,
                              double work_ms)
{
    if (!is_plain(problem) && !problem->setup.schedule->forward_only)
        return microbatches * work_ms / ranks;
    /* A stage idles for one micro-batch's time in all the stages before it, so each can do at most
     * a share 1 - 1/M of what the one before does. */
    return before_ms + work_ms / (1 - pow(1 - 1.0 / microbatches, ranks));
}

/* Treats the work as a fluid, and gives each stage as much of it as plain_span_ms() allows. A stage
 * that starts later can end later, so if this falls short, every plan does. */
bool pipeline_can_finish(const Pipeline *pipeline, int stage, double before_ms, double step_ms)
{
    const Problem *problem = pipeline->problem;
    int microbatches = pipeline->shape.microbatches, left = pipeline->stage_count - stage;
    double total_ms = pipeline->problem->work_ms, done_ms = before_ms;
    if (pipeline_work_bound_ms(problem, microbatches, MIN(left, pipeline->shape.ranks), before_ms,
                               total_ms - before_ms) >= step_ms)
        return false;
    if (problem->setup.settings.schedule == SCHEDULE_GPIPE)
        return total_ms + (microbatches - 1) * (total_ms - before_ms) / left < step_ms;
    for (; is_plain(problem) && stage < pipeline->stage_count; stage++) {
        int steady = microbatches - pipeline->held[stage];
        double next_ms = done_ms + (step_ms - done_ms) / microbatches;
        if (steady > 1)
            next_ms = fmin(next_ms, (step_ms - 2 * total_ms + steady * done_ms) / (steady - 1));
        done_ms = fmin(next_ms, total_ms);
    }
    return !is_plain(problem) || done_ms >= total_ms;
}

double pipeline_fluid_bound_ms(const Pipeline *pipeline, double low_ms)
{
    double high_ms = 4 * low_ms;
    while (high_ms > low_ms * (1 + TOLERANCE)) {
        double middle_ms = (low_ms + high_ms) / 2;
        if (pipeline_can_finish(pipeline, 0, 0, middle_ms))
            high_ms = middle_ms;
        else
            low_ms = middle_ms;
    }
    return low_ms;
}

double pipeline_target_ms(const Problem *problem, int ranks, int replicas)
{
    bool fewer_gpus = mesh_gpus(problem->setup.mesh, ranks * replicas) < problem->score.gpus;
    double best_ms = problem_target(problem);
    if (problem->request->cutoff_ms > 0 && problem->request->cutoff_ms < best_ms)
        return problem->request->cutoff_ms;
    return fewer_gpus ? nextafter(best_ms * (1 + TOLERANCE), INFINITY) : best_ms * (1 - TOLERANCE);
}
