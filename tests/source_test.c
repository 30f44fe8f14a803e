/* Streaming, encodings and limits: what lies beneath every reader. */
#include "support/support.h"

#include "read/read.h"

#include <unistd.h>
#include <zlib.h>

#define EVENT "{\"ph\": \"X\", \"name\": \"aten::relu\", \"ts\": 1, \"dur\": 250}"

/* Several blocks long. */
static const char *long_trace(const char *before, const char *after)
{
    Buffer text = {0};
    buffer_printf(&text, "%s{\"traceEvents\": [", before);
    for (int i = 0; i < 60000; i++)
        buffer_printf(&text, "{\"ph\": \"i\", \"name\": \"N\\\"\", \"args\": {\"a\": %s}},\r\n",
                      i % 2 ? "NaN" : "-Infinity");
    buffer_printf(&text, EVENT "]}%s", after);
    return keep(buffer_take(&text));
}

/* `head`, then `body` so many times. With `wide`, as UTF-16. */
static const char *gzipped(const char *head, const char *body, int times, bool wide)
{
    const char *path = scratch("packed", NULL);
    gzFile file = gzopen(path, "wb");
    gzputs(file, head);
    for (int i = 0; i < times && !wide; i++)
        gzputs(file, body);
    for (const char *at = body; wide && *at; at++)
        gzwrite(file, (char[]){*at, 0}, 2);
    assert_int_equal(gzclose(file), Z_OK);
    return path;
}

static void a_streamed_trace_may_be_untidy(void **state)
{
    const char *logged =
        long_trace("[INFO] start\n{\"level\": 1}\n```json\n", "\n```\n[INFO] done\n");
    const Json *json = run_json("- <%s", gzipped("\xFF\xFE", logged, 1, true));
    assert_close(number_at(json, "layers.0.forward_ms"), 0.25);
    assert_contains(warnings_of(json), "skipped 5 lines of other text, from line 1");
    json = run_json("%s", scratch("marked", long_trace("\xEF\xBB\xBF", "\n\nbye")));
    assert_contains(warnings_of(json), "skipped 1 line of other text, from line 60003");
}

static void a_cut_stream_is_refused(void **state)
{
    const char *whole = long_trace("", "");
    assert_refused(run("%s", scratch("cut", keep(text_slice(whole, strlen(whole) - 1)))), 1,
                   "cut:60001: the trace is truncated");
    const char *packed = gzipped("", whole, 1, false);
    assert_int_equal(truncate(packed, 5000), 0);
    assert_refused(run("%s", packed), 1, "the gzip data is truncated");
}

static bool go_halfway(void *context, const char *what, double done)
{
    double *last = context;
    assert_true(done > *last && done <= 1);
    *last = done;
    return done < 0.5;
}

static void progress_is_reported_and_can_cancel(void **state)
{
    double last = 0;
    Settings settings = settings_default();
    Document document;
    Error error;
    assert_false(read_document(scratch("long", long_trace("", "")), &settings,
                               &(Progress){go_halfway, &last}, &document, &error));
    assert_contains(error.message, "cancelled");
    assert_true(last >= 0.5);
    settings_free(&settings);
}

static void limits_are_stated(void **state)
{
    const char *megabyte = keep(text_format("%1000000s", ""));
    assert_refused(run("%s", gzipped("", megabyte, 102, false)), 1,
                   "expands more than the limit of 500");
    assert_refused(run("%s", gzipped("{\"traceEvents\": [\"", megabyte, 20, false)), 1,
                   "longer than 16 MB");
    assert_refused(run("%s", gzipped("{\"traceEvents\": ", "[", 1000, false)), 1,
                   "deeper than 200 levels");
    const char *sparse = scratch("sparse", keep(text_format("%s%s", megabyte, megabyte)));
    assert_int_equal(truncate(sparse, 3000000000), 0);
    assert_refused(run("%s", sparse), 1, "larger than 2 GB");
    assert_refused(run("/dev/zero"), 1, "NUL byte");
}

static void digits_read_as_strtod_does(void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 10000; i++) {
        const char *text =
            keep(text_format("%d%d.%03d", random_between(&seed, 1, 99999999),
                             random_between(&seed, 0, 9999999), random_between(&seed, 0, 999)));
        assert_true(json_digits_value(text, strlen(text)) == strtod(text, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_streamed_trace_may_be_untidy),
        cmocka_unit_test(a_cut_stream_is_refused),
        cmocka_unit_test(progress_is_reported_and_can_cancel),
        cmocka_unit_test(limits_are_stated),
        cmocka_unit_test(digits_read_as_strtod_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
