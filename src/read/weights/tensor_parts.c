#include "read/weights/tensor_parts.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/part.h"

#include <math.h>
#include <string.h>

enum { MOST_WIDTH = 1 << 24, USUAL_HEAD_DIM = 128, USUAL_ROPE_DIM = 64 };

/* One layer's tensors, summed by what they are. */
typedef struct {
    Clues *clues;
    int block;
    double hidden;
    double matrices[MATRIX_COUNT], expert_matrices[MATRIX_COUNT]; /* parameters, without biases */
    bool biased[MATRIX_COUNT];
    double experts;
    double multiplied, idle; /* of the other parameters: those of matrices, and the rest */
    double norms;
    PartList parts;
} Sums;

/* A key of the config, under any of these names; a list gives each block's. 0 if there is none. */
static double clue(const Sums *sums, const char *names)
{
    Strings keys = strings_split(names, " ");
    const Json *value = NULL;
    for (int i = 0; !value && i < keys.count; i++)
        value = json_get(sums->clues->config, keys.items[i]);
    strings_free(&keys);
    if (value && value->type == JSON_ARRAY)
        value = json_item(value, sums->block);
    bool usable =
        value && value->type == JSON_NUMBER && value->number > 0 && value->number <= MOST_WIDTH;
    return usable ? floor(value->number) : 0;
}

/* The size that most tensors have along some axis. */
static double commonest_size(const Entry *entries, int count)
{
    double best = 1;
    int most = 0;
    for (const Entry *entry = entries; entry < entries + MIN(count, 64); entry++)
        for (int axis = 0; entry->parameters && axis < MIN(2, entry->tensor->shape.rank); axis++) {
            double size = entry->tensor->shape.dims[axis];
            int uses = 0;
            for (const Entry *other = entries; other < entries + MIN(count, 64); other++)
                uses += other->parameters && (shape_dim(&other->tensor->shape, 0) == size ||
                                              shape_dim(&other->tensor->shape, -1) == size);
            if (size > 1 && size <= MOST_WIDTH && (uses > most || (uses == most && size < best))) {
                best = size;
                most = uses;
            }
        }
    return best;
}

static void add_entry(Sums *sums, const Entry *entry)
{
    const Tensor *tensor = entry->tensor;
    Matrix matrix = entry->name.matrix;
    bool is_matrix = tensor->shape.rank >= 2 && !entry->name.is_bias;
    if (matrix != MATRIX_OTHER && is_matrix)
        (entry->name.expert ? sums->expert_matrices : sums->matrices)[matrix] += entry->parameters;
    else if (matrix != MATRIX_OTHER && entry->name.is_bias)
        sums->biased[matrix] = true;
    else if (entry->parameters == sums->hidden && tensor->shape.rank == 1)
        sums->norms++;
    else if (is_matrix && entry->name.section != SECTION_TOWER && !entry->name.at_start)
        sums->multiplied += entry->parameters;
    else
        sums->idle += entry->parameters;
    if (entry->name.expert && is_matrix && entry->parameters)
        sums->experts = fmax(sums->experts, tensor->shape.rank > 2 && !strchr(tensor->name, '*')
                                                ? tensor->shape.dims[0]
                                                : tensor->count);
}

typedef struct {
    const char *name;
    double value;
} NamedSize;

/* Adds nothing unless the sizes are whole, and agree with each other. */
static bool add_sized(Sums *sums, const PartType *type, const NamedSize *sizes, int count)
{
    Part part = {.type = type};
    part_set_dimension(&part, "hidden", (int)sums->hidden);
    part_set_dimension(&part, "block_norms", 2);
    part_set_dimension(&part, "norm_vectors", sums->norms > 0);
    part_set_dimension(&part, "rms_norm", true);
    for (const NamedSize *size = sizes; size < sizes + count; size++) {
        if (!(size->value >= 0 && size->value <= INT32_MAX) || size->value != floor(size->value))
            return false;
        part_set_dimension(&part, size->name, (int)size->value);
    }
    if (type->check && !type->check(part.dimensions, NULL))
        return false;
    sums->parts.items[sums->parts.count++] = part;
    return true;
}

#define ADD_PART(sums, type, ...)                                                                  \
    add_sized(sums, type, (NamedSize[]){__VA_ARGS__}, COUNT_OF(((NamedSize[]){__VA_ARGS__})))

/* Its parameters are accounted for by a part. */
static double take(double *matrices, Matrix first, Matrix last)
{
    double sum = 0;
    for (Matrix matrix = first; matrix <= last; matrix++) {
        sum += matrices[matrix];
        matrices[matrix] = 0;
    }
    return sum;
}

