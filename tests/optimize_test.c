/* The optimizer as its users meet it. */
#include "support/support.h"

#define AMPLE "--memory 1000000GB --optimize --time-limit 600"

static const char *split_of(const Json *json)
{
    Buffer text = {0};
    for (int s = 0; s < json_count(at(json, "stages")); s++)
        buffer_printf(&text, "%s%g", s ? "," : "", number_at(json, "stages.%d.layers", s));
    return keep(buffer_take(&text));
}

/* A chain whose layers take these ms, all of it forward. */
static const char *chain(const char *times, const char *sizes)
{
    Strings each = strings_split(times, " ");
    Buffer text = {0};
    buffer_puts(&text, "name,forward_ms,backward_ms,output_bytes,parameter_bytes,saved_bytes\n");
    for (int i = 0; i < each.count; i++)
        buffer_printf(&text, "n%d,%s,0,%s\n", i, each.items[i], sizes);
    strings_free(&each);
    return scratch("chain.csv", keep(buffer_take(&text)));
}

static void reproduces_known_optima(void **state)
{
    Strings rows = strings_split(slurp(shared("corpus/optima.csv")), "\n");
    assert_true(rows.count > 1);
    for (int i = 1; i < rows.count; i++) {
        Strings cells = strings_split(rows.items[i], ",");
        const Json *json =
            run_json("%s/%s %s --time-limit 600", shared("corpus"), cells.items[0], cells.items[1]);
        assert_near(number_at(json, "prediction.period_ms"), strtod(cells.items[2], NULL), 1e-5);
        assert_int_equal(at(json, "optimizer.proven")->type, JSON_TRUE);
        strings_free(&cells);
    }
    strings_free(&rows);
}

static void finds_the_examples_optima(void **state)
{
    assert_near(
        number_at(run_json("--gpus 16 --bandwidth 1.25GB/s " AMPLE), "prediction.period_ms"),
        13.23371, 1e-5);
    assert_near(number_at(run_json("example:resnet18 --gpus 8 --bandwidth 3.125GB/s " AMPLE),
                          "prediction.period_ms"),
                33.61758, 1e-5);
}

static void bounds_graphs_with_too_many_cuts(void **state)
{
    const char *flags = "--straight --bandwidth 12.5GB/s --memory 1000000GB --optimize";
    const Json *json = run_json("%s --gpus 8 %s --time-limit 600",
                                shared("corpus/pipedream/gnmt_large.txt"), flags);
    assert_true(number_at(json, "prediction.period_ms") <= 82.8451);
    /* With no time at all, the answer must still be a plan and the bound true. */
    json = run_json("%s --gpus 16 %s --time-limit 0", shared("corpus/pipedream/nasnetalarge.txt"),
                    flags);
    assert_int_equal(at(json, "optimizer.proven")->type, JSON_FALSE);
    assert_near(number_at(json, "optimizer.lower_bound_ms"), 41.1435625, 1e-6);
}

/* The hand layout is like one published for this job. */
static void proves_a_transformers_chunks(void **state)
{
    const char *job = "example:llama3-70b --gpu H100 --gpus 64 --tp 4 --stages 8 --replicas 2 "
                      "--seq-len 8192 --global-batch 32 --zero 1 --target megatron "
                      "--schedule interleaved --time-limit 3600";
    const Json *json = run_json("%s --memory 1000GB --optimize", job);
    const Json *by_hand = run_json("%s --memory 1000GB --layout 'Et*5|(t*5|)*14,t*5L'", job);
    assert_int_equal(at(json, "optimizer.proven")->type, JSON_TRUE);
    assert_true(number_at(json, "prediction.step_ms") <= number_at(by_hand, "prediction.step_ms"));
    json = run_json("%s --memory 40GB --optimize", job);
    assert_int_equal(at(json, "optimizer.proven")->type, JSON_TRUE);
    assert_int_equal(at(json, "prediction.fits")->type, JSON_FALSE);
}

static void says_when_time_ran_out(void **state)
{
    const char *flags =
        "example:resnet18 --gpus 1048576 --schedule pipedream --optimize --time-limit 0";
    assert_int_equal(at(run_json("%s", flags), "optimizer.timed_out")->type, JSON_TRUE);
    assert_contains(run("%s --report", flags).out, "time ran out");
    assert_contains(run("%s -c 'sweep gpus 1048576'", flags).out, "Time ran out");
}

static void explains_a_long_step_within_the_limit(void **state)
{
    const char *flags = "example:llama3-8b --stages 8 --schedule interleaved --chunks 4 "
                        "--microbatches 16384 --memory 1000GB --report";
    const char *brief = run("%s --time-limit 0.5", flags).out;
    assert_contains(brief, "takes a longer time-limit");
    int cuts = 0;
    for (const char *at = brief; (at = strstr(at + 1, "\n  cut "));)
        cuts++;
    assert_int_equal(cuts, 2);
}

