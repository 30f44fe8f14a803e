/* Handing a job back, and reading our own exports. */
#include "support/support.h"

#include "settings/settings.h"
#include "support/jobs.h"

/* With no time for the list of changes, which these tests do not read. */
#define predict_json(...) run_json("--time-limit 0 " __VA_ARGS__)

static const char *replaced(const char *text, const char *old, const char *new)
{
    const char *place = strstr(text, old);
    assert_non_null(place);
    return keep(text_format("%.*s%s%s", (int)(place - text), text, new, place + strlen(old)));
}

static void only_what_differs_changes(void **state)
{
    const char *script = megatron_script(""), *text = slurp(script);
    assert_string_equal(run("%s --export job", script).out, text);
    assert_string_equal(run("%s --tp 4 --export job", script).out, replaced(text, ":-2}", ":-4}"));
    assert_string_equal(run("%s --gpus 32 --export job", script).out,
                        replaced(text, "--nodes=2", "--nodes=4"));
    assert_string_equal(run("%s --zero 0 --export job", script).out,
                        replaced(text, "    --use-distributed-optimizer \\\n", ""));
    assert_string_equal(
        run("%s --split 9,7,7,3 --export job", script).out,
        replaced(text, "size 4 \\\n",
                 "size 4 \\\n    --pipeline-model-parallel-layout 'Et*8|t*7|t*7|t*2L' \\\n"));
}

static void overlap_follows_a_new_schedule(void **state)
{
    const char *interleave = "-c 'set schedule interleaved' --export job";
    Run result = run("%s %s", megatron_script(""), interleave);
    assert_int_equal(result.status, 0);
    assert_null(strstr(result.out, "no-overlap-p2p"));
    assert_string_equal(run("%s --schedule interleaved --export job", megatron_script("")).out,
                        result.out);
    assert_close(number_at(predict_json("%s", scratch("new.sh", result.out)), "settings.chunks"),
                 2);

    const char *chunked = "--num-layers-per-virtual-pipeline-stage 3";
    const Json *json = predict_json("%s", megatron_script(chunked));
    assert_string_equal(at(json, "settings.overlap")->string, "on");
    json = predict_json("%s -c 'set schedule 1f1b'", megatron_script(chunked));
    assert_string_equal(at(json, "settings.overlap")->string, "off");
    json = predict_json(
        "%s", megatron_script(keep(text_format("%s --no-overlap-p2p-communication", chunked))));
    assert_string_equal(at(json, "settings.overlap")->string, "off");
}

static void the_search_frees_the_jobs_recomputed_blocks(void **state)
{
    const char *script = megatron_script(
        "--recompute-granularity full --recompute-method block --recompute-num-layers 2");
    assert_contains(run("%s --report", script).out, "first=2");
    Run result = run("%s --memory 900GB --tp 2 --time-limit 20 -c search", script);
    assert_contains(result.out, "no pipeline");
    assert_null(strstr(result.out, "first="));
}

/* Megatron cannot overlap the experts' collectives under 1f1b, though that would be faster. */
static void every_listed_change_can_be_adopted(void **state)
{
    const char *job = keep(text_format(
        "%s --memory 900GB --time-limit 600",
        megatron_script("--num-experts 4 --expert-model-parallel-size 2 --moe-grouped-gemm")));
    const char *list = strstr(run("%s -c explain", job).out, "Changes to this job");
    assert_non_null(list);
    int row = 1;
    for (; strstr(list, label_of("\n   %d  ", row).text); row++)
        assert_int_equal(run("%s -c explain -c 'adopt %d' --export job", job, row).status, 0);
    assert_true(row > 2);
    assert_null(strstr(list, "comm-overlap"));
}

static void an_export_names_the_order_of_unlike_gpus(void **state)
{
    Run result = run("example:llama3-8b --target vllm --gpu L40S,H100 --export vllm");
    assert_contains(result.err, "must come in the order L40S,H100");
}

