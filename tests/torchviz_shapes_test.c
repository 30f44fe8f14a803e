/* The shapes that are inferred for graphs which state few or none. */
#include "support/support.h"

#include "model/selection.h"
#include "read/read.h"

/* Writes one operation of a sketch: "ID OPERATOR ARGUMENT... | ATTRIBUTES". An argument is an id,
 * or the shape of a weight, with a T before it if it is transposed. "ID = SHAPE" draws an output.
 */
static void draw(Buffer *dot, const char *line)
{
    const char *attributes = strchr(line, '|');
    Strings words = strings_split(keep(text_slice(line, strcspn(line, "|"))), " ");
    const char *id = words.items[0];
    if (text_equal(words.items[1], "=")) {
        buffer_printf(dot, "out [label=\"%s\"] %s -> out\n", words.items[2], id);
        strings_free(&words);
        return;
    }
    buffer_printf(dot, "%s [label=\"%sBackward0%s%s\"]\n", id, words.items[1],
                  attributes ? " ---" : "", attributes ? attributes + 1 : "");
    for (int i = 2; i < words.count; i++) {
        const char *word = words.items[i], *shape = strchr(word, '(');
        if (!shape) {
            buffer_printf(dot, "%s -> %s\n", word, id);
            continue;
        }
        buffer_printf(dot, "%s_%d [label=\"%s.w%d %s\" fillcolor=lightblue]\n", id, i, id, i,
                      shape);
        if (shape > word)
            buffer_printf(dot, "%s_t%d [label=TBackward0] %s_%d -> %s_t%d -> %s\n", id, i, id, i,
                          id, i, id);
        else
            buffer_printf(dot, "%s_%d -> %s\n", id, i, id);
    }
    strings_free(&words);
}

typedef struct {
    const char *what, *input_shape, *sketch;
    const char *layer;
    double elements, flops; /* of that layer */
} Case;

static void check(const Case *expected)
{
    Strings lines = strings_split(expected->sketch, ";");
    Buffer dot = {0};
    for (int i = 0; i < lines.count; i++)
        draw(&dot, lines.items[i]);
    Settings settings = settings_default();
    Document document;
    Error error;
    int index;
    if (expected->input_shape)
        assert_true(setting_set(&settings, SET_INPUT_SHAPE, expected->input_shape, NULL));
    if (!read_document_text("sketch", keep(text_format("digraph {%s}", dot.data)), &settings,
                            &document, &error) ||
        !selection_one(document.model, expected->layer, &index, &error))
        fail_test("%s: %s", expected->what, error.message);
    const Layer *layer = &document.model->layers[index];
    if (layer->output_bytes != 4 * expected->elements || layer->forward.flops != expected->flops)
        fail_test("%s: %g elements and %g FLOPs from %s", expected->what, layer->output_bytes / 4,
                  layer->forward.flops, layer->shapes);
    document_free(&document);
    settings_free(&settings);
    buffer_free(&dot);
    strings_free(&lines);
}

#define CONV " Convolution "

