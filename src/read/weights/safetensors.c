/* A safetensors file: the length of its header, and that much JSON. */
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "read/weights/formats.h"

#include <math.h>
#include <string.h>

enum { LENGTH_BYTES = 8, MOST_HEADER_BYTES = 100000000, CHUNK_BYTES = 1 << 16 };

/* No text has such bytes before a brace, nor four zeros in a row. */
static bool recognises(const unsigned char *head)
{
    bool binary = false;
    for (int i = 0; i < LENGTH_BYTES; i++)
        binary |= head[i] < '\t' || head[i] == 0xFF;
    if (head[LENGTH_BYTES] == '{' && head[LENGTH_BYTES + 1])
        return binary;
    return little_endian(head, 4) > 0 && little_endian(head + 4, 4) == 0 && head[LENGTH_BYTES];
}

typedef struct {
    Checkpoint *checkpoint;
    int depth;
    Buffer name; /* of the tensor being read */
    Label field, type;
    TensorShape shape, offsets;
    double data_bytes;
} SafetensorsHeader;

/* The bits of an element end its type's name, as in BF16; or they follow the F of F8_E4M3. */
static double type_bits(const char *type)
{
    return text_equal(type, "BOOL") ? 8 : strtod(type + strcspn(type, "0123456789"), NULL);
}

static const char *own_type_name(const char *type)
{
    return text_equal(type, "F32")                                    ? "fp32"
           : text_equal(type, "F16")                                  ? "fp16"
           : text_starts(type, "F8_E4") || text_starts(type, "F8_E5") ? "fp8"
           : text_equal(type, "F4")                                   ? "mxfp4"
                                                                      : type;
}

static bool check_entry(const SafetensorsHeader *header, double bytes, Error *error)
{
    if (!*header->type.text || !header->shape.known || header->offsets.rank != 2)
        return fail(error, "it needs a dtype, a shape and two data_offsets");
    if (!(header->offsets.dims[0] >= 0 && bytes >= 0))
        return fail(error, "its data_offsets run backwards");
    double needed = shape_elements(&header->shape) * type_bits(header->type.text) / 8;
    return !type_bits(header->type.text) || fabs(needed - bytes) < 1 ||
           fail(error, "its shape needs %.0f bytes of %s, and its data_offsets give %.0f", needed,
                header->type.text, bytes);
}

static bool end_entry(SafetensorsHeader *header, Error *error)
{
    const char *name = buffer_text(&header->name);
    double bytes = header->offsets.dims[1] - header->offsets.dims[0];
    if (!check_entry(header, bytes, error))
        return fail_at(error, "tensor '%.80s'", name);
    header->data_bytes = fmax(header->data_bytes, header->offsets.dims[1]);
    return checkpoint_add(header->checkpoint, name, own_type_name(header->type.text), header->shape,
                          bytes, error);
}

static void take_value(SafetensorsHeader *header, JsonType type, const char *text, size_t length)
{
    const char *field = header->field.text;
    TensorShape *list = text_equal(field, "shape")          ? &header->shape
                        : text_equal(field, "data_offsets") ? &header->offsets
                                                            : NULL;
    if (list && header->depth == 2 && type == JSON_ARRAY)
        *list = SCALAR;
    else if (list && header->depth == 3 && list->known)
        *list = type == JSON_NUMBER
                    ? shape_inserted(*list, list->rank, json_digits_value(text, length))
                    : (TensorShape){0};
    else if (header->depth == 2 && type == JSON_STRING && text_equal(field, "dtype"))
        header->type = label_of("%.*s", (int)MIN(length, 20), text);
}

static bool on_event(void *context, JsonType type, const char *text, size_t length, Error *error)
{
    SafetensorsHeader *header = context;
    if (type == JSON_KEY && header->depth == 1) {
        buffer_clear(&header->name);
        buffer_add(&header->name, text, length);
        header->type = header->field = NO_LABEL;
        header->shape = header->offsets = (TensorShape){0};
        return true;
    }
    if (type == JSON_KEY) {
        header->field = label_of("%.*s", (int)MIN(length, 20), text);
        return true;
    }
    if (!header->depth && type != JSON_OBJECT)
        return fail(error, "expected a JSON object");
    if (type != JSON_END)
        take_value(header, type, text, length);
    header->depth += (type == JSON_ARRAY || type == JSON_OBJECT) - (type == JSON_END);
    bool ended = header->depth == 1 && type != JSON_OBJECT;
    return !ended || text_equal(buffer_text(&header->name), "__metadata__") ||
           end_entry(header, error);
}

static bool read_header(Source *source, double length, SafetensorsHeader *header, Error *error)
{
    JsonStream *stream = json_stream_new(on_event, header);
    char chunk[CHUNK_BYTES];
    bool ok = true;
    for (size_t left = (size_t)length, used; ok && left && !json_stream_done(stream);) {
        size_t wanted = MIN(left, sizeof chunk), got = source_bytes(source, chunk, wanted);
        ok = json_stream_feed(stream, chunk, got, &used, error) &&
             (got == wanted || json_stream_done(stream) ||
              fail(error, "the file ends after %.0f of its %.0f bytes",
                   length - (double)(left - got), length));
        left -= got;
    }
    ok = ok &&
         (json_stream_done(stream) || fail(error, "its JSON is longer than its stated length"));
    json_stream_free(stream);
    return ok || fail_at(error, "damaged safetensors header");
}

static bool read_file(Source *source, const char *name, Checkpoint *checkpoint, Error *error)
{
    unsigned char bytes[LENGTH_BYTES] = {0};
    source_bytes(source, bytes, sizeof bytes);
    double length = little_endian(bytes, sizeof bytes);
    if (length > MOST_HEADER_BYTES)
        return fail(error, "damaged safetensors header: it claims %g bytes, and the limit is %s",
                    length, format_size(MOST_HEADER_BYTES).text);
    SafetensorsHeader header = {.checkpoint = checkpoint};
    bool ok = read_header(source, length, &header, error);
    checkpoint_note_size(checkpoint, name, source_size(source),
                         LENGTH_BYTES + length + header.data_bytes);
    buffer_free(&header.name);
    return ok;
}

const WeightFile safetensors_file = {"safetensors", recognises, read_file};
