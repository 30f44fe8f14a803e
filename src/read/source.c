#include "read/source.h"

#include "base/alloc.h"
#include "base/text.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

static const size_t MAX_TEXT_BYTES = 2000000000;

struct Source {
    const char *name;
    gzFile file;
};

Source *source_open(const char *path, const char *name, Error *error)
{
    gzFile file = text_equal(path, "-") ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rb");
    if (!file) {
        error_set(error, STATUS_BAD_INPUT, "%s: %s", name, strerror(errno));
        return NULL;
    }
    Source *source = NEW(Source, 1);
    *source = (Source){name, file};
    return source;
}

void source_close(Source *source)
{
    gzclose(source->file);
    free(source);
}

static bool read_all(Source *source, Buffer *bytes, Error *error)
{
    char block[1 << 16];
    int length, cause;
    while ((length = gzread(source->file, block, sizeof block)) > 0) {
        buffer_add(bytes, block, length);
        if (bytes->length > MAX_TEXT_BYTES)
            return fail(error, "%s: larger than 2 GB", source->name);
    }
    gzerror(source->file, &cause);
    if (cause == Z_ERRNO)
        return fail(error, "%s: %s", source->name, strerror(errno));
    return cause == Z_OK || fail(error, "%s: the gzip data is %s", source->name,
                                 cause == Z_BUF_ERROR ? "truncated" : "damaged");
}

static const char *encoding_of(const Buffer *bytes)
{
    const char *data = buffer_text(bytes);
    if (text_starts(data, "\xFF\xFE") || text_starts(data, "\xFE\xFF"))
        return "UTF-16";
    if (bytes->length >= 4 && !data[1] && !data[3] && data[0])
        return "UTF-16LE";
    if (bytes->length >= 4 && !data[0] && !data[2] && data[1])
        return "UTF-16BE";
    for (const char *at = data; *at;) {
        const char *start = at;
        if (text_next(&at) == REPLACEMENT_CHARACTER && at == start + 1)
            return "CP1252";
    }
    return NULL;
}

/* Leaves the bytes as they are if they are not in that encoding after all. */
static void convert(Buffer *bytes, const char *encoding)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return;
    size_t capacity = 3 * bytes->length + 1, unread = bytes->length, room = capacity - 1;
    char *converted = NEW(char, capacity), *in = bytes->data, *out = converted;
    if (iconv(converter, &in, &unread, &out, &room) == (size_t)-1) {
        free(converted);
    } else {
        buffer_free(bytes);
        *bytes = (Buffer){converted, out - converted, capacity};
    }
    iconv_close(converter);
}

static void tidy(Buffer *text)
{
    char *out = text->data;
    for (const char *in = text->data; *in;) {
        if (text_starts(in, "\xEF\xBB\xBF")) {
            in += 3;
        } else if (text_starts(in, "\xC2\xA0")) { /* a web page's non-breaking space */
            *out++ = ' ';
            in += 2;
        } else if (*in == '\r') {
            *out++ = '\n';
            in += 1 + (in[1] == '\n');
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
    text->length = out - text->data;
}

bool source_text(Source *source, Buffer *text, Error *error)
{
    buffer_add(text, "", 0);
    if (!read_all(source, text, error))
        return false;
    const char *encoding = encoding_of(text);
    if (encoding)
        convert(text, encoding);
    size_t length = strlen(text->data);
    if (length < text->length)
        return fail(error, "%s:%d: a NUL byte: this is not a text file", source->name,
                    text_line_of(text->data, text->data + length));
    tidy(text);
    return true;
}

bool source_read_file(const char *path, Buffer *text, Error *error)
{
    Source *source = source_open(path, path, error);
    if (!source)
        return false;
    bool ok = source_text(source, text, error);
    source_close(source);
    return ok;
}