static double window_of(const Sums *sums)
{
    const Model *hinted = sums->clues->hinted;
    const Json *pattern = json_get(sums->clues->config, "sliding_window_pattern");
    if (pattern && pattern->type == JSON_ARRAY)
        return clue(sums, "sliding_window_pattern") ? clue(sums, "sliding_window") : 0;
    for (int i = 0, block = 0; hinted && i < hinted->layer_count; i++)
        if (hinted->layers[i].role == ROLE_BLOCK && block++ == sums->block) {
            const PartList *parts = parts_of_layer(hinted, i);
            return parts_dimension(parts, "windowed") ? parts_dimension(parts, "window") : 0;
        }
    return 0;
}

/* How a width is divided into heads changes neither FLOPs nor the cache. */
static double count_heads(const Sums *sums, double width, double kv_width)
{
    double heads = clue(sums, "num_attention_heads n_head n_heads num_heads");
    if (heads && fmod(width, heads) == 0)
        return heads;
    double size = USUAL_HEAD_DIM;
    while (size > 1 && (fmod(width, size) != 0 || fmod(kv_width, size) != 0))
        size /= 2;
    return width / size;
}

/* A query that is twice too wide holds a gate, which stays among the other matrices. */
static bool add_attention(Sums *sums)
{
    double *matrices = sums->matrices, hidden = sums->hidden;
    double output = matrices[MATRIX_OUTPUT] / hidden, queries = matrices[MATRIX_Q] / hidden;
    double keys = matrices[MATRIX_QKV] ? (matrices[MATRIX_QKV] / hidden - output) / 2
                                       : matrices[MATRIX_K] / hidden;
    queries = !queries || queries == 2 * output ? output : queries;
    double heads = count_heads(sums, output, keys), kv_heads = keys / (queries / heads);
    double window = window_of(sums), values = kv_heads * output / heads;
    if (!(output > 0 && kv_heads >= 1) ||
        !ADD_PART(sums, &attention_part, {"heads", heads}, {"kv_heads", kv_heads},
                  {"head_dim", queries / heads}, {"value_dim", output / heads}, {"window", window},
                  {"windowed", window > 0}, {"causal", sums->clues->causal},
                  {"rotary", sums->clues->causal},
                  {"qkv_bias", sums->biased[MATRIX_Q] || sums->biased[MATRIX_QKV]},
                  {"output_bias", sums->biased[MATRIX_OUTPUT]}))
        return false;
    sums->multiplied += fmax(0, take(matrices, MATRIX_Q, MATRIX_OUTPUT) -
                                    hidden * (queries + keys + values + output));
    return true;
}

static bool add_latent(Sums *sums)
{
    double *matrices = sums->matrices, hidden = sums->hidden;
    double rope = clue(sums, "qk_rope_head_dim");
    rope = rope ? rope : USUAL_ROPE_DIM;
    double output = matrices[MATRIX_OUTPUT] / hidden, q_rank = matrices[MATRIX_Q_DOWN] / hidden;
    double heads = count_heads(sums, output, output),
           kv_rank = matrices[MATRIX_KV_DOWN] / hidden - rope;
    double head_dim = matrices[MATRIX_Q] / (q_rank ? q_rank : hidden) / heads;
    if (!(output > 0 && kv_rank > 0 && head_dim >= rope) ||
        !ADD_PART(sums, &latent_part, {"heads", heads}, {"kv_heads", heads}, {"head_dim", head_dim},
                  {"value_dim", output / heads}, {"q_rank", q_rank}, {"kv_rank", kv_rank},
                  {"rope_dim", rope}, {"causal", true}, {"rotary", true}))
        return false;
    take(matrices, MATRIX_Q, MATRIX_OUTPUT);
    return true;
}

/* Its state is that of a convolution and of a scan, as llama.cpp sizes them. */
static void add_mixer(Sums *sums)
{
    double *matrices = sums->matrices, hidden = sums->hidden;
    double inputs = take(matrices, MATRIX_Q, MATRIX_KV_UP) +
                    take(matrices, MATRIX_MIXER_INPUT, MATRIX_MIXER_INPUT);
    double width = ceil((take(matrices, MATRIX_OUTPUT, MATRIX_OUTPUT) +
                         take(matrices, MATRIX_MIXER_OUTPUT, MATRIX_MIXER_OUTPUT)) /
                        hidden);
    double state = clue(sums, "state_size ssm_state_size mamba_d_state linear_key_head_dim");
    double kernel = clue(sums, "conv_kernel mamba_d_conv linear_conv_kernel_dim");
    double groups = clue(sums, "n_groups mamba_n_groups linear_num_key_heads");
    if (inputs + width > 0)
        ADD_PART(
            sums, &mixer_part, {"input_width", ceil(inputs / hidden)}, {"output_width", width},
            {"state_elements", state * width + fmax(0, kernel - 1) * (width + 2 * groups * state)});
}

