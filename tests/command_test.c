/* The command line, prompt commands and saved plans. */
#include "command/shell.h"
#include "support/jobs.h"
#include "support/support.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void bad_usage_says_what_is_wrong(void **state)
{
    static const char *const cases[][2] = {
        {"--bandwith 4", "did you mean '--bandwidth'?"},
        {"--gpus", "needs a value"},
        {"--gpus 0", "from 1 to"},
        {"--gpu A100", "A100-40"},
        {"--bandwidth 10", "needs a unit"},
        {"--bandwidth 10gb/s", "ambiguous"},
        {"--memory 80", "needs a unit"},
        {"--schedule 1f2b", "did you mean '1f1b'?"},
        {"--split 5,5", "adds up to 10 layers, but the model has 25"},
        {"--split 5,,20", "split"},
        {"--split 5,20 --replicas 1,2,3", "replicas has 3 entries"},
        {"--split 5,20 --replicas 3,1 --gpus 3", "needs 4 GPUs"},
        {"--replicas 3,1 --schedule 1f1b", "one replica count"},
        {"--replicas 2 --straight", "straight"},
        {"--schedule gpipe --replicas 2 --global-batch 7", "8 would be"},
        {"--schedule 2bw --replicas 4 --microbatches 3 --global-batch 800", "which is 12"},
        {"--json --report", "choose one"},
        {"--export yaml", "megatron"},
        {"a b", "one file"},
        {"-c frobnicate", "unknown command"},
        {"-c 'merge 9'", "from 1 to 3"},
        {"-c 'move 1 x'", "whole number"},
        {"-c 'calibrate 12'", "neither a time"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", cases[i][0]), 2, cases[i][1]);
    assert_refused(run("no-such-file"), 1, "no-such-file: No such file");
    assert_refused(run("--json >/dev/full"), 1, "No space left");
}

static void prints_help_and_version(void **state)
{
    assert_contains(run("--help").out, "--microbatch-size B");
    assert_string_equal(run("--version").out, PACKAGE_STRING "\n");
    assert_contains(run("--print-capture").out, "def capture(");
    assert_contains(run("%s", "").out, "bottleneck  stage 0 compute");
}

static void help_starts_with_what_applies(void **state)
{
    const char *all = run("--help").out, *vgg = run("example:vgg19 --help").out;
    for (int id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].group)
            assert_contains(all, keep(text_format("\n  --%s", setting_table[id].name)));
    assert_true(strstr(all, "--tp N") < strstr(all, "--gpus-per-node N"));
    assert_null(strstr(vgg, "--tp N"));
    assert_contains(strstr(vgg, "No effect on this model"), " --tp");
    assert_contains(run("example:llama3-8b --output-len 9 --help").out, "--max-tpot MS");
    Run missing = run("no-such-file --help");
    assert_int_equal(missing.status, 0);
    assert_string_equal(missing.out, all);
}

static void gpus_follow_the_plan_unless_given(void **state)
{
    assert_close(number_at(run_json("%s", ""), "settings.gpus"), 4);
    assert_close(number_at(run_json("--split 5,20 --replicas 5,1"), "settings.gpus"), 6);
    assert_int_equal(json_count(at(run_json("--gpus 6 --replicas 2"), "stages")), 3);
    assert_int_equal(json_count(at(run_json("--gpus 100"), "stages")), 25);
    assert_close(number_at(run_json("--hardware pipedream-4x4"), "prediction.gpus"), 16);
}

static void both_batches_give_the_replicas(void **state)
{
    static const struct {
        const char *flags;
        int replicas, global_batch;
    } cases[] = {{"--global-batch 64 --microbatches 16", 4, 64},
                 {"--global-batch 64 -c 'set microbatches 16'", 4, 64},
                 {"--microbatches 16 -c 'set global-batch 64'", 4, 64},
                 {"--global-batch 64 --microbatch-size 2 -c 'set microbatches 16'", 2, 64},
                 {"--global-batch 64 --microbatches 16 -c 'set microbatches 32'", 2, 64},
                 {"--global-batch 64 --microbatches 16 -c 'replicas 2'", 2, 64},
                 {"--global-batch 64 --microbatches 16 -c 'set replicas 2'", 2, 64},
                 /* Where both cannot hold, the newer does. */
                 {"--global-batch 64 -c 'set microbatches 5'", 1, 5},
                 {"--global-batch 64 --gpus 4 -c 'set microbatches 16'", 1, 16},
                 {"--global-batch 64 --replicas 2 -c 'set microbatches 16'", 2, 32}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Json *json = run_json("example:llama3-8b --stages 2 %s", cases[i].flags);
        assert_close(number_at(json, "stages.0.replicas"), cases[i].replicas);
        assert_close(number_at(json, "settings.global_batch"), cases[i].global_batch);
    }
}

static void commands_edit_and_undo(void **state)
{
    const char *edits = "-c 'move 1 -2' -c 'merge 3' -c 'split FC1' -c 'replicas 0 3'";
    assert_contains(run("%s", edits).out, "split 5,8,9,3, replicas 3,1,1,1");
    assert_contains(run("%s -c undo -c undo", edits).out, "split 5,8,12, replicas 1,1,1");
    assert_contains(run("%s -c undo -c undo -c redo", edits).out,
                    "split 5,8,9,3, replicas 1,1,1,1");
    assert_contains(run("-c 'move 1 +99'").out, "split 12,1,6,6");
    assert_contains(run("-c 'set gpus 2'").out, "split 13,12");
    assert_contains(run("-c 'keep mine' -c 'even 2' -c 'restore mine'").out, "split 7,6,6,6");
    assert_contains(run("--optimize -c 'set gpus 2' -c 'set straight'").out, "split 8,17");
}

static void a_saved_plan_reopens_the_same(void **state)
{
    const char *cluster =
        scratch("two.ini", "[node]\ngpu = T4\ngpus = 2\n[node]\ngpu = L40S\ngpus = 4\n");
    const char *saved = scratch("plan.json", NULL);
    const char *cases[] = {
        keep(text_format("example:resnet18 --hardware %s --pin node19 --forbid node40 --optimize",
                         cluster)),
        keep(text_format("%s --bandwidth 10Gb/s --compression inf --split 2,3 --replicas 3,1",
                         fixture("diamond.txt"))),
        "example:llama3-8b --gpus 16 --tp 2 --schedule zbv --zero 1 --replicas 2 -c 'calibrate 3s "
        "50GB'"};
    const char *before[COUNT_OF(cases)];
    for (int i = COUNT_OF(cases) - 1; i >= 0; i--) {
        before[i] = run("%s -c 'write %s' --json", cases[i], saved).out;
        if (!i)
            unlink(cluster);
        const char *after = run("%s --json", saved).out, *end = strstr(before[i], "\"gain\"");
        assert_non_null(end);
        assert_memory_equal(before[i], after, end - before[i]);
        assert_string_equal(run("%s --export plan", saved).out, slurp(saved));
    }
}

static void flags_win_over_saved_settings(void **state)
{
    const char *saved = scratch("rivals.json", NULL);
    assert_int_equal(
        run("--gpus 4 --bandwidth 1GB/s --schedule interleaved --chunks 3 -o %s", saved).status, 0);
    const char *report = run("%s --intra-bandwidth 300GB/s --schedule 1f1b", saved).out;
    assert_contains(report, "4 GPUs, 300 GB/s");
    assert_contains(report, "schedule    1f1b");
}

static void kept_plans_follow_a_new_profile(void **state)
{
    const char *table = run("%s -c 'keep old' -c 'profile %s' -c compare",
                            fixture("profiler/graph.txt"), fixture("profiler/gpu.json"))
                            .out;
    const char *row = strstr(table, " old ");
    assert_non_null(row);
    assert_contains(keep(text_slice(row, strcspn(row, "\n"))), " 0% ");
}

static void plans_of_format_1_open(void **state)
{
    const Json *json = run_json("%s", fixture("plan-format-1.json"));
    assert_close(number_at(json, "prediction.period_ms"), 11.5);
    assert_close(number_at(json, "stages.0.replicas"), 2);
    assert_close(number_at(json, "ranks.1.memory.capacity"), 12e9);
    assert_string_equal(at(json, "settings.gpu")->string, "T4");
    json = run_json("%s", fixture("transformer-plan-format-1.json"));
    assert_close(number_at(json, "model.parameters"), 8030261248);
    assert_close(number_at(json, "settings.tp"), 2);
    assert_close(number_at(json, "stages.3.layers"), 7);
    assert_refused(run("%s", scratch("new.json", "{\"stagecut\": 99}")), 1,
                   "needs a newer stagecut");
}

static void untidy_and_incomplete_files_are_told(void **state)
{
    const char *cluster =
        scratch("quoted.ini", "[node]\ngpu = \"T4\"\ngpus = 2\nmemory = '3 GB'\n");
    assert_close(number_at(run_json("--hardware %s", cluster), "ranks.0.memory.capacity"), 3e9);
    const char *profile = scratch(
        "gap.json",
        "{\"stagecut\": 1, \"layers\": [{\"id\": \"a\"}, {\"id\": \"b\", \"forward_ms\": 1}]}");
    assert_contains(warnings_of(run_json("%s", profile)),
                    "forward times of 1 of 2 layers are unknown");
}

static void a_failed_write_leaves_the_old_file(void **state)
{
    const char *path = scratch("old.json", "precious");
    struct rlimit usual, small;
    getrlimit(RLIMIT_FSIZE, &usual);
    small = (struct rlimit){1000, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    Run ran = run("-c 'write %s'", path);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_refused(ran, 1, "cannot write");
    assert_string_equal(slurp(path), "precious");

    const char *input = scratch("input.txt", slurp(fixture("diamond.txt")));
    assert_refused(run("%s -c 'write %s'", input, input), 1, "would be lost");
    const char *other = scratch("other.json", slurp(fixture("plan-format-1.json")));
    assert_refused(run("-c 'open %s' -c undo -c write", other), 2, "no file name");
    struct stat after;
    chmod(path, 0640);
    assert_int_equal(symlink(path, scratch("link.json", NULL)), 0);
    assert_int_equal(run("-o %s", scratch("link.json", NULL)).status, 0);
    assert_contains(slurp(path), "\"stagecut\": 2");
    assert_true(stat(path, &after) == 0 && (after.st_mode & 0777) == 0640);
}

static void no_input_is_overwritten(void **state)
{
    const char *cluster = scratch("my.ini", "[node]\ngpu = T4\ngpus = 4\n");
    const char *graph = scratch("graph.txt", slurp(fixture("profiler/graph.txt")));
    const char *trace = scratch("trace.json", slurp(fixture("profiler/gpu.json")));
    const char *plan = scratch("saved.json", slurp(fixture("plan-format-1.json")));
    const char *alias = scratch("alias.ini", NULL);
    assert_int_equal(link(cluster, alias), 0);
    scratch_folder(".config/stagecut");
    const char *families = scratch(".config/stagecut/families.ini", "# none yet\n");
    Run runs[] = {run("--hardware %s -o %s", cluster, cluster),
                  run("example:llama3-8b -o %s", families),
                  run("--hardware %s --export csv -o %s", cluster, alias),
                  run("-c 'set hardware %s' -c 'unset hardware' -c 'write %s'", cluster, cluster),
                  run("%s --profile %s -o %s", graph, trace, trace),
                  run("%s -c 'profile %s' -c undo -o %s", graph, trace, trace),
                  run("%s -c 'open example:vgg19' -c 'export dot %s'", graph, graph),
                  run("- -o %s <%s", graph, graph),
                  run("%s -c 'open example:vgg19' --json -o %s", plan, plan)};
    for (int i = 0; i < COUNT_OF(runs); i++)
        assert_refused(runs[i], 1, "is an input and would be lost");
    assert_string_equal(slurp(cluster), "[node]\ngpu = T4\ngpus = 4\n");
    assert_string_equal(slurp(graph), slurp(fixture("profiler/graph.txt")));
    assert_int_equal(run("%s -c 'move 1 +1' -o %s", plan, plan).status, 0);
    assert_close(number_at(run_json("%s", plan), "stages.0.layers"), 3);
}

/* It either works, or fails with a message and changes nothing. */
static void try_command(const char *model, const Command *command, const char *argument)
{
    Settings settings = settings_default();
    setting_set(&settings, SET_TIME_LIMIT, "0", NULL);
    Shell shell = {0};
    Error error = {0};
    assert_true(shell_open(&shell, model, &settings, NULL, NULL));
    const char *line = keep(text_format("%s %s", command->name, argument));
    if (!shell_run(&shell, line, &error) && (!*error.message || shell_unsaved(&shell)))
        fail_test("'%s' failed without a word, or changed the plan", line);
    shell_free(&shell);
}

static void every_command_takes_any_argument(void **state)
{
    static const char *const arguments[] = {
        "",   "1",      "0",     "-1",  "+",          "-",      "1 1",     "0 +1", "1 2 3 4",
        "x",  "x y z",  "''",    "\"",  "=",          ",",      "1e999",   "nan",  "99999999999",
        "%n", "\xff\t", "1 nan", "* *", "2147483647", "1 -1e9", "gpus -1", "..",   "\\"};
    static const char *const few[] = {"", "1", "1 2 3 4"};
    const char *job = megatron_script(""), *served = scratch("served.json", NULL);
    assert_int_equal(run("example:llama3-8b --stages 2 --output-len 9 -o %s", served).status, 0);
    char *before = getcwd(NULL, 0);
    assert_int_equal(chdir(scratch("", NULL)), 0);
    for (const Command *command = command_table; command->name; command++) {
        for (int i = 0; i < COUNT_OF(arguments); i++) {
            try_command("example:vgg19", command, arguments[i]);
            try_command("example:llama3-8b", command, arguments[i]);
        }
        for (int i = 0; i < COUNT_OF(few); i++) {
            try_command(job, command, few[i]);
            try_command(served, command, few[i]);
        }
    }
    assert_int_equal(chdir(before), 0);
    free(before);
    assert_refused(run("-c replicas"), 2, "usage: replicas");
    assert_refused(run("-c move"), 2, "usage: move");
}

static void gains_are_over_the_targets_default(void **state)
{
    assert_contains(run("example:llama3-8b --target megatron --straight --optimize").out,
                    "% on the default");
    assert_contains(run("example:llama3-8b --split 20,14 -c 'set target megatron'").out,
                    "% on the default");
    assert_contains(
        run("example:llama3-8b --target megatron --layout 'Et*20|t*12L' --memory 200GB --optimize")
            .out,
        "% on the start");
}

static void calibration_meets_the_measurement(void **state)
{
    const char *flags = "example:llama3-8b --gpus 8 -c 'calibrate 2.5 s 44GB'";
    const Json *json = run_json("%s", flags);
    assert_close(number_at(json, "prediction.step_ms"), 2500);
    assert_close(number_at(json, "ranks.0.memory.total"), 44e9);
    double ratio = 2500 / number_at(run_json("example:llama3-8b --gpus 8"), "prediction.step_ms");
    assert_close(number_at(run_json("%s -c 'even 4'", flags), "prediction.step_ms"),
                 ratio * number_at(run_json("example:llama3-8b --stages 4"), "prediction.step_ms"));
}

static void explains_from_the_model(void **state)
{
    const char *report = run("--gpus 8 --replicas 8 --bandwidth 10Gb/s").out;
    assert_contains(report, "What limits this plan: stage 0 sync");
    /* 144.21 ms of compute and 767.27 ms of sync, which halves. */
    assert_contains(report, "links twice as fast      +73%");
    report = run("--split 2,23 --bandwidth 1GB/s").out;
    assert_contains(report, "Cut 1 carries 384 MB");
    assert_contains(report, "cut 1    no change                3.48x");
}

static void compares_and_sweeps(void **state)
{
    const char *table =
        run("--bandwidth 10Gb/s --time-limit 600 -c 'keep first' -c 'even 2' -c compare").out;
    assert_contains(table, "first               13.0");
    assert_contains(table, "optimum             25.1");
    assert_contains(table, "data parallel       4.99");
    assert_contains(table, "one GPU             6.93");
    table = run("--bandwidth 10Gb/s --time-limit 600 -c 'sweep gpus 4,16'").out;
    assert_contains(table, " 25.1 ");
    assert_contains(table, " 75.6 ");
    assert_contains(run("--schedule 1f1b -c 'sweep microbatches 2 64' -c 'adopt 2' --report").out,
                    "m=64");
}

static void names_reach_no_output_as_controls(void **state)
{
    const char *path =
        scratch("odd\033[1m.csv", "name,forward_ms,backward_ms,output_bytes,parameter_bytes\n"
                                  "a\033[2J\xC2\x9B\xE2\x80\xAE,1,2,3,4\nb\a,1,2,3,4\n");
    const char *flags[] = {"--report", "--json", "--export plan", "--pin 'x\033'",
                           "-c 'keep \033' -c compare"};
    for (int i = 0; i < COUNT_OF(flags); i++) {
        Run ran = run("'%s' %s", path, flags[i]);
        assert_true(*ran.out || *ran.err);
        assert_null(strpbrk(ran.out, "\033\a\x9B\xAE"));
        assert_null(strpbrk(ran.err, "\033\a\x9B\xAE"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_usage_says_what_is_wrong),
        cmocka_unit_test(prints_help_and_version),
        cmocka_unit_test(help_starts_with_what_applies),
        cmocka_unit_test(gpus_follow_the_plan_unless_given),
        cmocka_unit_test(both_batches_give_the_replicas),
        cmocka_unit_test(commands_edit_and_undo),
        cmocka_unit_test(a_saved_plan_reopens_the_same),
        cmocka_unit_test(flags_win_over_saved_settings),
        cmocka_unit_test(kept_plans_follow_a_new_profile),
        cmocka_unit_test(plans_of_format_1_open),
        cmocka_unit_test(untidy_and_incomplete_files_are_told),
        cmocka_unit_test(a_failed_write_leaves_the_old_file),
        cmocka_unit_test(no_input_is_overwritten),
        cmocka_unit_test(every_command_takes_any_argument),
        cmocka_unit_test(gains_are_over_the_targets_default),
        cmocka_unit_test(calibration_meets_the_measurement),
        cmocka_unit_test(explains_from_the_model),
        cmocka_unit_test(compares_and_sweeps),
        cmocka_unit_test(names_reach_no_output_as_controls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
