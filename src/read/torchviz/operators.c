#include "read/torchviz/operators.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/name_list.h"

#include <ctype.h>
#include <string.h>

enum { WEIGHT_VIEW = IS_VIEW | FOLDS };

/* The first row that names an operator describes it. */
// clang-format off
static const Operator operators[] = {
    {KIND_CONVOLUTION, KEEPS_FACTORS | IS_TRANSPOSED, .saves = {"input", "weight"},
     .names = "convtranspose* convolutiontranspose*"},
    {KIND_CONVOLUTION, KEEPS_FACTORS, .saves = {"input", "weight"},
     .names = "conv convnd convolution* convdilated convdepthwise depthwiseconvolution "
              "spatialconvolution"},
    {KIND_MATMUL, KEEPS_FACTORS | HAS_BIAS, .saves = {"mat1", "mat2"},
     .names = "addmm addmmactivation addmv"},
    {KIND_MATMUL, KEEPS_FACTORS, .saves = {"mat2", "self"}, .names = "mm mv scaledmm groupedmm"},
    {KIND_BATCHED_MATMUL, KEEPS_FACTORS | HAS_BIAS, .saves = {"batch1", "batch2"},
     .names = "baddbmm addbmm"},
    {KIND_BATCHED_MATMUL, KEEPS_FACTORS, .saves = {"mat2", "self"}, .names = "bmm matmul"},
    {KIND_DENSE, KEEPS_INPUTS, .names = "linear*"},
    {KIND_RECURRENT, KEEPS_INPUTS | KEEPS_OUTPUT, 5, .names = "rnn rnnlayer lstm lstmmps gru"},
    {KIND_ATTENTION, KEEPS_INPUTS | KEEPS_OUTPUT,
     .names = "scaleddotproduct* flashatt* efficientattention* flexattention*"},
    {KIND_EMBEDDING, .names = "embedding"},

    {KIND_CHANNEL_NORM, KEEPS_INPUTS,
     .names = "batchnorm* syncbatchnorm groupnorm instancenorm"},
    {KIND_FEATURE_NORM, KEEPS_INPUTS, .names = "layernorm* rmsnorm*"},
    {KIND_POOL, KEEPS_INPUTS, 2, {"result1", "self"}, "maxpool fractionalmaxpool"},
    {KIND_AVERAGE_POOL, KEEPS_INPUTS, .names = "avgpool"},
    {KIND_ADAPTIVE_POOL, KEEPS_INPUTS, .names = "adaptiveavgpool adaptivemaxpool"},
    {KIND_UPSAMPLE, .names = "upsampl* maxunpool"},
    {KIND_PIXEL_SHUFFLE, .names = "pixelshuffle"},
    {KIND_PAD, .names = "constantpad constantpadnd"},
    {KIND_PAD, KEEPS_INPUTS, .names = "reflectionpad replicationpad"},
    {KIND_REGIONS, .names = "roi* psroi* torchvisionroi*"},

    {KIND_ADD, .names = "add"},
    {KIND_BROADCAST, .names = "sub rsub"},
    {KIND_BROADCAST, KEEPS_FACTORS, .saves = {"other", "self"}, .names = "mul div"},
    {KIND_BROADCAST, 0, 0.25, .names = "where swhere maskedfill maskedscatter"},
    {KIND_BROADCAST, KEEPS_INPUTS,
     .names = "maximum minimum addcmul addcdiv lerp atan2 prelu* fmod remainder xlogy complex "
              "weightnorm* lstmcell grucell"},
    {KIND_SAME, KEEPS_OUTPUT,
     .names = "relu sigmoid tanh softmax logsoftmax exp expm1 sqrt rsqrt reciprocal tan elu celu"},
    {KIND_SAME, KEEPS_INPUTS,
     .names = "gelu silu mish hardtanh hardswish hardsigmoid leakyrelu rrelu* threshold softplus "
              "softshrink hardshrink logsigmoid pow log log1p log2 log10 abs sin cos atan erf clamp* "
              "nantonum cumsum logit gridsampler"},
    {KIND_SAME, 0, 0.25, .names = "dropout featuredropout"},
    {KIND_SAME, FOLDS, .names = "clone tocopy copy contiguous"},
    {KIND_SAME, .names = "neg flip roll tril triu sign round floor ceil fill zero channelshuffle"},
    {KIND_REDUCE, AVERAGES, .names = "mean"},
    {KIND_REDUCE, .names = "sum"},
    {KIND_REDUCE, KEEPS_INPUTS,
     .names = "var std varmean stdmean norm linalgvectornorm max min amax amin prod logsumexp"},
    {KIND_LOSS, KEEPS_INPUTS,
     .names = "nllloss mseloss l1loss smoothl1loss huberloss binarycrossentropy* kldiv ctcloss "
              "crossentropy* softmarginloss multimarginloss dot"},

    {KIND_SAME, WEIGHT_VIEW, .names = "alias identity backwardhookfunction"},
    {KIND_RESHAPE, WEIGHT_VIEW,
     .names = "view reshape reshapealias flatten expand asstrided viewasreal viewascomplex"},
    {KIND_RESHAPE, .names = "repeat pixelunshuffle im2col col2im unfold packpaddedsequence"},
    {KIND_TRANSPOSE, WEIGHT_VIEW, .names = "t transpose permute"},
    {KIND_SQUEEZE, WEIGHT_VIEW, .names = "squeeze"},
    {KIND_UNSQUEEZE, WEIGHT_VIEW, .names = "unsqueeze"},
    {KIND_SPLIT, WEIGHT_VIEW, .names = "split splitwithsizes chunk"},
    {KIND_UNBIND, WEIGHT_VIEW, .names = "unbind"},
    {KIND_SELECT, WEIGHT_VIEW, .names = "select"},
    {KIND_SLICE, WEIGHT_VIEW, .names = "slice narrow"},
    {KIND_GATHER, .names = "index indexselect gather maskedselect topk sort take diagonal glu"},
    {KIND_SCATTER, .names = "indexput* indexadd indexcopy scatter* copyslices"},
    {KIND_CONCATENATE, .names = "cat concat"},
    {KIND_STACK, .names = "stack"},
};
// clang-format on

