#include "support/weight_files.h"

#include "base/file.h"
#include "support/support.h"

#include <ctype.h>

static void put_number(Buffer *out, uint64_t number, int size)
{
    for (int i = 0; i < size; i++)
        buffer_putc(out, (char)(number >> 8 * i));
}

static void put_string(Buffer *out, const char *text)
{
    put_number(out, strlen(text), 8);
    buffer_puts(out, text);
}

static uint64_t number_of(const char *word)
{
    return strtoull(word, NULL, 10);
}

Buffer safetensors_header(const char *tensors)
{
    Strings lines = strings_split(tensors, "\n");
    Buffer json = {0}, out = {0};
    double offset = 0;
    buffer_puts(&json, "{\"__metadata__\":{\"format\":\"pt\"}");
    for (int i = 0; i < lines.count; i++) {
        Strings words = strings_split(lines.items[i], " ");
        double bytes = strtod(words.items[1] + strcspn(words.items[1], "0123456789"), NULL) / 8;
        buffer_printf(&json, ",\"%s\":{\"dtype\":\"%s\",\"shape\":[", words.items[0],
                      words.items[1]);
        for (int w = 2; w < words.count; w++) {
            buffer_printf(&json, "%s%s", w > 2 ? "," : "", words.items[w]);
            bytes *= strtod(words.items[w], NULL);
        }
        buffer_printf(&json, "],\"data_offsets\":[%.0f,%.0f]}", offset, offset + bytes);
        offset += bytes;
        strings_free(&words);
    }
    buffer_puts(&json, "}  ");
    put_number(&out, json.length, 8);
    buffer_puts(&out, json.data);
    buffer_free(&json);
    strings_free(&lines);
    return out;
}

static void put_pair(Buffer *out, const Strings *words)
{
    enum { U32 = 4, STRING = 8, ARRAY = 9 };
    put_string(out, words->items[0]);
    if (!isdigit((unsigned char)words->items[1][0])) {
        put_number(out, STRING, 4);
        put_string(out, words->items[1]);
        return;
    }
    if (words->count > 2)
        put_number(out, ARRAY, 4);
    put_number(out, U32, 4);
    if (words->count > 2)
        put_number(out, words->count - 1, 8);
    for (int w = 1; w < words->count; w++)
        put_number(out, number_of(words->items[w]), 4);
}

static void put_tensor(Buffer *out, const Strings *words)
{
    put_string(out, words->items[0]);
    put_number(out, words->count - 2, 4);
    for (int w = words->count - 1; w >= 2; w--)
        put_number(out, number_of(words->items[w]), 8);
    put_number(out, number_of(words->items[1]), 4);
    put_number(out, 0, 8);
}

static void put_lines(Buffer *out, Strings *lines, void (*put)(Buffer *, const Strings *))
{
    for (int i = 0; i < lines->count; i++) {
        Strings words = strings_split(lines->items[i], " ");
        put(out, &words);
        strings_free(&words);
    }
    strings_free(lines);
}

Buffer gguf_header(const char *keys, const char *tensors)
{
    Strings pairs = strings_split(keys, "\n"), infos = strings_split(tensors, "\n");
    Buffer out = {0};
    buffer_puts(&out, "GGUF");
    put_number(&out, 3, 4);
    put_number(&out, infos.count, 8);
    put_number(&out, pairs.count, 8);
    put_lines(&out, &pairs, put_pair);
    put_lines(&out, &infos, put_tensor);
    return out;
}

const char *scratch_bytes(const char *name, Buffer bytes)
{
    const char *path = scratch(name, NULL);
    file_make_folders(path);
    assert_true(file_write(path, &bytes, NULL));
    buffer_free(&bytes);
    return path;
}
