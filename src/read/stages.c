#include "read/stages.h"

#include "base/alloc.h"

static bool check_stages(const Reading *reading, const char *key, Error *error)
{
    const Model *model = reading->model;
    for (int i = 0; i < model->layer_count; i++)
        if (model->layers[i].stage < 0)
            return fail(error, "%s:%d: %.60s has no %s, though others have", reading->name,
                        model->layers[i].line, model->layers[i].id, key);
    for (int e = 0; e < model->edge_count; e++) {
        const Layer *from = &model->layers[model->edges[e].from];
        const Layer *to = &model->layers[model->edges[e].to];
        if (from->stage > to->stage)
            return fail(error, "%s:%d: %.60s has %s %d, but is fed by %.60s of stage %d",
                        reading->name, to->line, to->id, key, to->stage, from->id, from->stage);
    }
    return true;
}

bool reading_take_stages(Reading *reading, const char *key, Error *error)
{
    const Model *model = reading->model;
    int highest = -1;
    for (int i = 0; i < model->layer_count; i++)
        highest = MAX(highest, model->layers[i].stage);
    if (highest < 0 || !check_stages(reading, key, error))
        return highest < 0;
    int *used_before = NEW(int, highest + 2), *stages = NEW(int, model->layer_count);
    for (int i = 0; i < model->layer_count; i++)
        used_before[model->layers[i].stage + 1] = 1;
    for (int s = 0; s <= highest; s++)
        used_before[s + 1] += used_before[s];
    for (int i = 0; i < model->layer_count; i++)
        stages[i] = used_before[model->layers[i].stage];
    reading->document->plan = plan_new(model->layer_count);
    plan_set_stages(&reading->document->plan, stages, used_before[highest + 1]);
    free(used_before);
    free(stages);
    return true;
}