static const Operator unknown = {KIND_UNKNOWN, KEEPS_INPUTS};

char *operator_title(const char *node_name)
{
    static const char generated[] = "GeneratedBackwardFor_";
    const char *scope = strrchr(node_name, ':');
    const char *start = scope && scope[1] ? scope + 1 : node_name;
    start += text_starts(start, generated) ? strlen(generated) : 0;
    const char *end = *start ? strstr(start + 1, "Backward") : NULL;
    return text_slice(start, end ? (size_t)(end - start) : strcspn(start, ">"));
}

static const char *without_backend(const char *title)
{
    static const char *const prefixes[] = {"_",    "Mkldnn", "Cudnn", "Miopen", "Mps",    "Native",
                                           "Thnn", "Th",     "Slow",  "Fused",  "Unsafe", "Safe"};
    for (int i = 0; i < COUNT_OF(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (text_starts(title, prefixes[i]) && isupper((unsigned char)title[length]))
            title += length;
    }
    return title;
}

/* "maxpool" for "MaxPool2DWithIndicesBackward0". */
static char *key_of(const char *node_name)
{
    char *title = operator_title(node_name), *out = title;
    for (const char *at = without_backend(title); *at; at++) {
        if (isdigit((unsigned char)*at) && toupper((unsigned char)at[1]) == 'D')
            break;
        if (*at != '_')
            *out++ = (char)tolower((unsigned char)*at);
    }
    *out = '\0';
    return title;
}

const Operator *operator_find(const char *node_name)
{
    char *key = key_of(node_name);
    int row = 0;
    while (row < COUNT_OF(operators) && !name_list_has(operators[row].names, key))
        row++;
    free(key);
    return row < COUNT_OF(operators) ? &operators[row] : &unknown;
}
