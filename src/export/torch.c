/* Writes Python for torch.distributed.pipelining. */
#include "framework/torch.h"
#include "base/alloc.h"
#include "base/text.h"
#include "export/export.h"

/* In ASCII, and so as safe in a comment as in code. */
static void put_string(Buffer *out, const char *text)
{
    buffer_putc(out, '"');
    while (*text) {
        uint32_t character = text_next(&text);
        if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", (char)character);
        else if (character >= ' ' && character <= '~')
            buffer_putc(out, (char)character);
        else
            buffer_printf(out, character > 0xFFFF ? "\\U%08x" : "\\u%04x", character);
    }
    buffer_putc(out, '"');
}

static void warn_of_parted_ties(const Study *study, Buffer *out)
{
    const Model *model = study->setup->model;
    int *stages = plan_stages(study->plan);
    for (int t = 0; t < model->tie_count; t++) {
        const Tie *tie = &model->ties[t];
        bool parted = false;
        for (int i = 1; i < tie->layer_count; i++)
            parted |= stages[tie->layers[i]] != stages[tie->layers[0]];
        if (!parted)
            continue;
        buffer_puts(out, "# Several stages get a copy of ");
        put_string(out, tie->name);
        buffer_puts(out, ": sum the copies' gradients yourself, or let Pipeline.\n");
    }
    free(stages);
}

bool export_torch(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Prediction *prediction = study->prediction;
    const Plan *plan = study->plan;
    buffer_printf(out,
                  "from torch.distributed.pipelining import SplitPoint\n\n"
                  "# %d stage%s on %d rank%s, for Schedule%s with %d micro-batch%s.\n",
                  plan->stage_count, text_plural(plan->stage_count), prediction->rank_count,
                  text_plural(prediction->rank_count),
                  torch_schedule_classes[study->setup->settings.schedule], prediction->microbatches,
                  prediction->microbatches == 1 ? "" : "es");
    buffer_printf(
        out, "# To run it: stagecut_capture.Pipeline(model, inputs, split_spec, \"%s\", %d).\n",
        torch_schedule_classes[study->setup->settings.schedule], prediction->microbatches);
    if (!study->setup->schedule->forward_only)
        warn_of_parted_ties(study, out);
    buffer_puts(out, "split_spec = {\n");
    for (int s = 1; s < plan->stage_count; s++) {
        buffer_puts(out, "    ");
        put_string(out, study->setup->model->layers[plan->first[s]].path);
        buffer_puts(out, ": SplitPoint.BEGINNING,\n");
    }
    buffer_puts(out, "}\n");
    return true;
}
