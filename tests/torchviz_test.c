/* torchviz graphs: their structure, what they state, and what is wrong with them. */
#include "support/support.h"

#include "read/read.h"

#define BLUE(id, label) id " [label=\"" label "\" fillcolor=lightblue]\n"
#define LINEAR                                                                                     \
    "fc [label=AddmmBackward0]\n" BLUE("b", "(4)") BLUE("w", "(4, 6)") "t [label=TBackward0]\n"

static Document open_text(const char *text)
{
    Settings settings = settings_default();
    Document document;
    Error error;
    if (!read_document_text("graph", text, &settings, &document, &error))
        fail_test("%s", error.message);
    settings_free(&settings);
    return document;
}

static void weights_fold_into_named_layers(void **state)
{
    Document document = open_text(slurp(fixture("tied.dot")));
    const Model *model = document.model;
    const char *names[] = {"embed", "View", "hidden", "Relu", "embed (Mm)", "UnsafeView"};
    assert_int_equal(model->layer_count, COUNT_OF(names));
    for (int i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(model->layers[i].name, names[i]);
    assert_int_equal(model->edge_count, 5);
    assert_int_equal(model->batch_size, 2);
    assert_close(model->parameters, 100 * 16 + 16 * 16 + 16);
    const Layer *hidden = &model->layers[2];
    assert_string_equal(hidden->path, "hidden");
    assert_null(model->layers[4].path);
    assert_string_equal(hidden->op, "AddmmBackward0");
    assert_string_equal(hidden->shapes, "[[16], [10, 16], [16, 16]]");
    assert_true(isnan(hidden->forward.ms));
    assert_close(hidden->forward.flops, 2 * 10 * 16 * 16);
    assert_close(hidden->backward.flops, 2 * hidden->forward.flops);
    /* The Relu's output serves its own gradient and the head's, and its input is not kept. */
    const double kept[] = {4 * 160, 0, 0, 4 * 160, 0, 0};
    for (int i = 0; i < COUNT_OF(kept); i++)
        assert_close(model->layers[i].saved_bytes, kept[i]);
    document_free(&document);
}

static void a_shared_weight_counts_once_on_each_stage(void **state)
{
    const Json *json = run_json("%s --split 6 --gpus 1", fixture("tied.dot"));
    assert_close(number_at(json, "model.parameter_bytes"), 4 * 1872);
    assert_close(number_at(json, "ranks.0.memory.weights"), 4 * 1872);
    assert_string_equal(at(json, "layers.2.timing")->string, "estimated");
    json = run_json("%s --split 3,3", fixture("tied.dot"));
    assert_close(number_at(json, "ranks.0.memory.weights"), 4 * 1872);
    assert_close(number_at(json, "ranks.1.memory.weights"), 4 * 1600);
}

static void attributes_and_saved_tensors_leave_nothing_to_assume(void **state)
{
    const Json *json = run_json("%s", fixture("saved.dot"));
    assert_int_equal(json_count(at(json, "layers")), 3);
    assert_close(number_at(json, "model.parameters"), 8 * 3 * 3 * 3);
    assert_close(number_at(json, "model.forward_flops"), 2 * (2 * 8 * 10 * 10) * 27);
    assert_close(number_at(json, "layers.2.output_bytes"), 4 * 2 * 8 * 10);
    assert_null(strstr(warnings_of(json), "assumed"));
    json = run_json("%s --input-shape 7,3,64,64", fixture("saved.dot"));
    assert_close(number_at(json, "model.forward_flops"), 2 * (2 * 8 * 10 * 10) * 27);
    assert_contains(warnings_of(json), "--input-shape 7,3,64,64 is ignored");
}

static void the_input_shape_overrides_the_drawn_batch(void **state)
{
    const Json *json = run_json("%s", fixture("tied.dot"));
    assert_contains(warnings_of(json), "assumed to be 2,5; give --input-shape");
    json = run_json("%s --input-shape 3,7", fixture("tied.dot"));
    assert_close(number_at(json, "layers.5.output_bytes"), 4 * 3 * 7 * 100);
    assert_null(strstr(warnings_of(json), "assumed"));
    json = run_json("%s --profile-batch 8", fixture("tied.dot"));
    assert_close(number_at(json, "layers.5.output_bytes"), 4 * 8 * 5 * 100);
}

static void a_blue_input_is_no_parameter(void **state)
{
    Document document =
        open_text("digraph {" LINEAR BLUE("x", "(3, 6)") "b -> fc x -> fc w -> t t -> fc}");
    assert_close(document.model->parameters, 28);
    assert_int_equal(document.model->input_count, 1);
    assert_int_equal(document.model->batch_size, 3);
    assert_close(document.model->layers[0].forward.flops, 2 * 3 * 6 * 4);
    assert_string_equal(document.model->layers[0].name, "Addmm 4x6");
    document_free(&document);
}

static void frozen_and_unknown_operators_are_reported(void **state)
{
    const Json *json =
        run_json("%s", scratch("frozen", "digraph {" LINEAR
                                         "odd [label=MyKernelBackward] mm [label=MmBackward0]\n"
                                         "b -> fc w -> t t -> fc fc -> odd odd -> mm}"));
    assert_contains(warnings_of(json), "MyKernelBackward");
    assert_contains(warnings_of(json), "frozen weights of 1 layer are left out");
    assert_close(number_at(json, "model.forward_flops"), 2 * 6 * 4 + 2 * 4 * 4);
}

static const char *with_line_ends(const char *text, const char *ending)
{
    Strings lines = strings_split(text, "\n");
    const char *joined = keep(strings_join(&lines, ending));
    strings_free(&lines);
    return joined;
}

static void untidy_files_read_the_same(void **state)
{
    const char *clean = slurp(fixture("saved.dot"));
    const char *untidy[] = {with_line_ends(clean, "\r\n"), with_line_ends(clean, " "),
                            keep(text_format("\xEF\xBB\xBF%s", clean)),
                            keep(text_format("Copy path\n1\n2\n```dot\n%s```\n{done}\n", clean))};
    double step_ms = number_at(run_json("%s", fixture("saved.dot")), "prediction.step_ms");
    for (int i = 0; i < COUNT_OF(untidy); i++) {
        const Json *json = run_json("- <%s", scratch("untidy", untidy[i]));
        assert_close(number_at(json, "prediction.step_ms"), step_ms);
        assert_int_equal(strstr(warnings_of(json), "skipped") != NULL, i == COUNT_OF(untidy) - 1);
    }
}

static void bad_files_name_place_and_cause(void **state)
{
    static const char *const cases[][2] = {
        {"digraph {\na [label=ReluBackward0]\n", "truncated"},
        {"digraph {\na [label=ReluBackward0]\nb -> a}", "bad:3: an edge names the unknown node b"},
        {"digraph {\na [label=ReluBackward0]\na -> a}", "bad:2: the graph has a cycle"},
        {"digraph {a [label=MmBackward]\n" BLUE("w", "w (3, x)") "w -> a}",
         "bad:2: the label of the parameter w"},
        {"digraph {a [label=MmBackward]\n" BLUE("w", "(3, -4)") "w -> a}", "negative"},
        {"digraph {a [label=MmBackward]\n" BLUE("w", "(999999999999, 999999999999)") "w -> a}",
         "impossibly large"},
        {"digraph {a [label=\"(1, 9)\" fillcolor=darkolivegreen1]}", "made under no_grad()"},
        {"digraph {a [label=MmBackward] {a b} -> {c d}}", "two groups"},
        {"digraph {a [label=MmBackward] {{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{{ "
         "}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}}",
         "nested more than 32"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(run("%s", scratch("bad", cases[i][0])), 1, cases[i][1]);
    const char *wide = keep(text_format("digraph {a [label=\"MmBackward%70000s\"]}", ""));
    assert_refused(run("%s", scratch("bad", wide)), 1, "longer than 65536 bytes");
}

/* From PyTorch; NAN where there is no such figure. */
static void the_corpus_has_the_right_sizes(void **state)
{
    static const struct {
        const char *file, *options;
        double parameters, flops;
    } cases[] = {{"pasted/vgg16-torchviz.gv", "--input-shape 4,3,224,224", 138357544, 123762114560},
                 {"pasted/vgg16-torchviz.gv", "--input-shape 3,224,224", 138357544, 123762114560},
                 {"pasted/vgg16-torchviz.gv", "", 138357544, 123762114560},
                 {"pasted/maskrcnn-torchviz.dot", "", 44125173, NAN},
                 {"pytorch/resnet18_b5.dot", "", 11689512, 18140733440},
                 {"pytorch/resnet18_b5.saved.dot", "", 11689512, 18140733440},
                 {"pytorch/gpt2tiny_b3.dot", "", 929536, 277512192},
                 {"pytorch/gpt2tiny_b3.saved.dot", "", 929536, 277512192},
                 {"torchviz/bert_old.dot", "", 6327057, NAN},
                 {"torchviz/big_with_saved_tensors.dot", "", 27684421, NAN},
                 {"torchviz/deepphonemizer_transformer.dot", "", 4580, NAN},
                 {"torchviz/dip_unet_crlf.dot", "", 148523, NAN},
                 {"torchviz/llm_internals_block.dot", "", 46473216, NAN},
                 {"torchviz/ssd_vgg_crlf.dot", "", 23745908, NAN},
                 {"torchviz/symmath_encdec.dot", "", 9502208, NAN}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Json *json = run_json("%s %s", shared(keep(text_format("corpus/%s", cases[i].file))),
                                    cases[i].options);
        assert_close(number_at(json, "model.parameters"), cases[i].parameters);
        assert_close(number_at(json, "model.parameter_bytes"), 4 * cases[i].parameters);
        assert_true(number_at(json, "prediction.step_ms") > 0);
        assert_null(strstr(warnings_of(json), "unknown operators"));
        assert_null(strstr(warnings_of(json), "disagree"));
        if (!isnan(cases[i].flops))
            assert_close(number_at(json, "model.forward_flops"), cases[i].flops);
    }
}

static void the_first_layer_needs_no_gradient_for_its_input(void **state)
{
    Document document = open_text(slurp(shared("corpus/pytorch/resnet18_b5.saved.dot")));
    double flops = 0;
    for (int i = 0; i < document.model->layer_count; i++)
        flops += document.model->layers[i].backward.flops;
    assert_close(flops, 35101327360);
    assert_string_equal(document.model->layers[0].shapes, "[[5, 3, 224, 224], [64, 3, 7, 7], []]");
    document_free(&document);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_fold_into_named_layers),
        cmocka_unit_test(a_shared_weight_counts_once_on_each_stage),
        cmocka_unit_test(attributes_and_saved_tensors_leave_nothing_to_assume),
        cmocka_unit_test(the_input_shape_overrides_the_drawn_batch),
        cmocka_unit_test(a_blue_input_is_no_parameter),
        cmocka_unit_test(frozen_and_unknown_operators_are_reported),
        cmocka_unit_test(untidy_files_read_the_same),
        cmocka_unit_test(bad_files_name_place_and_cause),
        cmocka_unit_test(the_corpus_has_the_right_sizes),
        cmocka_unit_test(the_first_layer_needs_no_gradient_for_its_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