static void bounds_a_vast_cluster_by_its_syncs(void **state)
{
    const char *file = chain("5 7 9", "0,1e9,0");
    static const char *const links[] = {"", "--bandwidth 10GB/s"};
    for (int i = 0; i < COUNT_OF(links); i++) {
        const Json *json =
            run_json("%s --gpus 1048576 %s --schedule pipedream " AMPLE, file, links[i]);
        double period_ms = number_at(json, "prediction.period_ms");
        assert_int_equal(at(json, "optimizer.timed_out")->type, JSON_FALSE);
        assert_true(period_ms > 5 * 21.0 / 1048576);
        assert_true(number_at(json, "optimizer.lower_bound_ms") > 0.9 * period_ms);
    }
}

static void reorders_layers_for_a_better_cut(void **state)
{
    const char *file =
        scratch("fork.csv", "name,forward_ms,backward_ms,output_bytes,parameter_bytes,inputs\n"
                            "a,1,0,0,0,\nb,6,0,0,0,a\nc,4,0,0,0,a\nd,0,0,0,0,b c\n");
    const char *flags = "--gpus 2 --straight --schedule pipedream --optimize";
    const Json *json = run_json("%s %s", file, flags);
    assert_close(number_at(json, "prediction.period_ms"), 6);
    assert_string_equal(at(json, "layers.1.id")->string, "c");
}

static void prefers_fewer_gpus_and_then_balance(void **state)
{
    const char *file = chain("10 1 1 1 1 1 1 1 1 1 1 1 1", "0,0,0");
    assert_string_equal(
        split_of(run_json("%s --gpus 8 --straight --schedule pipedream " AMPLE, file)), "1,6,6");
    assert_string_equal(
        split_of(run_json("%s --gpus 8 --straight --stages 5 --schedule pipedream " AMPLE, file)),
        "1,3,3,3,3");
}

static void keeps_to_what_is_given(void **state)
{
    const char *flags =
        keep(text_format("%s --schedule pipedream " AMPLE, chain("1 1 1 1 1 1", "0,0,0")));
    assert_string_equal(split_of(run_json("%s --gpus 2 --straight --pin n0", flags)), "1,5");
    assert_string_equal(split_of(run_json("%s --gpus 2 --straight --forbid n2,n3", flags)), "2,4");
    assert_string_equal(split_of(run_json("%s --gpus 9 --replicas 2,1", flags)), "4,2");
    assert_refused(run("%s --gpus 2 --pin n0,n2", flags), 2, "pinned");
    assert_refused(run("%s --pin nobody", flags), 2, "no layer is called 'nobody'");
}

static void holds_the_global_batch(void **state)
{
    const Json *json = run_json("--gpus 8 --schedule 1f1b --optimize");
    assert_true(number_at(json, "stages.0.replicas") > 1);
    assert_close(number_at(json, "settings.microbatches") * number_at(json, "stages.0.replicas"),
                 32);
    json = run_json("--gpus 8 --schedule 1f1b --microbatches 5 --optimize");
    assert_close(number_at(json, "settings.microbatches") * number_at(json, "stages.0.replicas"),
                 5);
}

static void names_the_cheapest_remedy(void **state)
{
    const char *activations =
        keep(text_format("%s --reserve 0 --straight --gpus 2 --optimize --time-limit 600",
                         chain("1 1 1 1", "1,0,1e9")));
    Run ran = run("%s --memory 2.5GB --schedule gpipe --microbatches 4", activations);
    assert_int_equal(ran.status, 3);
    assert_contains(ran.err, "no plan fits: stage ");
    assert_contains(ran.err, "5.50 GB more than");
    assert_contains(ran.err, "--recompute full");
    assert_contains(run("%s --memory 1.5GB --profile-batch 8", activations).err,
                    "--microbatch-size 2");
    const char *weights = keep(text_format("%s --time-limit 600", chain("1 1 1 1", "0,1e9,0")));
    assert_contains(run("%s --memory 3.5GB --reserve 0 --gpus 2 --optimize", weights).err,
                    "more GPUs (--gpus 4");
    assert_contains(run("%s --memory 1000B --reserve 0 --gpus 2 --optimize", weights).err,
                    "GPUs with more memory");
    assert_contains(run("%s --memory 7GB --reserve 0 --split 3,1", weights).err, "better cuts");
}

