/* The manual names every flag, key, command, format and JSON field, and its tables have the figures
 * of the data files that they mirror. */
#include "support/support.h"

#include "base/data.h"
#include "command/options.h"
#include "hardware/cluster_file.h"
#include "hardware/engine.h"
#include "tui/keys.h"

#include <glob.h>

static const char *source(const char *path)
{
    return slurp(fixture(label_of("../../%s", path).text));
}

static const char *between(const char *text, const char *first, const char *last)
{
    assert_contains(text, first);
    const char *start = strstr(text, first) + strlen(first);
    assert_contains(start, last);
    return keep(text_slice(start, strstr(start, last) - start));
}

/* The words of one section of a page, with a space on both sides of each and no escapes. */
static const char *section(const char *page, const char *name)
{
    const char *text = source(label_of("man/%s", page).text);
    const char *start = strstr(text, label_of("\n.Sh %s\n", name).text);
    assert_non_null(start);
    const char *end = strstr(start + 1, "\n.Sh ");
    assert_non_null(end);
    Buffer words = {0};
    for (const char *at = start; at <= end; at++) {
        at += text_starts(at, "\\&") ? 2 : 0;
        buffer_putc(&words, *at == '\n' ? ' ' : *at);
        at += text_starts(at, "\n.");
    }
    return keep(buffer_take(&words));
}

static void require(const char *text, const char *macro, const char *word)
{
    if (!strstr(text, keep(text_format(" %s %s ", macro, word))) &&
        !strstr(text, keep(text_format(" , %s ", word))))
        fail_test("the manual lacks %s %s", macro, word);
}

static void every_flag_is_there(void **state)
{
    const char *options = section("stagecut.1", "OPTIONS");
    for (int id = 0; id < OPTION_ID_COUNT; id++)
        require(options, "Fl", label_of("-%s", option_table[id].name).text);
    for (const Exporter *exporter = export_table; exporter->name; exporter++) {
        require(options, "Cm", exporter->name);
        require(section("stagecut-exports.5", "DESCRIPTION"), "Cm", exporter->name);
    }
}

/* The item of a list whose heading has this flag. */
static const char *item_of(const char *options, const char *flag)
{
    const char *next;
    for (const char *item = strstr(options, " It "); item; item = next) {
        next = strstr(item + 1, " It ");
        const char *words = keep(text_slice(item, next ? next + 1 - item : (long)strlen(item)));
        if (text_starts(words, label_of(" It Fl -%s ", flag).text) ||
            strstr(words, label_of(" , Fl -%s ", flag).text))
            return words;
    }
    fail_test("the manual lacks --%s", flag);
}

/* As the manual says, a default that it does not state is 1, or off. */
static void require_default(const char *item, const Setting *setting)
{
    const char *value = setting->fixed_default, *stated = strstr(item, "The default is ");
    if (!value || (!stated && strstr(" 0 1 none off ", label_of(" %s ", value).text)))
        return;
    stated = stated ? stated + strlen("The default is ") : "";
    stated += text_starts(stated, "Cm ") ? strlen("Cm ") : 0;
    if (!text_starts(stated, value) || !strchr(" .,", stated[strlen(value)]))
        fail_test("the manual should give --%s the default %s", setting->name, value);
}

static void every_setting_has_its_choices_and_default(void **state)
{
    const char *options = section("stagecut.1", "OPTIONS");
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const Setting *setting = &setting_table[id];
        if (!setting->group)
            continue;
        const char *item = item_of(options, setting->name);
        require_default(item, setting);
        if (setting->type != VALUE_CHOICE)
            continue;
        if (id == SET_WEIGHTS)
            item = keep(text_format("%s%s", item, section("stagecut-weights.5", "TYPES")));
        Strings choices = {0}, words = strings_split(item, " ");
        setting_choices(id, &choices);
        for (int i = 0; i < choices.count; i++)
            if (strings_find(&words, choices.items[i]) < 0)
                fail_test("the manual lacks --%s %s", setting->name, choices.items[i]);
        strings_free(&choices);
        strings_free(&words);
    }
}

static void every_key_is_there_and_works(void **state)
{
    const char *keys = section("stagecut-explorer.7", "KEYS");
    Shell shell = {.more_commands = explorer_commands};
    for (const Binding *binding = binding_table; binding->label; binding++) {
        require(keys, "Ic", binding->label);
        assert_non_null(shell_find(&shell, binding->command, NULL));
        assert_string_equal(keys_binding(binding->view, binding->keys[0])->command,
                            binding->command);
    }
}

