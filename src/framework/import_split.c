#include "framework/import_split.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/layout.h"
#include "model/blocks.h"

#include <string.h>

static int count_of(const Import *import, const char *name, int otherwise)
{
    double value = import_value(import, name);
    return value >= 0 && value <= MAX_LAYERS ? (int)value : otherwise;
}

static bool take_layout(const char *layout, const Model *model, Counts *blocks, Error *error)
{
    Plan plan = plan_new(model->layer_count);
    int mtp;
    bool ok = layout_read(layout, model, &plan, &mtp, error);
    for (int s = 0; ok && s < plan.stage_count; s++)
        APPEND(blocks->items, blocks->count, blocks_in_stage(model, &plan, s));
    plan_free(&plan);
    return ok;
}

/* A config may list each stage's layers by name. */
static bool take_megatron_layout(const char *layout, const Model *model, Counts *blocks,
                                 Error *error)
{
    if (!strstr(layout, "decoder"))
        return take_layout(layout, model, blocks, error);
    Strings stages = strings_split(layout, " ");
    for (int s = 0; s < stages.count; s++) {
        int count = 0;
        for (const char *at = stages.items[s]; (at = strstr(at, "decoder")); at++)
            count++;
        APPEND(blocks->items, blocks->count, count);
    }
    strings_free(&stages);
    return true;
}

/* The first and the last rank may be told their blocks, or count the embedding and the loss as one
 * each; the others share the rest, and each rank's chunks its own. */
bool megatron_read_split(const Import *import, const Model *model, Counts *blocks, Error *error)
{
    const char *layout = import_text(import, "layout");
    if (layout)
        return take_megatron_layout(layout, model, blocks, error);
    int ranks = count_of(import, "ranks", 1), chunks = MAX(1, count_of(import, "chunks", 1));
    int first = count_of(import, "first_blocks", -1), last = count_of(import, "last_blocks", -1);
    int embedding = count_of(import, "counts_embedding", 0),
        loss = count_of(import, "counts_loss", 0);
    if (ranks < 2 || (long)ranks * chunks > model->layer_count)
        return true;
    int rest = blocks_in_model(model) + embedding + loss - MAX(0, first) - MAX(0, last);
    int others = MAX(1, ranks - (first >= 0) - (last >= 0));
    for (int s = 0; s < ranks * chunks; s++) {
        int rank = s % ranks;
        int own = rank == 0 && first >= 0          ? first
                  : rank == ranks - 1 && last >= 0 ? last
                                                   : rest / others;
        APPEND(blocks->items, blocks->count, own / chunks);
    }
    blocks->items[0] -= embedding;
    blocks->items[blocks->count - 1] -= loss;
    return true;
}

/* Without a list of modules, the ends count as so many blocks, and the first stages get the
 * remainder. */
bool torchtitan_read_split(const Import *import, const Model *model, Counts *blocks, Error *error)
{
    const char *layout = import_text(import, "layout");
    Strings parts = strings_split(layout ? layout : "", " ");
    for (int s = 0; s < parts.count; s++) {
        int count = 0;
        for (const char *at = parts.items[s]; (at = strstr(at, "layers.")); at++)
            count++;
        APPEND(blocks->items, blocks->count, count);
    }
    strings_free(&parts);
    long stages = (long)count_of(import, "ranks", 1) * count_of(import, "chunks", 1);
    if (blocks->count || stages < 2 || stages > model->layer_count)
        return true;
    int first = count_of(import, "first_less", 1), last = count_of(import, "last_less", 1);
    int units = blocks_in_model(model) + first + last;
    for (int s = 0; s < stages; s++)
        APPEND(blocks->items, blocks->count, (int)(units / stages + (s < units % stages)));
    blocks->items[0] -= first;
    blocks->items[stages - 1] -= last;
    return true;
}

bool partition_read_split(const Import *import, const Model *model, Counts *blocks, Error *error)
{
    const char *layout = import_text(import, "layout");
    return !layout || !*layout || take_layout(layout, model, blocks, error);
}

/* A slot goes to the first GPU whose share, with those before it, is beyond the slot's. The blocks
 * on the CPU belong to the first stage. A GPU that gets nothing has no stage. */
bool llama_cpp_read_split(const Import *import, const Model *model, Counts *blocks, Error *error)
{
    const char *text = import_text(import, "layout");
    Strings shares = strings_split(text ? text : "", ",/ ");
    for (int gpu = text ? 0 : MIN(count_of(import, "gpus", 1), model->layer_count); gpu > 0; gpu--)
        strings_add(&shares, "1");
    int all = blocks_in_model(model), on_cpu = count_of(import, "cpu_layers", 0);
    int slots = all + model->idle_blocks + 1 - on_cpu;
    float total = 0, sum = 0;
    for (int gpu = 0; gpu < shares.count; gpu++)
        total += strtof(shares.items[gpu], NULL);
    for (int gpu = 0, slot = 0, placed = 0; total > 0 && gpu < shares.count; gpu++) {
        int before = slot;
        sum += strtof(shares.items[gpu], NULL);
        while (slot < slots && (float)slot / (float)slots < sum / total)
            slot++;
        int end = MIN(all, on_cpu + slot);
        if (slot == before && (gpu || on_cpu == 0))
            continue;
        APPEND(blocks->items, blocks->count, end - placed);
        placed = end;
    }
    strings_free(&shares);
    return total > 0 || fail(error, "tensor-split: '%.40s' gives no GPU a share", text);
}