static void the_flags_of_a_remedy_make_it_fit(void **state)
{
    const char *cases[] = {
        "example:llama3-70b --stages 8 --gpus 24 --optimize",
        "example:llama3-8b --replicas 8 --memory 40GB --optimize",
        "example:llama3-8b --memory 30GB",
        "example:llama3-8b --hardware pipedream-4x4 --gpus 12 --replicas 2 --recompute full",
        "example:llama3-70b --gpus 4 --microbatches 8 --global-batch 8",
        "example:resnet18 --memory 4GB --replicas 1,1"};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *said = run("%s --json --time-limit 10", cases[i]).err,
                   *flags = strrchr(said, '(');
        if (!flags)
            fail_test("%s: %s", cases[i], said);
        Run again = run("%s %.*s --json", cases[i], (int)strcspn(flags + 1, ")"), flags + 1);
        if (again.status != 0)
            fail_test("%s %s: %s", cases[i], flags, again.err);
    }
}

static void gives_a_faster_gpu_more_layers(void **state)
{
    const char *cluster =
        scratch("mixed.ini", "[node]\ngpu = T4\ngpus = 1\n[node]\ngpu = H100\ngpus = 1\n");
    const Json *json = run_json(
        "%s --hardware %s --straight --schedule pipedream --optimize",
        chain("1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1", "0,0,0"), cluster);
    assert_string_equal(split_of(json), "1,29");
    assert_string_equal(at(json, "layers.29.timing")->string, "estimated");
}

static void serves_the_most_tokens(void **state)
{
    const char *flags =
        "example:llama3-70b --gpus 8 --schedule serve --objective capacity --optimize";
    assert_string_equal(split_of(run_json("%s", flags)), "11,10,10,10,10,10,10,11");
    const Json *tight = run_json("%s --memory 22GB --reserve 0", flags);
    assert_close(number_at(tight, "stages.0.layers"), 1 + 9);
    assert_close(number_at(tight, "stages.7.layers"), 9 + 1);
}

static void cuts_for_every_schedule(void **state)
{
    const char *schedules[] = {"gpipe", "1f1b",      "interleaved", "interleaved-zb",
                               "zbv",   "dualpipev", "serve"};
    for (int i = 0; i < COUNT_OF(schedules); i++) {
        const char *flags =
            keep(text_format("--stages 2 --gpus 2 --microbatches 8 --schedule %s", schedules[i]));
        const Json *best = run_json("%s " AMPLE, flags);
        assert_true(number_at(best, "prediction.step_ms") <
                    0.99 * number_at(run_json("%s", flags), "prediction.step_ms"));
        assert_int_equal(at(best, "optimizer.proven")->type, JSON_TRUE);
    }
}

static void searches_at_one_batch(void **state)
{
    const Json *json = run_json("example:llama3-8b --gpu H100 --gpus 8 --global-batch 64 "
                                "--recompute none --search --time-limit 20");
    const Json *rows = at(json, "search");
    assert_true(json_count(rows) > 3);
    assert_close(number_at(json, "prediction.samples_per_s"), number_at(rows, "0.samples_per_s"));
    bool unsplit = false;
    for (int i = 0; i < json_count(rows); i++) {
        const Json *row = json_item(rows, i);
        assert_close(number_at(row, "microbatches") * number_at(row, "microbatch_size") *
                         number_at(row, "replicas"),
                     64);
        assert_string_equal(at(row, "recompute")->string, "none");
        assert_true(number_at(row, "gpus") <= 8);
        assert_true(!i ||
                    0.99 * number_at(row, "samples_per_s") <=
                        number_at(rows, "%d.samples_per_s", i - 1) ||
                    number_at(row, "ranks") == 1);
        unsplit |= number_at(row, "ranks") == 1;
    }
    assert_true(unsplit);
    assert_int_equal(run("example:llama3-70b --gpus 2 --search").status, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reproduces_known_optima),
        cmocka_unit_test(finds_the_examples_optima),
        cmocka_unit_test(bounds_graphs_with_too_many_cuts),
        cmocka_unit_test(proves_a_transformers_chunks),
        cmocka_unit_test(says_when_time_ran_out),
        cmocka_unit_test(explains_a_long_step_within_the_limit),
        cmocka_unit_test(bounds_a_vast_cluster_by_its_syncs),
        cmocka_unit_test(reorders_layers_for_a_better_cut),
        cmocka_unit_test(prefers_fewer_gpus_and_then_balance),
        cmocka_unit_test(keeps_to_what_is_given),
        cmocka_unit_test(holds_the_global_batch),
        cmocka_unit_test(names_the_cheapest_remedy),
        cmocka_unit_test(the_flags_of_a_remedy_make_it_fit),
        cmocka_unit_test(gives_a_faster_gpu_more_layers),
        cmocka_unit_test(serves_the_most_tokens),
        cmocka_unit_test(cuts_for_every_schedule),
        cmocka_unit_test(searches_at_one_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
