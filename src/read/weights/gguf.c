/* A GGUF file: metadata, and then a list of tensors. The metadata becomes a config.json. */
#include "base/alloc.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "read/weights/formats.h"
#include "settings/dtype.h"

#include <math.h>
#include <string.h>

enum { MOST_PAIRS = 1 << 16, MOST_LISTED = 4096, MOST_RANK = 4 };
static const double MOST_HEADER_BYTES = 500e6;

typedef enum {
    GGUF_U8,
    GGUF_I8,
    GGUF_U16,
    GGUF_I16,
    GGUF_U32,
    GGUF_I32,
    GGUF_F32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_U64,
    GGUF_I64,
    GGUF_F64,
    GGUF_TYPE_COUNT
} GgufType;

static const int value_bytes[GGUF_TYPE_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};

/* By ggml's number for it. Integers stand as the Dtype of their size. */
static const struct {
    int number;
    DtypeId dtype;
} tensor_types[] = {
    {0, DTYPE_FP32},     {1, DTYPE_FP16},    {2, DTYPE_Q4_0},     {3, DTYPE_Q4_1},
    {6, DTYPE_Q5_0},     {7, DTYPE_Q5_1},    {8, DTYPE_Q8_0},     {9, DTYPE_Q8_1},
    {10, DTYPE_Q2_K},    {11, DTYPE_Q3_K},   {12, DTYPE_Q4_K},    {13, DTYPE_Q5_K},
    {14, DTYPE_Q6_K},    {15, DTYPE_Q8_K},   {16, DTYPE_IQ2_XXS}, {17, DTYPE_IQ2_XS},
    {18, DTYPE_IQ3_XXS}, {19, DTYPE_IQ1_S},  {20, DTYPE_IQ4_NL},  {21, DTYPE_IQ3_S},
    {22, DTYPE_IQ2_S},   {23, DTYPE_IQ4_XS}, {24, DTYPE_INT8},    {25, DTYPE_FP16},
    {26, DTYPE_FP32},    {27, DTYPE_FP64},   {28, DTYPE_FP64},    {29, DTYPE_IQ1_M},
    {30, DTYPE_BF16},    {34, DTYPE_TQ1_0},  {35, DTYPE_TQ2_0},   {39, DTYPE_MXFP4},
    {40, DTYPE_NVFP4},   {41, DTYPE_Q1_0},
};

/* What follows the architecture in a key, and the same in a config.json. */
static const char *const config_keys[][2] = {
    {"block_count", "num_hidden_layers"},
    {"nextn_predict_layers", "num_nextn_predict_layers"},
    {"context_length", "max_position_embeddings"},
    {"embedding_length", "hidden_size"},
    {"expert_count", "num_local_experts"},
    {"expert_used_count", "num_experts_per_tok"},
    {"attention.causal", "is_decoder"},
    {"attention.head_count", "num_attention_heads"},
    {"attention.sliding_window", "sliding_window"},
    {"attention.sliding_window_pattern", "sliding_window_pattern"},
    {"rope.dimension_count", "qk_rope_head_dim"},
    {"ssm.conv_kernel", "conv_kernel"},
    {"ssm.inner_size", "mamba_d_ssm"},
    {"ssm.state_size", "state_size"},
    {"ssm.group_count", "n_groups"},
};

/* After a failure nothing more is read, and every value is 0. */
typedef struct {
    Source *source;
    Error *error;
    bool failed;
    double offset;
    double alignment;
} Cursor;

#define refuse(cursor, ...)                                                                        \
    ((cursor)->failed = (cursor)->failed || !fail((cursor)->error, __VA_ARGS__))

static bool recognises(const unsigned char *head)
{
    return memcmp(head, "GGUF", 4) == 0 && (!head[5] || !head[6]);
}

/* `bytes` may be NULL, to pass over them. */
static void take(Cursor *cursor, void *bytes, double count)
{
    char passed[4096];
    if (cursor->offset + count > MOST_HEADER_BYTES)
        refuse(cursor, "a length of %g makes it larger than the limit of %s", count,
               format_size(MOST_HEADER_BYTES).text);
    while (count > 0 && !cursor->failed) {
        size_t wanted = (size_t)(bytes ? count : MIN(count, sizeof passed));
        if (source_bytes(cursor->source, bytes ? bytes : passed, wanted) < wanted)
            refuse(cursor, "the file ends before its header does");
        cursor->offset += cursor->failed ? 0 : (double)wanted;
        count -= (double)wanted;
    }
}

static double take_number(Cursor *cursor, int size)
{
    unsigned char bytes[8] = {0};
    take(cursor, bytes, size);
    return cursor->failed ? 0 : little_endian(bytes, size);
}

static double take_count(Cursor *cursor, int size, double most, const char *what)
{
    double count = take_number(cursor, size);
    if (count > most)
        refuse(cursor, "it claims %g %s, and the limit is %.0f", count, what, most);
    return cursor->failed ? 0 : count;
}

/* The caller frees it. */
static char *take_name(Cursor *cursor)
{
    double length = take_count(cursor, 8, MAX_TENSOR_NAME, "bytes in a name");
    char *name = NEW(char, (size_t)length + 1);
    take(cursor, name, length);
    return name;
}

static GgufType take_type(Cursor *cursor)
{
    double type = take_number(cursor, 4);
    if (type >= GGUF_TYPE_COUNT)
        refuse(cursor, "%.0f is no type of value", type);
    return cursor->failed ? GGUF_U8 : (GgufType)type;
}

static bool is_whole_number(GgufType type)
{
    return value_bytes[type] && type != GGUF_F32 && type != GGUF_F64;
}

