/* Public launch files and logs, against corpus/jobs.csv. They are other people's, so the corpus
 * only says where they are published: the test reads those that have been put in corpus/jobs, or in
 * $STAGECUT_JOBS, under their names in that table. */
#include "support/support.h"

#include "accuracy/table.h"
#include "base/units.h"

#include <unistd.h>

/* For a job that only names its model: any of their degrees divide this one. */
static const char ANY_MODEL[] =
    "{\"model_type\": \"mixtral\", \"num_hidden_layers\": 8, \"hidden_size\": 1024, "
    "\"num_attention_heads\": 16, \"num_key_value_heads\": 16, \"num_local_experts\": 16, "
    "\"intermediate_size\": 1024, \"max_position_embeddings\": 131072}";

static const Json *open_job(const char *path, const char *framework, const char *expected)
{
    if (strstr(expected, "blocks="))
        return run_json("--time-limit 0 %s", path);
    return run_json("--time-limit 0 %s --%s %s", scratch("config.json", ANY_MODEL),
                    text_ends(framework, "-log") ? "log" : "job", path);
}

/* In the table's terms. */
static double number_of(const Json *json, const char *framework, const char *key)
{
    if (text_equal(key, "blocks"))
        return json_count(at(json, "layers")) - 2;
    if (text_equal(key, "hidden")) /* a block hands on 16 bits for each token and unit */
        return number_at(json, "layers.1.output_bytes") / 2 / number_at(json, "settings.seq_len") /
               number_at(json, "settings.microbatch_size");
    if (text_equal(key, "pp") || text_equal(key, "vp"))
        return number_at(json, *key == 'p' ? "settings.stages" : "settings.chunks");
    if (text_equal(key, "step_ms"))
        return number_at(json, "measured.step_ms");
    /* Under data-parallel attention, SGLang's tp counts the GPUs of all replicas. */
    if (text_equal(key, "tp") && text_equal(framework, "sglang"))
        return number_at(json, "settings.tp") * number_at(json, "settings.replicas");
    return number_at(json, "settings.%s", key);
}

static bool holds(const Json *json, const char *framework, const char *key, const char *value)
{
    double number;
    if (!parse_number(value, &number, NULL))
        return text_equal(
            at(json, "settings.%s", text_equal(value, "fp8") ? "matmul" : key)->string, value);
    /* Where a job names too few, those that its degrees need are planned. */
    if (text_equal(key, "gpus") && strstr(warnings_of(json), label_of("names %s GPUs", value).text))
        return true;
    return fabs(number_of(json, framework, key) - number) <= 0.005 * number;
}

static int count_wrong(const char *path, const char *framework, const char *expected)
{
    const Json *json = open_job(path, framework, expected);
    Strings pairs = strings_split(expected, " =");
    int wrong = 0;
    for (int i = 0; i + 1 < pairs.count; i += 2)
        if (!holds(json, framework, pairs.items[i], pairs.items[i + 1])) {
            print_error("%s: %s is not %s\n", path, pairs.items[i], pairs.items[i + 1]);
            wrong++;
        }
    strings_free(&pairs);
    return wrong;
}

static void public_jobs_give_their_values(void **state)
{
    const char *folder = getenv("STAGECUT_JOBS") ? getenv("STAGECUT_JOBS") : shared("corpus/jobs");
    shared("corpus/jobs.csv");
    Table table = {0};
    int found = 0, wrong = 0;
    assert_true(table_open(&table, shared("corpus"), "jobs.csv", NULL));
    while (table_next(&table)) {
        const char *path = keep(text_format("%s/%s", folder, table_text(&table, "name")));
        if (access(path, R_OK) != 0)
            continue;
        found++;
        wrong += count_wrong(path, table_text(&table, "framework"), table_text(&table, "expected"));
    }
    table_close(&table);
    assert_true(found > 0);
    assert_int_equal(wrong, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(public_jobs_give_their_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