static void a_script_with_too_few_gpus_gets_those_of_its_new_replicas(void **state)
{
    const char *script = megatron_script("--context-parallel-size 4");
    Run result = run("%s --stages 2 --export job", script);
    assert_contains(result.out, "--nodes=2");
    assert_contains(run("%s -c 'set stages 2' -c 'set replicas 2' --export job", script).out,
                    "--nodes=4");
}

static void automatic_recomputation_is_written_as_it_chose(void **state)
{
    const char *script = megatron_script(""),
               *options = "--split 19,3,3,1 --memory 10GB --recompute auto";
    Run result = run("%s %s --export job", script, options);
    assert_contains(result.out, "--recompute-method block");
    assert_string_equal(result.err, "");
    assert_close(number_at(predict_json("%s", scratch("new.sh", result.out)), "prediction.step_ms"),
                 number_at(predict_json("%s %s", script, options), "prediction.step_ms"));
    assert_null(strstr(run("%s %s --export megatron", script, options).err, "not carry"));
}

static void line_ends_are_kept_however_the_job_comes(void **state)
{
    const char *text = "model:\r\n  tensor_model_parallel_size: 2\r\n";
    const char *job = scratch("crlf.yaml", text), *plan = scratch("crlf.json", NULL);
    assert_string_equal(run("example:llama3-8b --job - --export job <%s", job).out, text);
    assert_int_equal(run("example:llama3-8b --job %s --memory 1TB -o %s", job, plan).status, 0);
    const char *log =
        scratch("run.log", " iteration 1/ 9 | elapsed time per iteration (ms): 9 |\n");
    assert_string_equal(run("%s --log %s --export job", plan, log).out, text);
    const char *script = replaced(slurp(megatron_script("")), "\n", "\r\n");
    assert_contains(run("- --export job <%s", scratch("crlf.sh", script)).out, "3e-4 \r\n");
    assert_contains(run("%s -c 'export job'", plan).out, "Nothing in the file changes");
}

static void a_scripts_model_is_told_in_full_by_its_flags(void **state)
{
    assert_string_equal(run("%s --export megatron", megatron_script("")).err, "");
    assert_contains(run("%s --export megatron", megatron_script("--quick-geglu")).err, "plain GPT");
    assert_contains(run("%s --export megatron", megatron_script("--squared-relu")).err,
                    "plain GPT");
}

static void a_misspelt_recomputation_is_refused(void **state)
{
    const char *text = "[parallelism]\npipeline_parallel_degree = 2\n"
                       "[activation_checkpoint]\nmode = \"ful\"\n";
    assert_refused(run("example:llama3-8b --job %s", scratch("titan.toml", text)), 1,
                   "line 4: activation_checkpoint.mode: 'ful'");
}

static void a_config_keeps_its_form(void **state)
{
    const char *text = "model:\r\n  tensor_model_parallel_size: 2  # fits\r\n"
                       "  recompute_granularity: full\r\n  recompute_method: uniform\r\n"
                       "  recompute_num_layers: 1\r\n";
    Run result = run("example:llama3-8b --job %s --tp 4 --recompute selective --export job",
                     scratch("job.yaml", text));
    assert_string_equal(result.out,
                        "model:\r\n  tensor_model_parallel_size: 4  # fits\r\n"
                        "  recompute_granularity: selective\r\n  recompute_method: null\r\n"
                        "  recompute_num_layers: null\r\n");
    assert_contains(result.err, "start it on 4 GPUs");
    text = "{\"train_batch_size\": 64, \"train_micro_batch_size_per_gpu\": 4,\n"
           " \"gradient_accumulation_steps\": 2}\n";
    result = run("example:llama3-8b --job %s --microbatch-size 1 --export job",
                 scratch("ds.json", text));
    assert_string_equal(result.out, replaced(replaced(text, ": 4,", ": 1,"), ": 2}", ": 8}"));
}

