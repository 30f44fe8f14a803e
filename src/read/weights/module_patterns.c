#include "read/weights/module_patterns.h"

#include "base/alloc.h"
#include "base/text.h"
#include "parts/part.h"

#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_PATTERN = 300 };
typedef enum { IN_ANY, IN_DENSE, IN_SPARSE, WITHIN_MLP } Where;

/* One module stands for each use: a list that names it names the others too. */
static const struct {
    const char *name;
    WeightUse use;
    Where where;
} block_modules[] = {
    {"self_attn.q_proj", USE_MIXER_INPUT},
    {"self_attn.q_b_proj", USE_MIXER_INPUT},
    {"attn.wq_b", USE_MIXER_INPUT},
    {"mixer.q_proj", USE_MIXER_INPUT},
    {"mixer.in_proj", USE_MIXER_INPUT},
    {"linear_attn.in_proj_qkv", USE_MIXER_INPUT},
    {"linear_attn.in_proj_qkvz", USE_MIXER_INPUT},
    {"self_attn.o_proj", USE_MIXER_OUTPUT},
    {"attn.wo_b", USE_MIXER_OUTPUT},
    {"mixer.o_proj", USE_MIXER_OUTPUT},
    {"mixer.out_proj", USE_MIXER_OUTPUT},
    {"linear_attn.out_proj", USE_MIXER_OUTPUT},
    {"mlp.up_proj", USE_MLP},
    {"feed_forward.up_proj", USE_MLP},
    {"mixer.up_proj", USE_MLP, IN_DENSE},
    {"mlp.shared_experts.up_proj", USE_MLP, IN_SPARSE},
    {"mlp.shared_expert.up_proj", USE_MLP, IN_SPARSE},
    {"feed_forward.shared_expert.up_proj", USE_MLP, IN_SPARSE},
    {"ffn.shared_experts.w3", USE_MLP, IN_SPARSE},
    {"mixer.shared_experts.up_proj", USE_MLP, IN_SPARSE},
    {"mlp.experts.0.up_proj", USE_EXPERTS, WITHIN_MLP},
    {"experts.0.up_proj", USE_EXPERTS},
    {"block_sparse_moe.experts.0.w3", USE_EXPERTS},
    {"feed_forward.experts.0.up_proj", USE_EXPERTS},
    {"ffn.experts.0.w3", USE_EXPERTS},
    {"mixer.experts.0.up_proj", USE_EXPERTS},
};
static const char *const head_modules[] = {"lm_head", "language_model.lm_head", "head"};

typedef struct {
    char *glob; /* or NULL */
    regex_t regex;
    int block; /* the only one that it can name, or -1 */
} Pattern;

/* A family's own path to its blocks is replaced by the usual one; a tower's is not. */
static char *usual_path(const char *pattern)
{
    static const char *const lists[] = {"model.language_model.layers.",
                                        "language_model.model.layers.",
                                        "language_model.layers.",
                                        "backbone.layers.",
                                        "layers.",
                                        "transformer.h.",
                                        "transformer.layers."};
    for (int i = 0; i < COUNT_OF(lists); i++)
        if (text_starts(pattern, lists[i]))
            return text_format("model.layers.%s", pattern + strlen(lists[i]));
    return text_copy(pattern);
}

bool pattern_sets_experts_apart(const char *pattern)
{
    const char *rest = strstr(pattern, "layers.");
    rest = rest ? strchr(rest + strlen("layers."), '.') : NULL;
    return rest && (text_starts(rest, ".router") || text_starts(rest, ".experts"));
}

/* Python's, as far as POSIX has the same. Counted repetition and back-references could take any
 * time. */
static bool compile_regex(const char *python, regex_t *regex)
{
    Buffer posix = {0};
    bool ok = true;
    for (const char *at = python; *at; at++) {
        ok &= *at != '{' && !(*at == '\\' && at[1] >= '1' && at[1] <= '9');
        ok &= !(strchr("*+", *at) && at[1] && strchr("*+", at[1])) && !text_starts(at, ")+");
        if (text_starts(at, "\\d"))
            buffer_puts(&posix, "[0-9]");
        else
            buffer_putc(&posix, *at);
        at += text_starts(at, "\\d") ? 1 : text_starts(at, "(?:") ? 2 : 0;
    }
    ok = ok && regcomp(regex, buffer_text(&posix), REG_EXTENDED | REG_NOSUB) == 0;
    buffer_free(&posix);
    return ok;
}

static bool compile(const char *text, Pattern *pattern)
{
    *pattern = (Pattern){.block = -1};
    if (strlen(text) > LONGEST_PATTERN)
        return false;
    if (text_starts(text, "re:"))
        return compile_regex(text + strlen("re:"), &pattern->regex);
    char *path = usual_path(text), *end;
    if (text_starts(path, "model.layers.")) {
        long block = strtol(path + strlen("model.layers."), &end, 10);
        pattern->block = (*end == '.' || !*end) && block < MAX_LAYERS ? (int)block : -1;
    }
    pattern->glob = text_format("*.%s.*", path); /* whole components */
    free(path);
    return true;
}

static bool names(const Pattern *pattern, const char *list, int block, const char *module)
{
    char name[128];
    bool glob = pattern->glob != NULL;
    snprintf(name, sizeof name, "%s%s%s%s%s", glob ? "." : "", list,
             *list ? label_of("%d.", block).text : "", module, glob ? "." : "");
    return glob ? fnmatch(pattern->glob, name, 0) == 0
                : regexec(&pattern->regex, name, 0, NULL, 0) == 0;
}

static Uses uses_in_block(const Pattern *pattern, int block, bool sparse, bool experts_apart)
{
    Uses uses = 0;
    for (int i = 0; i < COUNT_OF(block_modules); i++) {
        Where where = block_modules[i].where;
        bool possible = where == WITHIN_MLP ? !experts_apart
                                            : where == IN_ANY || (where == IN_SPARSE) == sparse;
        if (possible && names(pattern, "model.layers.", block, block_modules[i].name))
            uses |= 1u << block_modules[i].use;
    }
    return uses;
}

bool pattern_mark(const char *text, const Model *model, bool experts_apart, Uses *uses)
{
    Pattern pattern;
    if (!compile(text, &pattern))
        return false;
    for (int i = 0, block = 0; i < model->layer_count; i++) {
        LayerRole role = model->layers[i].role;
        if (role == ROLE_BLOCK && (pattern.block < 0 || pattern.block == block))
            uses[i] |=
                uses_in_block(&pattern, block, parts_dimension(parts_of_layer(model, i), "experts"),
                              experts_apart);
        block += role == ROLE_BLOCK;
        for (int m = 0; role == ROLE_HEAD && m < COUNT_OF(head_modules); m++)
            uses[i] |= (Uses)names(&pattern, "", 0, head_modules[m]) << USE_LOGITS;
    }
    if (!pattern.glob)
        regfree(&pattern.regex);
    free(pattern.glob);
    return true;
}