static void strides_follow_from_the_graph(void **state)
{
    static const Case cases[] = {
        {"a classifier's width gives the side and no padding", NULL,
         "a" CONV "(6,1,5,5); p MaxPool2D a; b" CONV "p (16,6,5,5); q MaxPool2D b; v View q;"
         "f Mm v T(10,256)",
         "b", 16 * 8 * 8, 2 * 16 * 64 * 150},
        {"or, with the side, the strides", "1,3,64,64",
         "a" CONV "(8,3,3,3); b" CONV "a (16,8,3,3); v View b; f Mm v T(10,4096)", "b", 4096,
         2 * 4096 * 72},
        {"a widening shortcut begins a stage", "1,3,32,32",
         "s" CONV "(8,3,3,3); a" CONV "s (8,8,3,3); r Add a s; b" CONV "r (16,8,3,3);"
         "c" CONV "b (16,16,3,3); d" CONV "r (16,8,1,1); j Add c d",
         "c", 16 * 256, 2 * 4096 * 144},
        {"a branch that is upsampled was strided", "1,3,32,32",
         "s" CONV "(8,3,3,3); a" CONV "s (8,8,3,3); u UpsampleNearest2D a; j Cat s u", "j",
         16 * 1024, 0},
        {"a pool beside convolutions keeps the size", "1,3,32,32",
         "s" CONV "(8,3,3,3); a" CONV "s (4,8,3,3); p MaxPool2D s; b" CONV "p (2,8,1,1); j Cat a b",
         "j", 6 * 1024, 0},
        {"flattened levels need not agree", "1,3,32,32",
         "s" CONV "(8,3,3,3); a" CONV "s (4,8,3,3); v View a; p MaxPool2D s; b" CONV
         "p (4,8,3,3); w View b; j Cat v w",
         "j", 4 * (1024 + 256), 0},
        {"separable classifiers stride where they widen", "1,3,56,56",
         "s" CONV "(8,3,3,3); a" CONV "s (8,1,3,3); b" CONV "a (16,8,1,1); c" CONV "b (16,1,3,3);"
         "d" CONV "c (32,16,1,1); e" CONV "d (32,1,3,3); g" CONV
         "e (64,32,1,1); m Mean g; f Mm m T(10,64)",
         "c", 16 * 196, 2 * 16 * 196 * 9},
        {"a bias shows a transposed kernel", NULL,
         "a" CONV "(100,8,4,4) (8); b" CONV "a (8,3,4,4) (3)", "b", 3 * 64, 2 * 8 * 16 * 48},
        {"the output gives the side", NULL,
         "a" CONV "(12,3,3,3); s PixelShuffle a; s = (2,3,100,100)", "a", 2 * 12 * 2500,
         2 * 60000 * 27},
        {"so does a table of positions", NULL,
         "a" CONV "(8,3,16,16); v View a; j Cat (1,1,8) v; p Add j (1,37,8)", "a", 8 * 36,
         2 * 288 * 768},
        {"no channels make no pixels", NULL,
         "a" CONV "(0,3,3,3); p AdaptiveAvgPool2D a; f Mm p T(2,9)", "p", 0, 0},
        {"a frozen kernel does the usual work", "1,3,8,8",
         "a" CONV "(4,3,3,3); b" CONV "a; n NativeBatchNorm b (9) (9)", "b", 9 * 64, 2 * 256 * 27}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        check(&cases[i]);
}

#define FUSED "e Embedding (50,128); f Mm e T(384,128); s Split f; q View s; k View s; v View s;"

static void sequences_keep_their_positions(void **state)
{
    static const Case cases[] = {
        {"scores", "3,10", FUSED "a Bmm q k; b Bmm a v", "a", 3 * 2 * 100, 2 * 3 * 100 * 128},
        {"their product with the values", "3,10", FUSED "a Bmm q k; b Bmm a v", "b", 3840,
         2 * 3 * 100 * 128},
        {"fused attention", "3,10", FUSED "a ScaledDotProductFlashAttention q k v", "a", 3840,
         4 * 3 * 100 * 128},
        {"a norm's mean is over the features", "3,10", "e Embedding (50,8); m Mean e; d Div e m",
         "m", 30, 0},
        {"a classifier's, over the positions", "3,10",
         "e Embedding (50,8); m Mean e; f Mm m T(2,8)", "f", 6, 2 * 3 * 16},
        {"one position is selected", "3,10", "e Embedding (50,8); s Select e", "s", 24, 0},
        {"tokens that are convolved are a sequence", NULL,
         "e Embedding (50,8); t Permute e; c" CONV "t (4,8,3); m Mean c; f Mm m T(2,4); f = (3,2)",
         "c", 3 * 4 * 128, 2 * 1536 * 24},
        {"a recurrent layer", "3,10", "e Embedding (50,8); r CudnnRnn e (16,8) (16,4) (16) (16)",
         "r", 120, 2 * 30 * 192}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        check(&cases[i]);
}

#define STATED "a" CONV "(8,3,3,3) | stride: (2, 1) padding: (0, 1) dilation: (2, 1);"

static void attributes_are_followed(void **state)
{
    static const Case cases[] = {
        {"a convolution", "2,3,21,10", STATED, "a", 2 * 8 * 9 * 10, 2 * 1440 * 27},
        {"a pool", "2,3,21,10",
         STATED "p MaxPool2D a | kernel_size: (2, 2) stride: () ceil_mode: True", "p",
         2 * 8 * 5 * 5, 0},
        {"no fewer groups than one", "1,3,8,8",
         "a" CONV "(4,3,3,3); b" CONV "a (6,4,3) | groups: -3", "b", 6 * 64, 2 * 384 * 12},
        {"padding", "2,3,21,10", STATED "p ConstantPadNd a | pad: (1, 2)", "p", 2 * 8 * 9 * 13, 0},
        {"a slice", "2,3,21,10",
         STATED "t Transpose a | dim0: 1 dim1: 3; s Slice t | dim: 1 start: 18446744073709551611 "
                "end: 9223372036854775807 step: 2",
         "s", 2 * 3 * 9 * 8, 0},
        {"a reduction", "2,3,21,10",
         STATED "t Permute a | dims: (3, 2, 1, 0); s Sum t | dim: (0, 18446744073709551615)", "s",
         72, 0}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        check(&cases[i]);
}

static void check_sane(const char *dot, const Settings *settings)
{
    Document document;
    Error error;
    if (!read_document_text("random", dot, settings, &document, &error))
        fail_test("%s\n%s", error.message, dot);
    for (int i = 0; i < document.model->layer_count; i++) {
        const Layer *layer = &document.model->layers[i];
        if (!(layer->output_bytes >= 0 && layer->saved_bytes >= 0) || layer->forward.flops < 0 ||
            isinf(layer->backward.flops))
            fail_test("%s\n%s", layer->id, dot);
    }
    document_free(&document);
}

#define ANY(items) ((items)[random_between(&seed, 0, COUNT_OF(items) - 1)])

/* Whatever the operators are applied to, a size is a number and never negative. */
static void any_graph_has_sane_figures(void **state)
{
    static const char *const operators[] = {"Convolution",
                                            "SlowConvTranspose2D",
                                            "Addmm",
                                            "Mm",
                                            "Bmm",
                                            "Linear",
                                            "CudnnRnn",
                                            "FlashAttention",
                                            "Embedding",
                                            "NativeBatchNorm",
                                            "NativeLayerNorm",
                                            "MaxPool2D",
                                            "AvgPool2D",
                                            "AdaptiveAvgPool2D",
                                            "UpsampleNearest2D",
                                            "PixelShuffle",
                                            "ConstantPadNd",
                                            "ROIAlign",
                                            "Add",
                                            "Mul",
                                            "Relu",
                                            "Mean",
                                            "Sum",
                                            "NllLoss",
                                            "View",
                                            "Permute",
                                            "Squeeze",
                                            "Unsqueeze",
                                            "SplitWithSizes",
                                            "Unbind",
                                            "Select",
                                            "Slice",
                                            "Index",
                                            "IndexPut",
                                            "Cat",
                                            "Stack",
                                            "Odd"};
    static const char *const shapes[] = {"()",        "(0)",        "(6)",       "(6,2)",
                                         "(2,0)",     "(1,6,2)",    "(6,2,3,3)", "(6,1,2,2)",
                                         "(0,0,0,0)", "(2,2,2,2,2)"};
    static const char *const keys[] = {
        "dim",        "dims",        "stride",         "kernel_size",
        "padding",    "pad",         "self_sym_sizes", "mat2_sym_sizes",
        "split_size", "output_size", "groups",         "step"};
    uint64_t seed = 1;
    Settings settings = settings_default();
    for (int round = 0; round < 3000; round++) {
        Buffer dot = {0}, line = {0};
        buffer_puts(&dot, "digraph {");
        for (int op = 0; op < 8; op++) {
            buffer_clear(&line);
            buffer_printf(&line, "n%d %s", op, ANY(operators));
            for (int count = random_between(&seed, 0, 3); count > 0; count--)
                if (op && random_between(&seed, 0, 2))
                    buffer_printf(&line, " n%d", random_between(&seed, MAX(0, op - 2), op - 1));
                else
                    buffer_printf(&line, " %s", ANY(shapes));
            if (round % 2) {
                buffer_printf(&line, " | %s: ", ANY(keys));
                buffer_puts(&line, random_between(&seed, 0, 5) ? ANY(shapes) : "-3");
            }
            draw(&dot, line.data);
        }
        buffer_putc(&dot, '}');
        check_sane(dot.data, &settings);
        buffer_free(&dot);
        buffer_free(&line);
    }
    settings_free(&settings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(strides_follow_from_the_graph),
        cmocka_unit_test(sequences_keep_their_positions),
        cmocka_unit_test(attributes_are_followed),
        cmocka_unit_test(any_graph_has_sane_figures),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
