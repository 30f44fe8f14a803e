/* Writes Python for torch.distributed.pipelining and for torchtitan. */
#include "base/alloc.h"
#include "base/text.h"
#include "export/export.h"
#include "model/blocks.h"

/* PyTorch's classes, without the "Schedule" that begins each. */
static const char *const schedule_classes[SCHEDULE_COUNT] = {
    [SCHEDULE_GPIPE] = "GPipe",
    [SCHEDULE_1F1B] = "1F1B",
    [SCHEDULE_INTERLEAVED] = "Interleaved1F1B",
    [SCHEDULE_INTERLEAVED_ZB] = "InterleavedZeroBubble",
    [SCHEDULE_ZBV] = "ZBVZeroBubble",
    [SCHEDULE_DUALPIPEV] = "DualPipeV",
    [SCHEDULE_SERVE] = "GPipe",
};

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
        buffer_puts(out, ": sum the copies' gradients yourself.\n");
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
                  schedule_classes[study->setup->settings.schedule], prediction->microbatches,
                  prediction->microbatches == 1 ? "" : "es");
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

#define PARALLELISM "config.parallelism."

/* The names are those of torchtitan's own decoder, whatever the file called its modules. */
static void put_model_parts(const Study *study, Buffer *out)
{
    const Plan *plan = study->plan;
    buffer_puts(out, PARALLELISM "module_fqns_per_model_part = [\n");
    for (int s = 0, block = 0; s < plan->stage_count; s++) {
        Strings names = {0};
        if (s == 0)
            strings_add(&names, "tok_embeddings");
        for (int i = blocks_in_stage(study->setup->model, plan, s); i > 0; i--)
            strings_add(&names, "layers.%d", block++);
        if (s + 1 == plan->stage_count) {
            strings_add(&names, "norm");
            strings_add(&names, "lm_head");
        }
        char *list = strings_join(&names, "\", \"");
        buffer_printf(out, "    [\"%s\"],\n", list);
        free(list);
        strings_free(&names);
    }
    buffer_puts(out, "]\n");
}

bool export_torchtitan(const Study *study, Buffer *out, Error *error)
{
    (void)error;
    const Settings *settings = &study->setup->settings;
    /* torchtitan takes its expert groups from the replicas that it shards over. */
    int replicas = study->plan->replicas[0], shards = settings->zero ? replicas : settings->ep;
    put_model_parts(study, out);
    buffer_printf(out, PARALLELISM "pipeline_parallel_degree = %d\n",
                  study->prediction->rank_count);
    buffer_printf(out, PARALLELISM "pipeline_parallel_schedule = \"%s\"\n",
                  schedule_classes[settings->schedule]);
    buffer_printf(out, PARALLELISM "num_pp_microbatches = %d\n", study->prediction->microbatches);
    buffer_printf(out, PARALLELISM "data_parallel_replicate_degree = %d\n", replicas / shards);
    buffer_printf(out, PARALLELISM "data_parallel_shard_degree = %d\n", shards);
    buffer_printf(out, PARALLELISM "tensor_parallel_degree = %d\n", settings->tp);
    if (settings->tp > 1 && !settings->sequence_parallel)
        buffer_puts(out, PARALLELISM "enable_sequence_parallel = False\n");
    if (settings->ep > 1)
        buffer_printf(out, PARALLELISM "expert_parallel_degree = %d\n", settings->ep);
    return true;
}