static void the_original_is_replaced_only_when_asked_twice(void **state)
{
    const char *script = megatron_script(""), *text = slurp(script);
    assert_int_equal(run("%s --tp 4 --export job -o %s", script, script).status, 1);
    assert_contains(run("%s -c 'set tp 4' -c 'export job %s'", script, script).out, "TP=${TP:-4}");
    assert_string_equal(slurp(script), text);
    run("%s -c 'set tp 4' -c 'export job %s' -c 'export job %s'", script, script, script);
    assert_string_equal(slurp(script), replaced(text, ":-2}", ":-4}"));
}

/* One choice of each group, which are parted by semicolons and their choices by bars. */
static const char *pick(uint64_t *seed, const char *groups)
{
    Buffer options = {0};
    Strings list = strings_split(groups, ";");
    for (int i = 0; i < list.count; i++) {
        Strings choices = strings_split(list.items[i], "|");
        buffer_printf(&options, " %s", choices.items[random_between(seed, 0, choices.count - 1)]);
        strings_free(&choices);
    }
    strings_free(&list);
    return keep(buffer_take(&options));
}

static void assert_same_prediction(const Json *a, const Json *b, const char *options)
{
    bool same =
        number_at(a, "prediction.samples_per_s") == number_at(b, "prediction.samples_per_s") &&
        json_count(at(a, "stages")) == json_count(at(b, "stages"));
    for (int s = 0; same && s < json_count(at(a, "stages")); s++)
        same = number_at(a, "stages.%d.layers", s) == number_at(b, "stages.%d.layers", s);
    if (!same || number_at(a, "ranks.0.memory.total") != number_at(b, "ranks.0.memory.total"))
        fail_test("%s\nwas %s\ncame back as %s", options, json_string(a, "arguments", ""),
                  json_string(b, "arguments", ""));
}

#define TRAINING                                                                                   \
    "--tp 1|--tp 2;--cp 1|--cp 2;--microbatch-size 1|--microbatch-size 2;"                         \
    "--recompute none|--recompute selective|--recompute full;--seq-len 1024|--seq-len 4096;"
#define MEGATRON                                                                                   \
    TRAINING "--zero 0|--zero 1|--zero 3;--precision bf16|--precision fp16|--matmul fp8|"          \
             "--grad-precision bf16;--grad-overlap on|--grad-overlap off;"
#define SERVING                                                                                    \
    "--tp 1|--tp 2;--stages 1|--split 20,14|--stages 3;--kv-precision fp8|--weights fp8|"          \
    "--memory-fraction 0.8;--prefill-chunk 4096|--max-requests 64;--replicas 1"

static void an_export_reads_back_as_its_plan(void **state)
{
    static const struct {
        const char *target, *format, *workload, *groups;
    } cases[] = {{"megatron", "megatron", "",
                  MEGATRON "--stages 1|--split 20,14|--split 10,9,9,6 --schedule interleaved;"
                           "--replicas 1|--replicas 2"},
                 {"torchtitan", "torchtitan", "",
                  TRAINING
                  "--zero 2|--zero 3;--compile on|--compile off;--replicas 2|--replicas 4;"
                  "--stages 1|--split 20,14 --schedule gpipe|--split 10,9,9,6 --schedule zbv"},
                 {"deepspeed", "deepspeed", "",
                  "--zero 0|--zero 2|--zero 3;--precision bf16|--precision fp16;--stages 1;"
                  "--replicas 2|--replicas 8;--microbatch-size 1|--microbatch-size 4"},
                 {"vllm", "command", "--output-len 100 --concurrency 8", SERVING},
                 {"sglang", "command", "--output-len 100 --concurrency 8", SERVING},
                 {"llama.cpp", "command", "--output-len 100 --weights q8_0",
                  "--stages 1|--split 20,14|--split 9,20,5;--kv-precision q8_0|--cpu-layers 3"}};
    uint64_t seed = 14;
    for (int i = 0; i < 6 * COUNT_OF(cases); i++) {
        int c = i % COUNT_OF(cases);
        const char *fixed = keep(text_format("example:llama3-8b --gpu H100 %s", cases[c].workload));
        const char *options = keep(text_format("--target %s --engine %s%s", cases[c].target,
                                               cases[c].target, pick(&seed, cases[c].groups)));
        const Json *json = predict_json("%s %s", fixed, options);
        const char *file =
            scratch("export", run("%s %s --export %s", fixed, options, cases[c].format).out);
        assert_same_prediction(json,
                               predict_json("%s --job %s --gpus %.0f", fixed, file,
                                            number_at(json, "prediction.gpus")),
                               options);
    }
}

