#include "optimize/relist.h"

#include "base/alloc.h"
#include "base/scramble.h"

int *relist_order(const Plan *plan, const Model *model, uint64_t seed)
{
    int *order = NEW(int, plan->layer_count), *stack = NEW(int, plan->layer_count);
    int *waiting = NEW(int, plan->layer_count), *stages = plan_stages(plan), listed = 0;
    for (const Edge *edge = model->edges; edge < model->edges + model->edge_count; edge++)
        waiting[edge->to] += stages[edge->from] == stages[edge->to];
    for (int s = 0, depth = 0; s < plan->stage_count; s++) {
        for (int i = plan->first[s]; i < plan->first[s + 1]; i++)
            if (!waiting[plan->order[i]])
                stack[depth++] = plan->order[i];
        for (int fresh = 0; depth;) {
            seed = scramble(seed);
            int pick = fresh + (int)(seed % (depth - fresh));
            int layer = order[listed++] = stack[pick];
            stack[pick] = stack[--depth];
            fresh = depth;
            for (int e = model->consumers.first[layer]; e < model->consumers.first[layer + 1];
                 e++) {
                int consumer = model->consumers.layers[e];
                if (stages[consumer] == s && --waiting[consumer] == 0)
                    stack[depth++] = consumer;
            }
            fresh = fresh < depth ? fresh : 0;
        }
    }
    free(stack);
    free(waiting);
    free(stages);
    return order;
}

void relist_plan(Plan *plan, const Model *model, uint64_t seed)
{
    int *order = relist_order(plan, model, seed);
    free(plan->order);
    plan->order = order;
}