static void every_command_and_view_is_there(void **state)
{
    const Command *tables[] = {command_table, explorer_commands};
    for (int t = 0; t < COUNT_OF(tables); t++)
        for (const Command *command = tables[t]; command->name; command++)
            require(section("stagecut-explorer.7", "COMMANDS"), "Ic", command->name);
    for (ViewId view = 0; view < VIEW_TABS; view++)
        require(section("stagecut-explorer.7", "THE SCREEN"), "Cm", views[view]->name);
}

static void require_fields(const char *text, const Json *json)
{
    if (json->key)
        require(text, "Va", json->key);
    if (text_equal(json->key, "settings")) /* they are the flags */
        return;
    for (int i = 0; i < json_count(json); i++)
        require_fields(text, json_item(json, i));
}

static void every_json_field_is_there(void **state)
{
    require_fields(section("stagecut-json.5", "DESCRIPTION"), run_json("--schedule 1f1b --search"));
}

/* The table of a page that has this heading must hold just these rows, which are freed. */
static void require_table(const char *page, const char *heading, Buffer *rows)
{
    const char *table = strchr(between(source(page), heading, ".El\n"), '\n') + 1;
    if (!text_equal(table, rows->data))
        fail_test("the table in %s should be\n%s", page, rows->data);
    buffer_free(rows);
}

static void put_cell(Buffer *rows, double value)
{
    buffer_printf(rows, " Ta %s", value > 0 ? label_of("%g", value).text : "-");
}

static void put_links(Buffer *rows, const Gpu *gpu)
{
    put_cell(rows, gpu->intra_bandwidth / 1e9);
    put_cell(rows, gpu->inter_bandwidth / 1e9);
    put_cell(rows, gpu->network_cards);
}

static void the_gpus_are_the_catalogs(void **state)
{
    Strings names = {0};
    Buffer rows = {0};
    gpu_names(&names);
    for (int i = 0; i < names.count; i++) {
        Gpu gpu;
        assert_true(gpu_find(names.items[i], &gpu, NULL));
        buffer_printf(&rows, ".It %s", names.items[i]);
        put_cell(&rows, gpu.memory_bytes / (1 << 20));
        put_cell(&rows, gpu_tflops(&gpu, RATE_HALF));
        put_cell(&rows, gpu_tflops(&gpu, RATE_FP8));
        put_cell(&rows, gpu_tflops(&gpu, RATE_FP4));
        put_cell(&rows, gpu.memory_bandwidth / 1e9);
        put_links(&rows, &gpu);
        buffer_putc(&rows, '\n');
    }
    strings_free(&names);
    require_table("man/stagecut-hardware.5", "Sy name Ta Sy MiB", &rows);
}

static void the_calibrated_gpus_are_those_that_were_fitted(void **state)
{
    const char *page = source("man/stagecut-accuracy.7");
    Strings names = {0};
    Strings listed =
        strings_split(between(page, "Kernels and runs calibrate", "The others"), " ,.\n");
    gpu_names(&names);
    for (int i = 0; i < names.count; i++) {
        bool fitted = strstr(data_find("", "fitted"), label_of("[%s]", names.items[i]).text);
        if (fitted != (strings_find(&listed, names.items[i]) >= 0))
            fail_test("%s is %s", names.items[i], fitted ? "calibrated" : "not calibrated");
    }
    strings_free(&names);
    strings_free(&listed);
}

static void the_clusters_are_the_built_in_ones(void **state)
{
    Strings names = {0};
    Buffer rows = {0};
    data_names("clusters/", &names);
    for (int i = 0; i < names.count; i++) {
        Cluster cluster = {0};
        assert_true(cluster_parse(&cluster, "", data_find("clusters/", names.items[i]), NULL));
        const NodeKind *node = &cluster.kinds[0];
        buffer_printf(&rows, ".It %s", names.items[i]);
        put_cell(&rows, node->nodes);
        buffer_printf(&rows, " Ta %s Ta %d", node->gpu.name.text, node->gpus_per_node);
        put_links(&rows, &node->gpu);
        buffer_putc(&rows, '\n');
    }
    strings_free(&names);
    require_table("man/stagecut-hardware.5", "Sy name Ta Sy nodes", &rows);
}

static void the_engines_have_their_defaults(void **state)
{
    Buffer rows = {0};
    for (int id = ENGINE_VLLM; id < ENGINE_COUNT; id++) {
        ServingEngine engine = engine_of(id).serving;
        buffer_printf(&rows, ".It %s", setting_choice(SET_ENGINE, id));
        put_cell(&rows, engine.memory_fraction);
        put_cell(&rows, engine.chunk);
        put_cell(&rows, engine.large_chunk);
        put_cell(&rows, engine.requests);
        put_cell(&rows, engine.large_requests);
        buffer_putc(&rows, '\n');
    }
    require_table("man/stagecut-serving.7", "Sy engine Ta", &rows);
}

