#include "read/weights/tensor_name.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>

/* Each is one or more whole components of a name. The first row that matches counts. */
static const struct {
    Matrix matrix;
    const char *words;
} block_matrices[] = {
    {MATRIX_OTHER, "indexer compressor cross_attn crossattention encoder_attn EncDecAttention "
                   "LayerNorm norm conv1d"},
    {MATRIX_MIXER_INPUT, "in_proj in_proj_qkv in_proj_qkvz in_proj_z ssm_in attn_gate"},
    {MATRIX_MIXER_OUTPUT,
     "ssm_out mixer.out_proj linear_attn.out_proj mamba.out_proj conv.out_proj "
     "shortconv.out_proj"},
    {MATRIX_QKV, "qkv_proj qkv query_key_value c_attn Wqkv wqkv W_pack attn_qkv in_proj_weight"},
    {MATRIX_Q, "q_proj q_b_proj query wq wq_b q to_q attn_q attn_q_b"},
    {MATRIX_K, "k_proj key wk k to_k attn_k"},
    {MATRIX_V, "v_proj value wv v to_v attn_v"},
    {MATRIX_Q_DOWN, "q_a_proj wq_a attn_q_a"},
    {MATRIX_KV_DOWN, "kv_a_proj_with_mqa wkv_a attn_kv_a_mqa"},
    {MATRIX_KV_UP, "kv_b_proj wkv_b attn_kv_b attn_k_b attn_v_b"},
    {MATRIX_OUTPUT, "o_proj out_proj o to_out attn_output attn.c_proj attn.proj attn.wo attn.wo_a "
                    "attn.wo_b attention.wo attention.dense self_attention.dense self_attn.dense "
                    "attention.output.dense"},
    {MATRIX_ROUTER, "gate router ffn_gate_inp"},
    {MATRIX_GATE, "gate_proj w1 wi_0 ffn_gate ffn_gate_exps ffn_gate_shexp"},
    {MATRIX_UP,
     "up_proj w3 wi wi_1 fc1 fc_in c_fc linear1 dense_h_to_4h intermediate.dense "
     "gate_up_proj gate_up_proj_blocks gate_up_proj_scales gate_up_proj_bias input_linear "
     "ffn_up ffn_up_exps ffn_gate_up_exps ffn_up_shexp"},
    {MATRIX_DOWN, "down_proj w2 wo fc2 fc_out c_proj linear2 dense_4h_to_h output.dense "
                  "down_proj_blocks down_proj_scales down_proj_bias output_linear ffn_down "
                  "ffn_down_exps ffn_down_shexp"},
};

static const char EMBEDDINGS[] =
    "embed_tokens wte word_embeddings tok_embeddings token_embd embed_in shared embed embedding";
static const char LOGITS[] = "lm_head embed_out output head output_layer";
/* These end a name. */
static const char NO_PARAMETERS[] =
    "weight_scale weight_scale_inv weight_scale_2 input_scale scales qzeros g_idx weight_g_idx "
    "absmax "
    "quant_map nested_absmax nested_quant_map bitsandbytes__nf4 bitsandbytes__fp4 SCB "
    "weight_format "
    "weight_shape weight_zero_point weight_global_scale input_global_scale k_scale v_scale "
    "gate_up_proj_scales down_proj_scales gate_up_proj_scale_inv down_proj_scale_inv inv_freq "
    "masked_bias position_ids running_mean running_var num_batches_tracked";

/* These may be any part of a name. */
static const char TOWER_SIGNS[] = "vision visual audio image_ vit. projector speech_";
static const char START_SIGNS[] =
    "emb wte wpe patch stem conv_in conv1 bn1 cls_token pos time shared";

typedef enum { WITHIN, AS_COMPONENTS, AT_END } NameMatch;

static bool matches(const char *name, const char *word, size_t length, NameMatch how)
{
    for (const char *at = name; (at = memmem(at, strlen(at), word, length)); at++) {
        bool whole = (at == name || at[-1] == '.') && (!at[length] || at[length] == '.');
        if (how == WITHIN || (whole && (how == AS_COMPONENTS || !at[length])))
            return true;
    }
    return false;
}

