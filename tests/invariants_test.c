/* What holds whatever the settings, on seeded random ones. The models are so small that every
 * search ends long before its limit. */
#include "support/support.h"

static const char CONFIG[] =
    "{\"model_type\": \"llama\", \"num_hidden_layers\": 6, \"hidden_size\": 2048, "
    "\"num_attention_heads\": 4, \"intermediate_size\": 8192, \"vocab_size\": 16000}";
static const char TABLE[] = "name,forward_ms,backward_ms,output_bytes,parameter_bytes,saved_bytes\n"
                            "a,3,5,8e7,1e7,9e8\nb,2,6,4e7,2e8,5e8\nc,5,9,6e7,4e8,7e8\n"
                            "d,1,2,1e7,1e8,2e8\ne,4,7,2e7,9e8,4e8\nf,2,3,1e6,6e8,1e8\n";
static const double SLACK = 1 + 1e-6;

typedef struct {
    const char *job;   /* without its shape, memory and links */
    const char *shape; /* which the optimizer may be left to choose */
    int gigabytes, rate;
} RandomJob;

static const char *one_of(uint64_t *seed, const char *words)
{
    Strings choices = strings_split(words, " ");
    const char *word = keep(text_copy(choices.items[random_between(seed, 0, choices.count - 1)]));
    strings_free(&choices);
    return word;
}

static RandomJob draw_job(uint64_t seed)
{
    static const char *const optional[][2] = {
        {"gpu", "T4 A100-80 H100"}, {"gpus-per-node", "2 4"},   {"overlap", "on off"},
        {"microbatches", "1 3 8"},  {"microbatch-size", "1 2"}, {"zero", "0 1"},
        {"precision", "fp32 bf16"}, {"optimizer", "sgd adam"},  {"compression", "1 4"}};
    bool is_config = random_between(&seed, 0, 1);
    int ranks = random_between(&seed, 1, 3), replicas = random_between(&seed, 1, 2);
    Buffer job = {0};
    buffer_printf(
        &job, "%s --gpus %d --time-limit 3600 --schedule %s",
        is_config ? scratch("small.json", CONFIG) : scratch("small.csv", TABLE), ranks * replicas,
        one_of(&seed, "pipedream 2bw gpipe 1f1b interleaved interleaved-zb zbv dualpipev serve"));
    for (int i = 0; i < COUNT_OF(optional); i++)
        if (random_between(&seed, 0, 2) == 0)
            buffer_printf(&job, " --%s %s", optional[i][0], one_of(&seed, optional[i][1]));
    RandomJob drawn = {.job = keep(buffer_take(&job)),
                       .shape = keep(text_format("--stages %d --replicas %d", ranks, replicas))};
    drawn.gigabytes = random_between(&seed, 3, 16);
    drawn.rate = 1 << random_between(&seed, 0, 6);
    return drawn;
}

typedef struct {
    const char *arguments;
    const Json *prediction; /* NULL if the settings are refused */
    const Json *json;
    double merit; /* 0 unless it fits */
} Result;

static Result result_of(const char *arguments)
{
    Run ran = run("%s --json", arguments);
    Result result = {.arguments = arguments};
    if (ran.status == 2)
        return result;
    result.json = json_of(ran);
    result.prediction = at(result.json, "prediction");
    bool over = false;
    for (int r = 0; r < json_count(at(result.json, "ranks")); r++)
        over |= number_at(result.json, "ranks.%d.memory.total", r) >
                number_at(result.json, "ranks.%d.memory.capacity", r);
    assert_int_equal(ran.status, over ? 3 : 0);
    assert_int_equal(json_flag(result.prediction, "fits", over), !over);
    result.merit = over ? 0 : number_at(result.prediction, "samples_per_s");
    return result;
}

static Result result_with(RandomJob job, const char *more)
{
    return result_of(keep(text_format("%s %s --memory %dGB --bandwidth %dGB/s %s", job.job,
                                      job.shape, job.gigabytes, job.rate, more)));
}

static void assert_no_worse(Result better, Result than)
{
    if (better.merit * SLACK < than.merit)
        fail_test("%g for %s, but %g for %s", better.merit, better.arguments, than.merit,
                  than.arguments);
}

/* Returns whether it has one. */
static bool check_remedy(Result result)
{
    const char *misfit = result.json ? json_string(result.prediction, "misfit", "") : "";
    const char *flags = strstr(misfit, "(--");
    if (!flags)
        return false;
    const char *cured =
        keep(text_format("%s %.*s", result.arguments, (int)strcspn(flags + 1, ")"), flags + 1));
    if (result_of(cured).merit == 0)
        fail_test("no fit with %s", cured);
    return true;
}

static void check_optimizing(RandomJob job, Result best)
{
    double step_ms = number_at(best.prediction, "step_ms");
    assert_no_worse(best, result_with(job, ""));
    assert_false(number_at(best.json, "optimizer.lower_bound_ms") >
                 SLACK * (isnan(step_ms) ? number_at(best.prediction, "period_ms") : step_ms));
    Result searched = result_with(job, "--search");
    assert_no_worse(searched, best);
    assert_false(json_flag(at(searched.json, "optimizer"), "timed_out", true));
    check_remedy(searched);
    job.gigabytes *= 2;
    assert_no_worse(result_with(job, "--optimize"), best);
}

static void more_never_hurts_and_remedies_fit(void **state)
{
    int remedies = 0, fitting = 0;
    for (int number = 0; number < more_cases(30); number++) {
        RandomJob job = draw_job(number), faster = job;
        Result start = result_with(job, "");
        if (!start.json)
            continue;
        faster.rate *= 10;
        assert_no_worse(result_with(faster, ""), start);
        job.shape = number % 2 ? job.shape : "";
        Result best = result_with(job, "--optimize");
        remedies += check_remedy(start) + check_remedy(best);
        fitting += best.merit > 0;
        if (best.json)
            check_optimizing(job, best);
    }
    assert_true(remedies >= more_cases(5) && fitting >= more_cases(10));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(more_never_hurts_and_remedies_fit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