/* Each row of a table, without its macro, and with "|" between its cells. */
static Strings rows_of(const char *page, const char *heading)
{
    Strings rows = strings_split(strchr(between(source(page), heading, ".El\n"), '\n'), "\n");
    assert_true(rows.count > 0);
    for (int i = 0; i < rows.count; i++) {
        Buffer row = {0};
        for (const char *at = rows.items[i] + strlen(".It "); *at; at++) {
            bool parts = text_starts(at, " Ta ");
            buffer_putc(&row, parts ? '|' : *at);
            at += parts ? strlen(" Ta") : 0;
        }
        free(rows.items[i]);
        rows.items[i] = buffer_take(&row);
    }
    return rows;
}

static void the_servers_flags_are_those_that_are_exported(void **state)
{
    const char *model =
        scratch("experts.json",
                "{\"model_type\": \"mixtral\", \"num_hidden_layers\": 4, \"hidden_size\": 512, "
                "\"num_attention_heads\": 8, \"num_key_value_heads\": 8, \"num_local_experts\": 8, "
                "\"intermediate_size\": 512}");
    const char *flags =
        "--gpu H100 --stages 1 --tp 2 --replicas 2 --ep 4 --etp 1 --precision fp16 --weights fp8 "
        "--kv-precision fp8 --output-len 9 --max-requests 64 --export command --target";
    const char *lines[] = {run("%s %s vllm", model, flags).out,
                           run("%s %s sglang", model, flags).out};
    Strings rows = rows_of("man/stagecut-exports.5", "Sy setting Ta Sy vLLM");
    for (int i = 0; i < rows.count; i++) {
        Strings cells = strings_split(rows.items[i], "|");
        for (int server = 0; server < COUNT_OF(lines); server++)
            assert_contains(lines[server], cells.items[1 + server]);
        strings_free(&cells);
    }
    strings_free(&rows);
}

static void the_types_have_their_bits(void **state)
{
    Strings rows = rows_of("man/stagecut-weights.5", "Sy type Ta Sy bits");
    for (int i = 0; i < rows.count; i++) {
        Strings cells = strings_split(rows.items[i], "|");
        Strings names = strings_split(cells.items[0] + strlen("Cm "), ",");
        for (int n = 0; n < names.count; n++) {
            Settings settings = settings_default();
            assert_true(setting_set(&settings, SET_WEIGHTS, names.items[n], NULL));
            double bits = dtypes[weight_formats[settings.weights].dtype].bits;
            assert_string_equal(cells.items[1], label_of("%.3g", bits).text);
            settings_free(&settings);
        }
        strings_free(&names);
        strings_free(&cells);
    }
    strings_free(&rows);
}

static void every_page_is_listed_everywhere(void **state)
{
    Shell shell = {.more_commands = explorer_commands};
    Strings topics = strings_split(shell_find(&shell, "man", NULL)->usage, "[|] ");
    glob_t pages;
    assert_int_equal(glob(fixture("../../man/stagecut-*.[57]"), 0, NULL, &pages), 0);
    assert_int_equal(topics.count, pages.gl_pathc);
    for (size_t i = 0; i < pages.gl_pathc; i++) {
        const char *file = strrchr(pages.gl_pathv[i], '/') + 1, *topic = between(file, "-", ".");
        assert_contains(source("Makefile.am"), file);
        assert_contains(source("README"), file);
        assert_contains(source("src/tui/manual.c"), file);
        assert_contains(source("man/stagecut.1"), label_of(".It Xr stagecut-%s ", topic).text);
        assert_true(strings_find(&topics, topic) >= 0);
    }
    globfree(&pages);
    strings_free(&topics);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_flag_is_there),
        cmocka_unit_test(every_setting_has_its_choices_and_default),
        cmocka_unit_test(every_key_is_there_and_works),
        cmocka_unit_test(every_command_and_view_is_there),
        cmocka_unit_test(every_json_field_is_there),
        cmocka_unit_test(the_gpus_are_the_catalogs),
        cmocka_unit_test(the_calibrated_gpus_are_those_that_were_fitted),
        cmocka_unit_test(the_clusters_are_the_built_in_ones),
        cmocka_unit_test(the_engines_have_their_defaults),
        cmocka_unit_test(the_servers_flags_are_those_that_are_exported),
        cmocka_unit_test(the_types_have_their_bits),
        cmocka_unit_test(every_page_is_listed_everywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
