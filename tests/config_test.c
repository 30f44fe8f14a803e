/* Reading config.json. Parameter counts are those of Hugging Face transformers 5.17. */
#include "support/support.h"

#include "base/rule.h"
#include "parts/part.h"
#include "read/read.h"

/* Every family that uses these keys gets the same small sizes. */
#define SIZES                                                                                      \
    "\"num_hidden_layers\": 4, \"hidden_size\": 64, \"num_attention_heads\": 4, "                  \
    "\"num_key_value_heads\": 2, \"intermediate_size\": 96, \"vocab_size\": 200"

static const char *config(const char *type, const char *more)
{
    return keep(
        text_format("{\"model_type\": \"%s\", " SIZES "%s%s}", type, *more ? ", " : "", more));
}

static Document open_text(const char *text)
{
    Document document;
    Settings settings = settings_default();
    Error error;
    if (!read_document_text("config.json", text, &settings, &document, &error))
        fail_test("%s", error.message);
    settings_free(&settings);
    return document;
}

static const Json *plan(const char *text)
{
    return run_json("%s", scratch("config.json", text));
}

static void every_family_has_its_parameter_count(void **state)
{
    Strings lines = strings_split(slurp(fixture("families.txt")), "\n");
    assert_true(lines.count > 50);
    for (int i = 0; i < lines.count; i++) {
        if (lines.items[i][0] == '#')
            continue;
        char *rest;
        double parameters = strtod(lines.items[i], &rest);
        const char *type = keep(text_slice(rest + 1, strcspn(rest + 1, " ")));
        Document document = open_text(config(type, text_skip_space(rest + 1 + strlen(type))));
        if (document.model->parameters != parameters || document.model->guessed)
            fail_test("%.0f parameters for %s", document.model->parameters, lines.items[i]);
        document_free(&document);
    }
    strings_free(&lines);
}

static double answer(const char *answers, const char *file, const char *quantity)
{
    const char *key = keep(text_format("%s,%s,", file, quantity)), *line = strstr(answers, key);
    return line ? strtod(line + strlen(key), NULL) : NAN;
}

static void the_corpus_has_its_answers(void **state)
{
    const char *answers = slurp(shared("corpus/answers.csv"));
    int files = 0;
    for (const char *line = answers; (line = strstr(line, ",blocks,")); line++) {
        const char *start = (const char *)memrchr(answers, '\n', line - answers) + 1;
        const char *file = keep(text_slice(start, line - start));
        if (!text_starts(file, "configs/"))
            continue;
        const Json *json = run_json("%s/%s --towers off", shared("corpus"), file);
        int blocks = (int)answer(answers, file, "blocks");
        double parameters =
            fmin(answer(answers, file, "parameters"), answer(answers, file, "text_parameters"));
        assert_true(number_at(json, "model.parameters") == parameters);
        assert_true(number_at(json, "model.parameter_bytes") == 2 * parameters);
        assert_int_equal(json_count(at(json, "layers")), blocks + 2);
        assert_true(number_at(json, "layers.1.parameter_bytes") ==
                    2 * answer(answers, file, "first_block_parameters"));
        assert_true(number_at(json, "layers.%d.parameter_bytes", blocks) ==
                    2 * answer(answers, file, "last_block_parameters"));
        assert_true(sum_of(json, "layers", "parameter_bytes") ==
                    2 * (parameters + answer(answers, file, "tied_parameters")));
        files++;
    }
    assert_true(files >= 20);
}

static void the_examples_are_llama_3(void **state)
{
    assert_true(number_at(run_json("example:llama3-8b"), "model.parameters") == 8030261248);
    assert_true(number_at(run_json("example:llama3-70b"), "model.parameters") == 70553706496);
}

static void check_paths(const char *text, const char *expected)
{
    Document document = open_text(text);
    const Layer *layers = document.model->layers;
    assert_string_equal(
        keep(text_format("%s %s %s", layers[0].path, layers[4].path, layers[5].path)), expected);
    assert_string_equal(layers[4].id, "block3");
    assert_int_equal(layers[5].role, ROLE_HEAD);
    document_free(&document);
}

