/* Megatron-LM. It takes the replicas from the number of GPUs that the job is started on. */
#include "base/alloc.h"
#include "base/rule.h"
#include "base/units.h"
#include "framework/megatron_options.h"
#include "model/blocks.h"
#include "parts/part.h"
#include "parts/stacks.h"

static bool check_schedule(const Launch *launch, Error *error)
{
    int ranks = launch->ranks;
    if (launch->settings->schedule != SCHEDULE_INTERLEAVED)
        return !launch->settings->overlap || ranks == 1 ||
               fail_usage(error, "Megatron overlaps transfers only when it interleaves; use "
                                 "overlap off, or schedule interleaved");
    if (ranks < 2 || launch->settings->chunks < 2)
        return fail_usage(error, "Megatron interleaves only with 2 or more ranks and chunks; use "
                                 "schedule 1f1b");
    return launch->microbatches % ranks == 0 ||
           fail_usage(
               error,
               "Megatron interleaves only a multiple of %d micro-batches on %d ranks, not %d",
               ranks, ranks, launch->microbatches);
}

static bool check_tp(const Launch *launch, Error *error)
{
    const Model *model = launch->model;
    const Settings *settings = launch->settings;
    bool sparse = model->traits & HAS_EXPERTS;
    if (settings->tp == 1)
        return true;
    if (sparse && mesh_of(settings).etp > 1 &&
        (parts_model_dimension(model, "output_bias") || parts_model_dimension(model, "mlp_bias")))
        return fail_usage(
            error, "Megatron cannot divide experts that have biases by tp; use ep, with etp 1");
    if (settings->comm_overlap && !settings->sequence_parallel)
        return fail_usage(error, "Megatron overlaps tp collectives only with sequence-parallel on");
    if (sparse && !settings->sequence_parallel)
        return fail_usage(error, "Megatron needs sequence-parallel on for experts with tp");
    return !settings->sequence_parallel || settings->seq_len % settings->tp == 0 ||
           fail_usage(error, "Megatron's sequence parallelism cannot divide seq-len %d by tp %d",
                      settings->seq_len, settings->tp);
}

static bool check_ep_overlap(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    if (!settings->comm_overlap || settings->ep == 1)
        return true;
    if (launch->ranks > 1 && settings->chunks == 1)
        return fail_usage(error, "Megatron overlaps ep collectives in a pipeline only if it is "
                                 "interleaved; use schedule interleaved, or comm-overlap off");
    return settings->recompute < RECOMPUTE_FULL ||
           fail_usage(error, "Megatron cannot overlap ep collectives with recompute full; use "
                             "recompute selective, or comm-overlap off");
}

static bool check_memory_savers(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    if (settings->offload_layers &&
        (launch->ranks > 1 || settings->recompute || settings->cuda_graphs))
        return fail_usage(error,
                          "Megatron offloads activations only without a pipeline, recomputation "
                          "and CUDA graphs; use recompute-layers in its place");
    if (settings->offload_layers >= blocks_in_model(launch->model))
        return fail_usage(error,
                          "Megatron cannot offload every block; offload-layers can be up to %d",
                          blocks_in_model(launch->model) - 1);
    if (settings->zero && settings->optimizer != OPTIMIZER_ADAM)
        return fail_usage(error, "Megatron's distributed optimizer is only for adam; use zero 0");
    return settings->optimizer_precision == DTYPE_FP32 ||
           (settings->zero && settings->optimizer == OPTIMIZER_ADAM) ||
           fail_usage(error,
                      "Megatron narrows the optimizer's state only for adam with zero 1 or more");
}

static bool check(const Launch *launch, Error *error)
{
    const Settings *settings = launch->settings;
    int pieces = 2 * settings->cp;
    if (settings->cp > 1 && settings->seq_len % pieces)
        return fail_usage(error,
                          "Megatron needs a seq-len that is a multiple of 2 * cp, such as %d",
                          (settings->seq_len / pieces + 1) * pieces);
    if (settings->compression != 1)
        return fail_usage(error, "Megatron cannot compress what stages send; use compression 1");
    return check_tp(launch, error) && check_ep_overlap(launch, error) &&
           check_memory_savers(launch, error);
}

static double model_dimension(void *model, const char *name)
{
    return parts_model_dimension(model, name);
}

static void list_unsaid_parts(const Model *model, Strings *features)
{
    static const PartType *const said[] = {&embedding_part, &attention_part, &latent_part,
                                           &mlp_part,       &experts_part,   &head_part,
                                           &mtp_part};
    for (int layer = 0; layer < model->layer_count; layer++) {
        const PartList *parts = parts_of_layer(model, layer);
        if (stack_is_tower(parts->sequence.stack)) {
            strings_add_once(features, "%s layers", stack_names[parts->sequence.stack]);
            continue;
        }
        for (const Part *part = parts->items; part < parts->items + parts->count; part++) {
            bool known = false;
            for (int i = 0; i < COUNT_OF(said); i++)
                known |= part->type == said[i];
            if (!known)
                strings_add_once(features, "%s parts",
                                 part->type->name ? part->type->name : part->type->label);
        }
    }
}

static void list_unsaid(const Model *model, Strings *features)
{
    static const struct {
        const char *rule, *feature;
    } unsaid[] = {
        {"heads & !causal", "attention in both directions"},
        {"encoder_head | labels", "another head"},
        {"heads & !positions & !rotary", "neither learned nor rotary positions"},
        {"block_norms = 1", "attention beside the MLP"},
        {"2 < block_norms", "norms after attention and the MLP"},
        {"!norm_vectors", "norms without weights"},
        {"2 * head_dim < qk_norm_weights", "query and key norms over all heads"},
        {"gate_dim", "a gate on attention"},
        {"shares_kv", "shared keys and values"},
        {"expert_width", "latent experts"},
    };
    if (!model->part_list_count)
        return;
    if (model->guessed)
        strings_add(features, "a shape that was guessed");
    list_unsaid_parts(model, features);
    for (int i = 0; i < COUNT_OF(unsaid); i++)
        if (rule_holds(rule_value(unsaid[i].rule, model_dimension, (void *)model)))
            strings_add(features, "%s", unsaid[i].feature);
    if (!features->count && !parts_of_layer(model, model->layer_count - 1)->ordinary)
        strings_add(features, "details of its own, such as its activation or its scaling");
}

const Framework megatron_framework = {.name = "Megatron",
                                      .cuts = CUT_AT_BLOCKS,
                                      .schedules = SCHEDULE_BIT(1F1B) | SCHEDULE_BIT(INTERLEAVED),
                                      .stages_alike = true,
                                      .check_schedule = check_schedule,
                                      .check = check,
                                      .syntax = {"--", " ", " "},
                                      .options = megatron_options,
                                      .dimensions = megatron_dimensions,
                                      .import = &megatron_import,
                                      .list_unsaid = list_unsaid,
                                      .command = &megatron_command,
                                      .describes_job = true};