static void an_edited_script_reads_back_as_its_plan(void **state)
{
    uint64_t seed = 15;
    for (int i = 0; i < 20; i++) {
        const char *options = pick(&seed, MEGATRON "--gpus 16|--gpus 32;--stages 2|--split 9,7,7,3|"
                                                   "--stages 4 --schedule interleaved --chunks 2");
        const char *script = megatron_script(i % 2 ? "" : "--decoder-last-pipeline-num-layers 3");
        const char *edited = scratch("new.sh", run("%s %s --export job", script, options).out);
        assert_same_prediction(predict_json("%s %s", script, options), predict_json("%s", edited),
                               options);
    }
}

/* Each of its choices, or else two values. */
static Label other_value(SettingId id, int index)
{
    if (setting_table[id].choices)
        return label_of("%s", setting_choice(id, index) ? setting_choice(id, index) : "");
    return index < 2 && setting_table[id].type == VALUE_COUNT ? label_of("%d", 2 << index)
                                                              : NO_LABEL;
}

static void a_setting_is_carried_or_named(void **state)
{
    static const char *const targets[] = {"megatron", "torchtitan", "deepspeed"};
    int compared = 0;
    for (int i = 0; i < COUNT_OF(targets) * SETTING_COUNT; i++) {
        const Setting *setting = &setting_table[i % SETTING_COUNT];
        const char *target = targets[i / SETTING_COUNT];
        const char *base = keep(text_format(
            "example:llama3-8b --gpu B200 --tp 2 --replicas 4 --zero 2 --stages 1 --engine %s",
            target));
        Label value;
        for (int v = 0; setting->of_job && *(value = other_value(i % SETTING_COUNT, v)).text; v++) {
            const char *options = keep(text_format("%s --%s %s", base, setting->name, value.text));
            Run usual = run("%s --export %s", base, target),
                other = run("%s --export %s", options, target);
            if (other.status == 2 || !text_equal(usual.out, other.out) ||
                strstr(other.err, setting->name))
                continue;
            assert_same_prediction(predict_json("%s", base), predict_json("%s", options), options);
            compared++;
        }
    }
    assert_true(compared > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_differs_changes),
        cmocka_unit_test(overlap_follows_a_new_schedule),
        cmocka_unit_test(the_search_frees_the_jobs_recomputed_blocks),
        cmocka_unit_test(every_listed_change_can_be_adopted),
        cmocka_unit_test(an_export_names_the_order_of_unlike_gpus),
        cmocka_unit_test(a_script_with_too_few_gpus_gets_those_of_its_new_replicas),
        cmocka_unit_test(automatic_recomputation_is_written_as_it_chose),
        cmocka_unit_test(line_ends_are_kept_however_the_job_comes),
        cmocka_unit_test(a_scripts_model_is_told_in_full_by_its_flags),
        cmocka_unit_test(a_misspelt_recomputation_is_refused),
        cmocka_unit_test(a_config_keeps_its_form),
        cmocka_unit_test(the_original_is_replaced_only_when_asked_twice),
        cmocka_unit_test(an_export_reads_back_as_its_plan),
        cmocka_unit_test(an_edited_script_reads_back_as_its_plan),
        cmocka_unit_test(a_setting_is_carried_or_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
