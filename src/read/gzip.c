#include "read/gzip.h"

#include "base/alloc.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum { INPUT_BYTES = 1 << 16, MOST_AT_ONCE = 1 << 30, GZIP_WINDOW = MAX_WBITS + 16 };

typedef enum { GZIP_BETWEEN, GZIP_MEMBER, GZIP_PLAIN } GzipPlace;

struct Gzip {
    int descriptor;
    z_stream stream;
    GzipPlace place;
    bool packed;
    double fetched_bytes;
    int system_error;
    const char *damage;
    unsigned char input[INPUT_BYTES];
};

Gzip *gzip_open(int descriptor)
{
    Gzip *gzip = NEW(Gzip, 1);
    gzip->descriptor = descriptor;
    gzip->stream.next_in = gzip->input;
    if (inflateInit2(&gzip->stream, GZIP_WINDOW) != Z_OK)
        gzip->system_error = ENOMEM;
    return gzip;
}

void gzip_close(Gzip *gzip)
{
    inflateEnd(&gzip->stream);
    close(gzip->descriptor);
    free(gzip);
}

/* Whether `least` bytes of input are at hand, once it has read what it must. */
static bool fetch(Gzip *gzip, size_t least)
{
    z_stream *stream = &gzip->stream;
    while (stream->avail_in < least) {
        memmove(gzip->input, stream->next_in, stream->avail_in);
        stream->next_in = gzip->input;
        ssize_t count =
            read(gzip->descriptor, gzip->input + stream->avail_in, INPUT_BYTES - stream->avail_in);
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            gzip->system_error = errno;
        if (count <= 0)
            return false;
        stream->avail_in += count;
        gzip->fetched_bytes += (double)count;
    }
    return true;
}

static void look_for_member(Gzip *gzip)
{
    z_stream *stream = &gzip->stream;
    while (gzip->packed && fetch(gzip, 1) && !*stream->next_in) { /* padding, as from tar or dd */
        stream->next_in++;
        stream->avail_in--;
    }
    bool found = fetch(gzip, 2) && memcmp(stream->next_in, "\x1F\x8B", 2) == 0;
    gzip->place = found ? GZIP_MEMBER : GZIP_PLAIN;
    gzip->packed |= found;
    inflateReset(stream);
}

static void expand(Gzip *gzip)
{
    bool has_input = fetch(gzip, 1);
    int result = inflate(&gzip->stream, Z_NO_FLUSH);
    if (result == Z_STREAM_END)
        gzip->place = GZIP_BETWEEN;
    else if (result != Z_OK)
        gzip->damage = result == Z_BUF_ERROR && !has_input ? "truncated" : "damaged";
}

static void copy(z_stream *stream)
{
    size_t count = MIN(stream->avail_in, stream->avail_out);
    memcpy(stream->next_out, stream->next_in, count);
    stream->next_in += count;
    stream->avail_in -= count;
    stream->next_out += count;
    stream->avail_out -= count;
}

size_t gzip_read(Gzip *gzip, void *bytes, size_t count)
{
    z_stream *stream = &gzip->stream;
    unsigned char *start = bytes;
    stream->next_out = start;
    while (stream->next_out < start + count && !gzip->system_error && !gzip->damage) {
        stream->avail_out = MIN(start + count - stream->next_out, MOST_AT_ONCE);
        if (gzip->place == GZIP_BETWEEN)
            look_for_member(gzip);
        else if (gzip->place == GZIP_MEMBER)
            expand(gzip);
        else if (fetch(gzip, 1))
            copy(stream);
        else
            break;
    }
    return stream->next_out - start;
}

bool gzip_check(const Gzip *gzip, Error *error)
{
    if (gzip->system_error)
        return fail(error, "%s", strerror(gzip->system_error));
    return !gzip->damage || fail(error, "the gzip data is %s", gzip->damage);
}

bool gzip_is_packed(const Gzip *gzip)
{
    return gzip->packed;
}

double gzip_offset(const Gzip *gzip)
{
    return gzip->fetched_bytes - gzip->stream.avail_in;
}