/* The width of an MLP with these matrices, or 0. */
static double ffn_of(const double *matrices, double hidden, bool *gated)
{
    double widening = matrices[MATRIX_GATE] + matrices[MATRIX_UP], down = matrices[MATRIX_DOWN];
    *gated = widening == 2 * down;
    return *gated || widening == down ? down / hidden : 0;
}

static void add_feed_forward(Sums *sums)
{
    bool gated, experts_gated;
    double ffn = ffn_of(sums->matrices, sums->hidden, &gated), experts = sums->experts;
    double expert_ffn = ffn_of(sums->expert_matrices, sums->hidden, &experts_gated) / experts;
    double stated =
        clue(sums, "num_experts_per_tok moe_k moe_topk top_k_experts moe_top_k experts_per_token");
    bool sparse = expert_ffn > 0 &&
                  ADD_PART(sums, &experts_part, {"experts", experts}, {"expert_ffn", expert_ffn},
                           {"top_k", stated ? stated : fmin(experts, experts < 64 ? 2 : 8)},
                           {"shared_ffn", ffn}, {"ffn", expert_ffn}, {"gated", experts_gated},
                           {"mlp_bias", sums->biased[MATRIX_DOWN]},
                           {"router_bias", sums->biased[MATRIX_ROUTER]});
    sums->clues->guessed |= sparse && !stated;
    if (sparse)
        take(sums->expert_matrices, MATRIX_GATE, MATRIX_DOWN);
    if (sparse || (ffn > 0 && ADD_PART(sums, &mlp_part, {"ffn", ffn}, {"gated", gated},
                                       {"mlp_bias", sums->biased[MATRIX_DOWN]})))
        take(sums->matrices, MATRIX_GATE, sparse ? MATRIX_ROUTER : MATRIX_DOWN);
}

static void add_block(Sums *sums)
{
    if (!add_latent(sums) && !add_attention(sums))
        add_mixer(sums);
    add_feed_forward(sums);
}

static void add_end(Sums *sums, LayerRole role)
{
    Clues *clues = sums->clues;
    Matrix own = role == ROLE_HEAD ? MATRIX_LOGITS : MATRIX_EMBEDDING;
    double words = sums->matrices[own] / sums->hidden;
    words = words || !clues->tied ? words : clues->vocabulary;
    if (words >= 1 &&
        ADD_PART(sums, role == ROLE_HEAD ? &head_part : &embedding_part, {"vocabulary", words},
                 {"embedding_width", sums->hidden}, {"tied", clues->tied},
                 {"causal", clues->causal},
                 {"max_positions", clue(sums, "max_position_embeddings n_positions")},
                 {"final_norm", sums->norms > 0}, {"embedding_norm", sums->norms > 0},
                 {"head_bias", sums->biased[own]}, {"predicts_words", true}, {"per_token", true}))
        take(sums->matrices, own, own);
}

/* A few vectors are left to the norms that the parts have anyway. */
static void add_rest(Sums *sums)
{
    double multiplied = sums->multiplied + take(sums->matrices, 0, MATRIX_COUNT - 1) +
                        take(sums->expert_matrices, 0, MATRIX_COUNT - 1);
    double idle = sums->idle + (sums->parts.count ? 0 : sums->norms * sums->hidden);
    if (multiplied || idle > (sums->norms ? 16 * sums->hidden : 0) || !sums->parts.count)
        ADD_PART(sums, &matrices_part,
                 {"input_width", fmin(ceil(multiplied / sums->hidden), INT32_MAX)},
                 {"idle_rows", fmin(ceil(fmax(idle, !multiplied) / sums->hidden), INT32_MAX)});
}

PartList tensor_parts(const Entry *entries, int count, LayerRole role, int block, Clues *clues)
{
    Sums sums = {.clues = clues, .block = block};
    sums.hidden =
        role != ROLE_BLOCK ? clues->embedding_width : clue(&sums, "hidden_size n_embd d_model");
    sums.hidden = sums.hidden ? sums.hidden : commonest_size(entries, count);
    for (int i = 0; i < count; i++)
        if (entries[i].parameters)
            add_entry(&sums, &entries[i]);
    if (role == ROLE_BLOCK)
        add_block(&sums);
    else
        add_end(&sums, role);
    add_rest(&sums);
    return sums.parts;
}
