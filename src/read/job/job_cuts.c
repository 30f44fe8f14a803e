#include "read/job/job_cuts.h"

#include "base/alloc.h"
#include "framework/target.h"
#include "model/blocks.h"
#include "parts/part.h"

#include <math.h>

void job_preset_model(Import *import, const Model *model)
{
    import_preset(import, "blocks", blocks_in_model(model));
    import_preset(import, "idle_blocks", model->idle_blocks);
    import_preset(import, "experts", parts_model_dimension(model, "experts"));
    import_preset(import, "max_positions", parts_model_dimension(model, "max_positions"));
}

static bool check_counts(const Counts *blocks, const Model *model, Error *error)
{
    long sum = 0;
    for (int s = 0; s < blocks->count; s++) {
        if (blocks->items[s] < (s > 0 && s + 1 < blocks->count))
            return fail(error, "its split leaves stage %d with no block", s);
        sum += blocks->items[s];
    }
    return sum == blocks_in_model(model) ||
           fail(error, "its split has %ld blocks, but the model has %d", sum,
                blocks_in_model(model));
}

static void settle(Import *import, const char *name, double value)
{
    if (import_value(import, name) != value && !(isnan(import_value(import, name)) && value == 1))
        import_preset(import, name, value);
}

/* The file's own cuts hold only for its own number of stages. Where it gives no ranks, they do. */
static bool take_cuts(Import *import, const Counts *blocks, const Model *model, Plan *plan)
{
    const Variable *ranks = import_variable(import, "ranks"),
                   *chunks = import_variable(import, "chunks");
    double own_ranks = ranks->preset || ranks->option ? ranks->value : blocks->count;
    double own_chunks = chunks && chunks->preset ? chunks->value : floor(blocks->count / own_ranks);
    bool overridden = ranks->preset || (chunks && chunks->preset);
    Error cause;
    if (!(own_ranks * own_chunks == blocks->count ||
          fail(&cause, "its split has %d stages, which %.0f ranks cannot share", blocks->count,
               own_ranks)) ||
        !check_counts(blocks, model, &cause)) {
        if (!overridden)
            strings_add_once(&import->warnings,
                             "%s, which %s would refuse; its usual split is planned", cause.message,
                             framework_of(import->target)->name);
        return false;
    }
    blocks_cut(model, blocks->items, blocks->count, plan);
    settle(import, "ranks", own_ranks);
    settle(import, "chunks", own_chunks);
    return true;
}

static bool cut(Import *import, const Model *model, Plan *plan, Error *error)
{
    SplitReader *read_split = framework_of(import->target)->import->read_split;
    double stages = import_value(import, "ranks") * fmax(1, import_value(import, "chunks"));
    if (!(stages >= 1 && stages <= model->layer_count && stages == floor(stages)))
        return fail(error, "%g stages cannot be made of the model's %d layers", stages,
                    model->layer_count);
    Counts blocks = {0};
    bool ok =
        (!read_split || !blocks_in_model(model) || read_split(import, model, &blocks, error)) &&
        ((blocks.count && take_cuts(import, &blocks, model, plan)) ||
         target_default_split(import->target, model, (int)stages, plan, error));
    free(blocks.items);
    return ok;
}

bool job_read_cuts(const JobSources *job, const Model *model, Import *import, Plan *plan,
                   Error *error)
{
    *plan = plan_new(model->layer_count);
    job_preset_model(import, model);
    /* The stages may follow from the split, and the rest from the stages; so it is read twice. */
    if (!import_read(import, &job->all, error) || !cut(import, model, plan, error) ||
        !import_read(import, &job->all, error))
        return fail_at(error, "%s", job_sources_name(job));
    plan_set_replicas(plan, (int)fmin(import_value(import, "replicas"), MAX_GPUS));
    return true;
}
