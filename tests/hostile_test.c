/* Names from users' files stay text in every export. */
#include "support/support.h"

#include "export/export.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* A shell that took any of it for code would make the file `ran`. */
#define NAME "a b'\"$(: >ran)`: >ran`;: >ran;\033[2J\\\n: >ran\n#"
#define NAME_IN_JSON "a b'\\\"$(: >ran)`: >ran`;: >ran;\\u001b[2J\\\\\\n: >ran\\n#"
#define MODEL "\"$HOSTILE\""

static const char CONFIG[] =
    "{\"model_type\": \"llama\", \"_name_or_path\": \"" NAME_IN_JSON "\", \"hidden_size\": 256, "
    "\"num_hidden_layers\": 8, \"num_attention_heads\": 4, \"intermediate_size\": 512, "
    "\"vocab_size\": 1024, \"max_position_embeddings\": 4096}";

static void assert_plain(const char *text, const char *format)
{
    for (const char *at = text; *at;) {
        uint32_t character = text_next(&at);
        if (text_is_control(character) && !strchr("\n\t", (int)character))
            fail_test("%s has the control character %#x", format, character);
    }
}

/* With no PATH, the shell finds none of the programs that the lines name. */
static void assert_inert(const char *lines, const char *format)
{
    const char *path = scratch("lines.sh", lines);
    pid_t child = fork();
    if (!child) {
        if (chdir(scratch("", NULL)) == 0 && freopen("/dev/null", "w", stderr))
            execle("/bin/sh", "sh", path, (char *)NULL, (char *[]){"PATH=/nonexistent", NULL});
        _exit(2);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    if (WEXITSTATUS(status) == 2 || access(scratch("ran", NULL), F_OK) == 0)
        fail_test("a shell misreads %s:\n%s", format, lines);
}

static void assert_json(const char *text)
{
    Error error;
    Json *json = json_parse("export", text, text, NULL, &error);
    if (!json)
        fail_test("%s", error.message);
    json_free(json);
}

static bool is_among(const char *format, const char *formats)
{
    return strstr(formats, keep(text_format(" %s ", format)));
}

/* Notes each format that could express the plan. */
static void export_all(const char *flags, Strings *written)
{
    for (const Exporter *exporter = export_table; exporter->name; exporter++) {
        const char *format = exporter->name;
        Run ran = run(MODEL " %s --export %s", flags, format);
        assert_in_range(ran.status, 0, 3);
        assert_plain(ran.out, format);
        assert_plain(ran.err, format);
        if (!*ran.out)
            continue;
        strings_add_once(written, "%s", format);
        if (is_among(format, " json plan trace deepspeed pipedream-conf "))
            assert_json(ran.out);
        if (is_among(format, " command job vllm sglang llama.cpp megatron "))
            assert_inert(ran.out, format);
    }
}

static void a_models_name_and_path_stay_text(void **state)
{
    static const char *const flags[] = {"--stages 2",
                                        "--stages 2 --target megatron",
                                        "--stages 1 --replicas 2 --zero 2",
                                        "--stages 2 --target vllm",
                                        "--stages 2 --target sglang",
                                        "--stages 2 --target llama.cpp",
                                        "--stages 2 --target device-map",
                                        "--stages 2 --schedule pipedream"};
    setenv("HOSTILE", scratch_folder(NAME), 1);
    scratch(NAME "/config.json", CONFIG);
    Strings written = {0};
    for (int i = 0; i < COUNT_OF(flags); i++)
        export_all(flags[i], &written);
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        if (strings_find(&written, exporter->name) < 0 && !text_equal(exporter->name, "job"))
            fail_test("no plan here reaches the export %s", exporter->name);
    strings_free(&written);
}

static void layers_names_and_paths_stay_text(void **state)
{
    setenv("HOSTILE", fixture("awkward_names.json"), 1);
    Strings written = {0};
    export_all("--split 2,9 --schedule 1f1b", &written);
    export_all("--split 2,9 --schedule serve", &written);
    assert_true(strings_find(&written, "torch") >= 0);
    strings_free(&written);
}

/* The file's own text comes back as it was, so it is what we add that must be inert. */
static void a_jobs_name_and_values_stay_text(void **state)
{
    static const char *const jobs[][2] = {
        {"python pretrain_gpt.py --pipeline-model-parallel-size 2 --bf16 --save \"$DIR\"\n",
         "--split 3,7 --recompute full"},
        {"vllm serve \"$DIR\" --pipeline-parallel-size 2\n", "--split 3,7 --weights fp8"},
        {"python -m sglang.launch_server --model-path \"$DIR\" --pp-size 2\n", "--split 3,7"},
        {"llama-server -m \"$DIR\" -ngl 99 -ts 1,1\n", "--split 3,7"}};
    setenv("HOSTILE", scratch_folder(NAME), 1);
    scratch(NAME "/config.json", CONFIG);
    for (int i = 0; i < COUNT_OF(jobs); i++) {
        scratch(NAME "/" NAME, jobs[i][0]);
        setenv("HOSTILE_JOB", scratch(NAME "/" NAME, NULL), 1);
        const char *flags = keep(text_format(
            "--time-limit 0 --job \"$HOSTILE_JOB\" --define \"DIR=$HOSTILE\" %s", jobs[i][1]));
        Strings written = {0};
        export_all(flags, &written);
        assert_true(strings_find(&written, "job") >= 0);
        strings_free(&written);
        assert_string_not_equal(run(MODEL " %s --export job", flags).out, jobs[i][0]);
        Run shown = run(MODEL " %s -c 'export job' -c set", flags);
        assert_plain(shown.out, "the diff");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_models_name_and_path_stay_text),
        cmocka_unit_test(layers_names_and_paths_stay_text),
        cmocka_unit_test(a_jobs_name_and_values_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