static void layers_have_their_modules_paths(void **state)
{
    check_paths(config("llama", ""), "model.embed_tokens model.layers.3 model.norm");
    check_paths(config("gpt2", ""), "transformer.wte transformer.h.3 transformer.ln_f");
    check_paths(config("bert", ""), "embeddings encoder.layer.3 pooler");
    check_paths(config("bert", "\"architectures\": [\"BertForMaskedLM\"]"),
                "bert.embeddings bert.encoder.layer.3 cls");
}

/* A digit for each block: 1 for experts, plus 2 for a window. */
static void check_kinds(const char *text, const char *expected)
{
    Document document = open_text(text);
    for (int i = 0; i < 4; i++) {
        const PartList *parts = parts_of_layer(document.model, 1 + i);
        bool windowed = parts_dimension(parts, "windowed") && parts_dimension(parts, "window");
        assert_int_equal((parts_dimension(parts, "experts") > 0) + 2 * windowed, expected[i] - '0');
    }
    document_free(&document);
}

static void blocks_differ_as_the_family_says(void **state)
{
    check_kinds(config("mistral", ""), "2222");
    check_kinds(config("mistral", "\"sliding_window\": null"), "0000");
    check_kinds(config("gemma2", ""), "2020");
    check_kinds(config("gemma2", "\"layer_types\": [\"full_attention\", \"sliding_attention\"]"),
                "0202");
    check_kinds(config("qwen2", "\"sliding_window\": 8, \"max_window_layers\": 3"), "0000");
    check_kinds(config("qwen2", "\"use_sliding_window\": true, \"max_window_layers\": 3"), "0002");
    check_kinds(config("deepseek_v3", "\"n_routed_experts\": 4, \"num_experts_per_tok\": 2, "
                                      "\"moe_intermediate_size\": 8"),
                "0001");
}

static void a_nested_config_takes_its_defaults(void **state)
{
    const char *llava = scratch(
        "llava.json", "{\"model_type\": \"llava\", \"vision_config\": {\"hidden_size\": 8, "
                      "\"model_type\": \"clip\"}, \"text_config\": {\"vocab_size\": 32000}}");
    const Json *json = run_json("%s --towers off", llava);
    assert_true(number_at(json, "model.parameters") == 6738415616); /* Llama's defaults */
    assert_contains(warnings_of(json), "only the text model");
    assert_contains(warnings_of(json), "hidden_size 4096");
}

static void no_guess_is_silent(void **state)
{
    assert_string_equal(warnings_of(plan(config("llama", ""))), "");
    assert_contains(warnings_of(plan(config("novel", ""))), "UNKNOWN ARCHITECTURE 'novel'");
    assert_contains(warnings_of(plan(config("llama", "\"num_attention_heads\": 6"))),
                    "6 heads do not divide");
    assert_contains(warnings_of(plan("{" SIZES "}")), "UNKNOWN ARCHITECTURE");
    assert_contains(warnings_of(plan("{\"type_vocab_size\": 2, " SIZES "}")), "taken to be bert");
    assert_string_equal(
        warnings_of(plan("{\"architectures\": [\"GPTNeoXForCausalLM\"], " SIZES "}")), "");
    assert_contains(warnings_of(plan(config("llama", "\"architectures\": [\"LlamaForFun\"]"))),
                    "the head of LlamaForFun is unknown");
}

static void bad_configs_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"\"hidden_size\": \"wide\"", "hidden_size: expected a number"},
        {"\"hidden_size\": -64", "hidden_size: -64 is not a whole number"},
        {"\"hidden_size\": null", "hidden_size is null"},
        {"\"num_hidden_layers\": null", "num_hidden_layers is null or NaN"},
        {"\"num_hidden_layers\": NaN", "num_hidden_layers is null or NaN"},
        {"\"vocab_size\": 1.5", "vocab_size: 1.5 is not"},
        {"\"num_hidden_layers\": 1e9", "num_hidden_layers: 1e+09 is not"},
        {"\"num_attention_heads\": 0", "num_attention_heads: 0 is not"},
        {"\"num_key_value_heads\": 3", "cannot share 3 key-value heads"},
        {"\"num_experts_per_tok\": 9", "9 is not from 1 to the 8 experts"},
        {"\"layer_types\": [\"linear_attention\"]", "'linear_attention' is not supported"},
        {"\"unclosed\": [", "config.json:1"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", scratch("config.json", config("mixtral", cases[i][0]))), 1,
                       cases[i][1]);
    assert_refused(run("%s", scratch("config.json", "{\"model_type\": \"llama\"}")), 1,
                   "config.json: num_hidden_layers is missing");
    assert_refused(run("%s", scratch("config.json", "{\"model_type\": \"resnet\"}")), 1,
                   "unknown architecture 'resnet'");
    assert_refused(
        run("%s", scratch("config.json", config("novel", "\"is_encoder_decoder\": true"))), 1,
        "it has is_encoder_decoder, so its blocks cannot be guessed");
}

