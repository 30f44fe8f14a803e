#include "read/source.h"

#include "base/alloc.h"
#include "base/text.h"
#include "read/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* The limits are in stagecut-formats(5). Real traces expand some 30 times, and gzip can do 1030. */
enum { BLOCK_BYTES = 1 << 20, MOST_EXPANSION = 500 };
static const double MOST_TEXT_BYTES = 2e9, MOST_BYTES = 64e9, FREELY_EXPANDED_BYTES = 100e6;

struct Source {
    const char *name;
    Gzip *file;
    unsigned char peeked[SOURCE_MOST_PEEKED];
    size_t peeked_count;
    double file_bytes; /* or NAN */
    double read_bytes; /* once expanded */
    bool ended;
    bool crlf;
    bool wide; /* UTF-16 */
    iconv_t converter;
    size_t held; /* bytes at the start of `block`: part of a wide character */
    char block[BLOCK_BYTES];
};

Source *source_open(const char *path, const char *name, Error *error)
{
    int descriptor = text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        error_set(error, STATUS_BAD_INPUT, "%s: %s", name, strerror(errno));
        return NULL;
    }
    struct stat status;
    bool sized = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size;
    Source *source = NEW(Source, 1);
    source->name = name;
    source->file = gzip_open(descriptor);
    source->file_bytes = sized ? (double)status.st_size : NAN;
    return source;
}

void source_close(Source *source)
{
    if (source->wide)
        iconv_close(source->converter);
    gzip_close(source->file);
    free(source);
}

size_t source_bytes(Source *source, void *bytes, size_t count)
{
    size_t again = MIN(count, source->peeked_count);
    memcpy(bytes, source->peeked, again);
    source->peeked_count -= again;
    memmove(source->peeked, source->peeked + again, source->peeked_count);
    return again + gzip_read(source->file, (char *)bytes + again, count - again);
}

void source_peek(Source *source, unsigned char *bytes, size_t count)
{
    source->peeked_count += gzip_read(source->file, source->peeked + source->peeked_count,
                                      SOURCE_MOST_PEEKED - source->peeked_count);
    memcpy(bytes, source->peeked, MIN(count, source->peeked_count));
}

double source_size(const Source *source)
{
    return gzip_is_packed(source->file) ? NAN : source->file_bytes;
}

bool source_ended(const Source *source)
{
    return source->ended;
}

bool source_had_crlf(const Source *source)
{
    return source->crlf;
}

double source_fraction(const Source *source)
{
    return gzip_offset(source->file) / source->file_bytes;
}

static bool check_read(const Source *source, Error *error)
{
    if (!gzip_check(source->file, error))
        return fail_at(error, "%s", source->name);
    if (fmax(source->read_bytes, source->file_bytes) > MOST_BYTES)
        return fail(error, "%s: larger than the limit of %.0f GB", source->name, MOST_BYTES / 1e9);
    return source->read_bytes <= FREELY_EXPANDED_BYTES ||
           source->read_bytes <= MOST_EXPANSION * gzip_offset(source->file) ||
           fail(error, "%s: the gzip data expands more than the limit of %d times", source->name,
                MOST_EXPANSION);
}

static const char *wide_encoding(const char *data, size_t length)
{
    if (length < 2)
        return NULL;
    if (text_starts(data, "\xFF\xFE") || (length >= 4 && !data[1] && !data[3] && data[0]))
        return "UTF-16LE";
    if (text_starts(data, "\xFE\xFF") || (length >= 4 && !data[0] && !data[2] && data[1]))
        return "UTF-16BE";
    return NULL;
}

/* Adds what it can convert, and returns how many bytes are left. */
static size_t convert(iconv_t converter, char *in, size_t unread, Buffer *text)
{
    for (bool more = true; more;) {
        char converted[1 << 14], *out = converted;
        size_t room = sizeof converted;
        more = iconv(converter, &in, &unread, &out, &room) == (size_t)-1 && errno == E2BIG;
        buffer_add(text, converted, out - converted);
    }
    return unread;
}