static bool has_any(const char *name, const char *words, NameMatch how)
{
    for (size_t length; *words; words = text_skip_space(words + length)) {
        length = strcspn(words, " ");
        if (matches(name, words, length, how))
            return true;
    }
    return false;
}

/* The first component that is a number, or NULL. */
static const char *find_number(const char *name)
{
    for (const char *at = name; at; at = strchr(at, '.') ? strchr(at, '.') + 1 : NULL) {
        size_t digits = strspn(at, "0123456789");
        if (digits && digits < 8 && (!at[digits] || at[digits] == '.'))
            return at;
    }
    return NULL;
}

/* Only what precedes a block's number counts. */
static Section section_of(const char *start)
{
    if (has_any(start, TOWER_SIGNS, WITHIN) || text_starts(start, "v.") ||
        text_starts(start, "mm."))
        return SECTION_TOWER;
    if (has_any(start, "mtp", WITHIN))
        return SECTION_DRAFT;
    if (has_any(start, "encoder enc down_blocks input_blocks", AS_COMPONENTS))
        return SECTION_ENCODER;
    return has_any(start, "mid_block middle_block", AS_COMPONENTS) ? SECTION_MIDDLE : SECTION_MAIN;
}

static Matrix matrix_in_block(const char *rest)
{
    for (int i = 0; i < COUNT_OF(block_matrices); i++)
        if (has_any(rest, block_matrices[i].words, AS_COMPONENTS))
            return block_matrices[i].matrix;
    return MATRIX_OTHER;
}

/* By the module that holds the tensor itself. */
static Matrix matrix_outside(const char *name)
{
    const char *leaf = strrchr(name, '.');
    char *module = text_slice(name, leaf ? (size_t)(leaf - name) : strlen(name));
    Matrix matrix = has_any(module, EMBEDDINGS, AT_END) || text_equal(module, "backbone.embeddings")
                        ? MATRIX_EMBEDDING
                    : has_any(module, LOGITS, AT_END) ? MATRIX_LOGITS
                                                      : MATRIX_OTHER;
    free(module);
    return matrix;
}

TensorName tensor_name_parse(const char *name)
{
    const char *number = find_number(name);
    char *start = text_slice(name, number ? (size_t)(number - name) : strlen(name));
    TensorName parsed = {.section = section_of(start),
                         .block = number ? (int)strtol(number, NULL, 10) : NO_BLOCK,
                         .list_length = (int)strlen(start),
                         .nested = number && strchr(number, '.') != strrchr(number, '.'),
                         .is_bias = text_ends(name, "bias"),
                         .is_parameter = !has_any(name, NO_PARAMETERS, AT_END)};
    parsed.matrix = parsed.section == SECTION_TOWER ? MATRIX_OTHER
                    : number                        ? matrix_in_block(number)
                                                    : matrix_outside(name);
    /* Beside a weight, and not in a norm, "scale" is its quantization's. */
    parsed.is_parameter &= !(parsed.matrix != MATRIX_OTHER && has_any(name, "scale", AT_END));
    parsed.expert = number && parsed.matrix != MATRIX_ROUTER &&
                    (has_any(number, "experts input_linear output_linear", AS_COMPONENTS) ||
                     has_any(number, "_exps moe.up_proj moe.gate_proj moe.down_proj", WITHIN)) &&
                    !has_any(number, "shared", WITHIN);
    parsed.at_start = !number && parsed.matrix != MATRIX_LOGITS &&
                      (parsed.section == SECTION_TOWER || has_any(name, START_SIGNS, WITHIN));
    free(start);
    return parsed;
}

WeightUse tensor_name_use(TensorName name)
{
    switch (name.matrix) {
    case MATRIX_OTHER:
    case MATRIX_ROUTER:
        return USE_OTHER;
    case MATRIX_OUTPUT:
    case MATRIX_MIXER_OUTPUT:
        return USE_MIXER_OUTPUT;
    case MATRIX_GATE:
    case MATRIX_UP:
    case MATRIX_DOWN:
        return name.expert ? USE_EXPERTS : USE_MLP;
    case MATRIX_EMBEDDING:
        return USE_EMBEDDING;
    case MATRIX_LOGITS:
        return USE_LOGITS;
    default:
        return USE_MIXER_INPUT;
    }
}
