#include "read/profiler/op_names.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/name_list.h"

#include <ctype.h>
#include <string.h>

#define ENGINE_PREFIX "autograd::engine::evaluate_function: "
#define VIEWS                                                                                      \
    "view viewas unsafeview reshape reshapealias flatten unflatten t transpose permute squeeze "   \
    "unsqueeze expand expandas slice select narrow split splitwithsizes chunk unbind detach "      \
    "alias asstrided identity size getitem"

/* The first that fits. A NULL family is the stem itself. */
static const struct {
    NameClass kind;
    const char *family, *stems;
} families[] = {
    {NAME_HELPER, NULL,
     VIEWS " empty* new* zeros* ones* full* zero fill resize* copy* clone contiguous to tocopy "
           "typeas stride numel dim is* item localscalardense outputnr version resolve* "
           "resulttype liftfresh arange set broadcasttensors flattendensetensors "
           "unflattendensetensors noopsaveinputs recordstream indexselect convert* unsigned"},
    {NAME_CONV, "conv", "conv* depthwiseconv* spatialconv*"},
    {NAME_LINEAR, "linear", "linear addmm* mm matmul bmm baddbmm fc dense"},
    {NAME_EMBEDDING, "embedding", "embed*"},
    {NAME_NORM, "batchnorm", "batchnorm* syncbatchnorm* batchn bn"},
    {NAME_NORM, "layernorm", "layernorm* ln"},
    {NAME_NORM, NULL, "groupnorm rmsnorm"},
    {NAME_POINTWISE, "relu", "relu threshold clampmin hardtanh"},
    {NAME_POINTWISE, "dropout", "dropout* featuredropout bernoulli maskedscale"},
    {NAME_POINTWISE, "softmax", "softmax safesoftmax"},
    {NAME_POINTWISE, "attention", "scaleddot* flashattention* efficientattention* flashattn*"},
    {NAME_POINTWISE, NULL,
     "gelu silu tanh sigmoid leakyrelu elu prelu mish hardswish hardsigmoid softplus logsoftmax"},
    {NAME_RESHAPING, "maxpool", "maxpool* adaptivemaxpool*"},
    {NAME_RESHAPING, "avgpool", "avgpool* adaptiveavgpool*"},
    {NAME_RESHAPING, "upsample", "upsample*"},
    {NAME_RESHAPING, "rnn", "rnn* lstm gru"},
    {NAME_LOSS, "nllloss", "nllloss*"},
    {NAME_LOSS, NULL, "crossentropy* mseloss l1loss smoothl1loss binarycrossentropy* ctcloss"},
    {NAME_PLAIN, "cat", "cat concat"},
};

static const char *after(const char *text, const char *prefix)
{
    return text_starts(text, prefix) ? text + strlen(prefix) : text;
}

/* The last part of a::b::c or a.b.c, in lower case and without underscores. */
static Label last_word(const char *name)
{
    Label word = {""};
    size_t length = 0;
    for (const char *at = name; isalnum((unsigned char)*at) || (*at && strchr("_:.", *at)); at++) {
        if ((*at == ':' || *at == '.') && (isalpha((unsigned char)at[1]) || at[1] == '_'))
            length = 0;
        else if (isalnum((unsigned char)*at) && length + 1 < sizeof word.text)
            word.text[length++] = (char)tolower((unsigned char)*at);
    }
    word.text[length] = '\0';
    return word;
}

static void cut_backward(char *word, bool cut_short)
{
    char *at = word + (*word != '\0');
    while (*at && !text_starts(at, "backward") && !(cut_short && text_starts("backward", at)))
        at++;
    *at = '\0';
}

static Label stem_of(const char *name)
{
    static const char *const makers[] = {"mkldnn", "cudnn", "miopen", "native",   "thnn",
                                         "slow",   "fused", "nnpack", "minkowski"};
    name = after(name, ENGINE_PREFIX);
    if (text_starts(name, "Th") && isupper((unsigned char)name[2]))
        name += 2;
    Label word = last_word(name);
    cut_backward(word.text, text_ends(name, "..."));
    for (size_t end = strlen(word.text); end && isdigit((unsigned char)word.text[end - 1]);)
        word.text[--end] = '\0';
    const char *stem = word.text;
    for (int i = 0; i < COUNT_OF(makers); i++)
        stem = after(stem, makers[i]);
    return label_of("%s", stem);
}

bool op_is(const OpName *op, const char *words)
{
    return name_list_has(words, op->stem.text);
}

OpName op_name(const char *name)
{
    OpName op = {NAME_PLAIN, stem_of(name)};
    op.family = op.stem;
    for (int i = 0; i < COUNT_OF(families); i++)
        if (op_is(&op, families[i].stems)) {
            op.kind = families[i].kind;
            op.family = families[i].family ? label_of("%s", families[i].family) : op.stem;
            break;
        }
    return op;
}

const char *op_short_name(const char *name)
{
    return after(name, "aten::");
}

bool op_reuses_tensor(const char *name)
{
    OpName op = {.stem = stem_of(name)};
    return text_ends(name, "_") || op_is(&op, VIEWS);
}

bool op_accumulates(const char *name)
{
    return strstr(name, "AccumulateGrad") || text_starts(name, ENGINE_PREFIX "torch::autograd.");
}

static bool is_node(const char *name)
{
    const char *backward = strstr(name, "Backward");
    return text_starts(name, "torch::autograd::") ||
           (backward && backward > name && !strpbrk(name, " #(") &&
            strspn(backward + strlen("Backward"), "0123456789.>") ==
                strlen(backward + strlen("Backward")));
}

static bool is_communication(const char *name)
{
    static const char *const marks[] = {"nccl",   "rccl",  "gloo:", "record_param_comms",
                                        "c10d::", "c10d_", "xccl"};
    for (int i = 0; i < COUNT_OF(marks); i++)
        if (strstr(name, marks[i]))
            return true;
    return false;
}

Activity op_activity(const char *name)
{
    if (text_starts(name, ENGINE_PREFIX))
        return ACTIVITY_ENGINE;
    if (text_starts(name, MODULE_PREFIX))
        return ACTIVITY_MODULE;
    if (text_starts(name, "ProfilerStep"))
        return ACTIVITY_STEP;
    if (text_starts(name, "Optimizer."))
        return ACTIVITY_OPTIMIZER;
    if (text_starts(name, "enumerate(DataLoader)") || text_equal(name, "aten::pin_memory"))
        return ACTIVITY_DATA;
    if (is_communication(name))
        return ACTIVITY_COMMUNICATION;
    return is_node(name) ? ACTIVITY_NODE : ACTIVITY_OP;
}

bool op_needs_gpu(const char *name)
{
    name = op_short_name(name);
    return text_starts(name, "cudnn_") || text_starts(name, "miopen_") ||
           text_ends(name, "LaunchKernel");
}

const char *op_module_label(const char *name)
{
    return after(name, MODULE_PREFIX);
}