static void untidy_and_saved_configs_read_the_same(void **state)
{
    const char *clean = config("gemma2", "");
    double step_ms = number_at(plan(clean), "prediction.step_ms");
    const char *pasted = keep(text_format("\xEF\xBB\xBF$ cat config.json\r\n%s\r\n$ \r\n", clean));
    assert_close(number_at(plan(pasted), "prediction.step_ms"), step_ms);
    assert_close(number_at(plan(keep(text_format("Gemma2Config %s", clean))), "prediction.step_ms"),
                 step_ms);
    assert_close(number_at(plan(config("gemma2", "\"hidden_size\": \"64\"")), "prediction.step_ms"),
                 step_ms);
    Document document = open_text(pasted);
    assert_string_equal(document.model->config, clean);
    document_free(&document);
}

static double two_or_missing(void *context, const char *name)
{
    return text_equal(name, "two") ? 2 : NAN;
}

static void rules_follow_their_grammar(void **state)
{
    static const struct {
        const char *rule;
        double value;
    } cases[] = {{"1 + two * 3", 7},
                 {"(1 + two) * 3", 9},
                 {"7 / 2 % 2", 1},
                 {"none | 0 | 5", 5},
                 {"0 ?? 5", 0},
                 {"none ?? 4 % 2 = 0", 1},
                 {"none ? 1 : 0 ? 2 : 3", 3},
                 {"!none & 1 < two", 1},
                 {"none + 1 | 8", 8},
                 {"min(two, 3) + max(4, 0.5)", 6},
                 {"max(none, 1) ?? 9", 9}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_close(rule_value(cases[i].rule, two_or_missing, NULL), cases[i].value);
    assert_true(isnan(rule_value("(1", two_or_missing, NULL)));
    assert_true(isnan(rule_value("1 2", two_or_missing, NULL)));
}

static void malformed_rules_are_explained(void **state)
{
    static const char *const cases[][2] = {
        {"(1", "expected ')' at the end"},
        {"1 2", "expected an operator before '2'"},
        {"1 + * 2", "expected a number, a name or a key before '* 2'"},
        {"1 ? 2", "expected ':'"},
        {"1x", "expected a number"},
        {".list[1", "expected ']'"},
        {".word is 'a", "at the end"},
        {"count(two)", "expected a key"},
        {"0 & tow", "no rule is called 'tow'"},
        {"", "at the end"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        assert_false(rule_check(cases[i][0], two_or_missing, NULL, &error));
        assert_contains(error.message, cases[i][1]);
    }
    assert_true(
        rule_check(".a.b[two + 1].c is 'x y' ?? ..d has (two - 1)", two_or_missing, NULL, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_family_has_its_parameter_count),
        cmocka_unit_test(the_corpus_has_its_answers),
        cmocka_unit_test(the_examples_are_llama_3),
        cmocka_unit_test(layers_have_their_modules_paths),
        cmocka_unit_test(blocks_differ_as_the_family_says),
        cmocka_unit_test(a_nested_config_takes_its_defaults),
        cmocka_unit_test(no_guess_is_silent),
        cmocka_unit_test(bad_configs_are_refused),
        cmocka_unit_test(untidy_and_saved_configs_read_the_same),
        cmocka_unit_test(rules_follow_their_grammar),
        cmocka_unit_test(malformed_rules_are_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