static void pass_over(Cursor *cursor, GgufType type, double count)
{
    if (type == GGUF_ARRAY)
        refuse(cursor, "an array within an array");
    take(cursor, NULL, count * value_bytes[type]);
    for (long i = 0; type == GGUF_STRING && i < (long)count && !cursor->failed; i++)
        take(cursor, NULL, take_number(cursor, 8));
}

/* Writes whole numbers, and short lists of them, if `key` is not NULL. */
static void take_value(Cursor *cursor, GgufType type, const char *key, JsonWriter *config)
{
    bool list = type == GGUF_ARRAY;
    type = list ? take_type(cursor) : type;
    double count = list ? take_count(cursor, 8, MOST_HEADER_BYTES, "items in an array") : 1;
    if (!key || !is_whole_number(type) || count > MOST_LISTED) {
        pass_over(cursor, type, count);
        return;
    }
    if (list)
        json_open_array(config, key);
    for (int i = 0; i < count; i++)
        json_put_number(config, list ? NULL : key, take_number(cursor, value_bytes[type]));
    if (list)
        json_close_array(config);
}

static const char *config_key(const char *key)
{
    const char *dot = strchr(key, '.');
    for (int i = 0; dot && i < COUNT_OF(config_keys); i++)
        if (text_equal(dot + 1, config_keys[i][0]))
            return config_keys[i][1];
    return text_equal(key, "split.count") || text_equal(key, "split.tensors.count") ? key : NULL;
}

static void take_pair(Cursor *cursor, JsonWriter *config)
{
    char *key = take_name(cursor);
    GgufType type = take_type(cursor);
    if (type == GGUF_STRING && text_equal(key, "general.architecture")) {
        char *architecture = take_name(cursor);
        json_put_string(config, "model_type", architecture);
        free(architecture);
    } else if (type == GGUF_U32 && text_equal(key, "general.alignment")) {
        cursor->alignment = fmax(1, take_number(cursor, 4));
    } else {
        take_value(cursor, type, config_key(key), config);
    }
    if (cursor->failed && *key)
        error_prefix(cursor->error, "key '%.80s'", key);
    free(key);
}

static DtypeId take_tensor_type(Cursor *cursor, double row)
{
    double number = take_number(cursor, 4);
    for (int i = 0; i < COUNT_OF(tensor_types); i++) {
        const Dtype *dtype = &dtypes[tensor_types[i].dtype];
        if (tensor_types[i].number != number)
            continue;
        if (dtype->block && fmod(row, dtype->block) != 0)
            refuse(cursor, "a row of %.0f is no multiple of %s's block of %d", row, dtype->name,
                   dtype->block);
        return tensor_types[i].dtype;
    }
    refuse(cursor, "its type, number %.0f, is unknown", number);
    return DTYPE_FP32;
}

/* Returns where its data ends. */
static double take_tensor(Cursor *cursor, Checkpoint *checkpoint)
{
    char *name = take_name(cursor);
    TensorShape shape = SCALAR;
    for (int rank = (int)take_count(cursor, 4, MOST_RANK, "dimensions"); rank > 0; rank--)
        shape = shape_inserted(shape, 0, take_number(cursor, 8));
    DtypeId dtype = take_tensor_type(cursor, shape_dim(&shape, -1));
    double offset = take_number(cursor, 8), bytes = shape_elements(&shape) * dtype_bytes(dtype);
    if (cursor->failed && *name)
        error_prefix(cursor->error, "tensor '%.80s'", name);
    cursor->failed = cursor->failed || !checkpoint_add(checkpoint, name, dtypes[dtype].name, shape,
                                                       bytes, cursor->error);
    free(name);
    return offset + bytes;
}

static bool check_version(Cursor *cursor)
{
    take(cursor, NULL, strlen("GGUF"));
    double version = take_number(cursor, 4);
    if (version >= 1 << 24 && fmod(version, 1 << 24) == 0)
        refuse(cursor, "the file is big-endian, and only little-endian ones can be read");
    if (version != 2 && version != 3)
        refuse(cursor, "version %.0f is not supported; 2 and 3 are", version);
    return !cursor->failed || fail_at(cursor->error, "GGUF");
}

/* Of a split model, only the first file has the metadata. */
static bool read_file(Source *source, const char *name, Checkpoint *checkpoint, Error *error)
{
    Cursor cursor = {.source = source, .error = error, .alignment = 32};
    if (!check_version(&cursor))
        return false;
    int tensors = (int)take_count(&cursor, 8, MAX_TENSORS, "tensors");
    int pairs = (int)take_count(&cursor, 8, MOST_PAIRS, "keys");
    Buffer text = {0};
    JsonWriter config = {&text};
    json_open_object(&config, NULL);
    for (int i = 0; i < pairs && !cursor.failed; i++)
        take_pair(&cursor, &config);
    json_close_object(&config);
    if (!checkpoint->is_gguf)
        text_replace(&checkpoint->config, text.data);
    checkpoint->is_gguf = true;
    buffer_free(&text);
    double data_bytes = 0;
    for (int i = 0; i < tensors && !cursor.failed; i++)
        data_bytes = fmax(data_bytes, take_tensor(&cursor, checkpoint));
    if (cursor.failed)
        return fail_at(error, "damaged GGUF header at byte %.0f", cursor.offset);
    if (tensors)
        checkpoint_note_size(checkpoint, name, source_size(source),
                             ceil(cursor.offset / cursor.alignment) * cursor.alignment +
                                 data_bytes);
    return true;
}

const WeightFile gguf_file = {"gguf", recognises, read_file};