static bool add_wide(Source *source, size_t length, Buffer *bytes, Error *error)
{
    source->held = convert(source->converter, source->block, length, bytes);
    if (source->held >= (source->ended ? 1 : 4))
        return fail(error, "%s: the UTF-16 text is %s", source->name,
                    source->held < 4 ? "truncated" : "damaged");
    memmove(source->block, source->block + length - source->held, source->held);
    return true;
}

static void drop_mark(Buffer *bytes)
{
    size_t length = strlen(BYTE_ORDER_MARK);
    if (!text_starts(bytes->data, BYTE_ORDER_MARK))
        return;
    bytes->length -= length;
    memmove(bytes->data, bytes->data + length, bytes->length + 1);
}

bool source_read(Source *source, Buffer *bytes, Error *error)
{
    bool first = source->read_bytes == 0;
    int wanted = BLOCK_BYTES - (int)source->held;
    int length = (int)source_bytes(source, source->block + source->held, wanted);
    source->read_bytes += length;
    source->ended = length < wanted;
    if (!check_read(source, error))
        return false;
    const char *encoding = first ? wide_encoding(source->block, length) : NULL;
    if (encoding) {
        source->converter = iconv_open("UTF-8", encoding);
        source->wide = (intptr_t)source->converter != -1;
    }
    if (!source->wide)
        buffer_add(bytes, source->block, length);
    else if (!add_wide(source, source->held + length, bytes, error))
        return false;
    if (first)
        drop_mark(bytes);
    return true;
}

static bool is_utf8(const char *text)
{
    for (const char *at = text; *at;) {
        const char *start = at;
        if ((unsigned char)*at < 0x80)
            at++;
        else if (text_next(&at) == REPLACEMENT_CHARACTER && at == start + 1)
            return false;
    }
    return true;
}

/* Leaves the bytes as they are if they are not in that encoding after all. */
static void convert_from_windows(Buffer *bytes)
{
    iconv_t converter = iconv_open("UTF-8", "CP1252");
    if ((intptr_t)converter == -1)
        return;
    Buffer text = {0};
    bool whole = convert(converter, bytes->data, bytes->length, &text) == 0;
    buffer_free(whole ? bytes : &text);
    if (whole)
        *bytes = text;
    iconv_close(converter);
}

/* The length of the terminal's colour code at `at`, or 0. */
static size_t colour_code(const char *at)
{
    size_t length = text_starts(at, "\033[") ? 2 + strspn(at + 2, "0123456789;") : 0;
    return length && at[length] == 'm' ? length + 1 : 0;
}

static void tidy(Buffer *text)
{
    char *out = text->data;
    bool coloured = false; /* the line is a logger's; elsewhere a code is part of a name */
    for (const char *in = text->data; *in;) {
        if (out == text->data || out[-1] == '\n')
            coloured = in[strspn(in, " \t")] == '\033' || (coloured && in[-1] == 'm');
        if (*in >= ' ' && *in <= '~') {
            while (*in >= ' ' && *in <= '~')
                *out++ = *in++;
        } else if (coloured && colour_code(in)) {
            in += colour_code(in);
        } else if (text_starts(in, BYTE_ORDER_MARK)) {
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
    for (size_t checked = 0;;) {
        checked += strlen(text->data + checked);
        if (checked < text->length)
            return fail(error, "%s:%d: a NUL byte: this is not a text file", source->name,
                        text_line_of(text->data, text->data + checked));
        if (fmax((double)text->length, source->file_bytes) > MOST_TEXT_BYTES)
            return fail(error, "%s: larger than %.0f GB, the limit for all but traces",
                        source->name, MOST_TEXT_BYTES / 1e9);
        if (source->ended)
            break;
        if (!source_read(source, text, error))
            return false;
    }
    if (!is_utf8(text->data))
        convert_from_windows(text);
    source->crlf = text_starts(text->data + strcspn(text->data, "\r\n"), "\r\n");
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
