/* The explorer's arithmetic, which needs no terminal. */
#include "support/support.h"

#include "base/units.h"
#include "base/wrap.h"
#include "read/read.h"
#include "tui/fold.h"
#include "tui/gutter.h"
#include "tui/layout.h"
#include "tui/scroll.h"

static void check_layout(int columns, int rows, int ranks)
{
    Layout layout = layout_screen(columns, rows, ranks);
    Rect parts[] = {layout.header, layout.body, layout.tabs,  layout.strip,
                    layout.stages, layout.side, layout.footer};
    assert_true(layout.body.height >= 3 && (!ranks || layout.stages.height >= MIN(ranks + 1, 3)));
    for (Rect *a = parts; a < parts + COUNT_OF(parts); a++) {
        assert_true(a->height >= 0 && a->x + a->width <= columns && a->y + a->height <= rows);
        for (Rect *b = parts; a->height && b < a; b++)
            assert_false(rect_holds(*a, MAX(a->x, b->x), MAX(a->y, b->y)) &&
                         rect_holds(*b, MAX(a->x, b->x), MAX(a->y, b->y)));
    }
    ListColumns list = layout_columns(layout.body.width, ranks, 3 * ranks, rows % 2);
    int used = list.lanes + 2 + list.name;
    for (int c = 0; c < HEAT_COLUMNS; c++)
        used += 1 + FIGURE_WIDTH + list.bars[c];
    assert_int_equal(used, layout.body.width);
    assert_true(list.name >= 8);
}

static void parts_share_every_screen(void **state)
{
    for (int columns = LEAST_COLUMNS; columns <= 300; columns += 5)
        for (int rows = LEAST_ROWS; rows <= 70; rows++)
            for (int ranks = 0; ranks <= 64; ranks += 1 + ranks / 2)
                check_layout(columns, rows, ranks);
}

static void the_cursor_stays_in_sight(void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        Scroll scroll = {random_between(&seed, 1, 40), random_between(&seed, 1, 20),
                         random_between(&seed, -5, 50), random_between(&seed, -5, 50)};
        scroll_follow(&scroll, 2);
        scroll_window(&scroll, random_between(&seed, -9, 9), 2);
        assert_in_range(scroll.cursor, scroll.top,
                        MIN(scroll.count, scroll.top + scroll.height) - 1);
        int top = scroll.top;
        scroll_follow(&scroll, 2);
        assert_int_equal(scroll.top, top); /* or the wheel would be undone */
    }
}

static Document open_document(const char *path)
{
    Settings settings = settings_default();
    Document document;
    assert_true(read_document(path, &settings, NULL, &document, NULL));
    document.plan = plan_new(document.model->layer_count);
    return document;
}

static void the_gutter_follows_branches(void **state)
{
    Document document = open_document(scratch(
        "fork.csv", "name,forward_ms,backward_ms,output_bytes,parameter_bytes,inputs\n"
                    "a,1,1,1,1,\nb,1,1,1,1,a\nc,1,1,1,1,a\nd,1,1,1,1,b c\ne,1,1,1,1,a d\n"));
    int lanes;
    GutterRow *rows = gutter_build(document.model, &document.plan, &lanes);
    Buffer text = {0};
    for (int i = 0; i < 5; i++)
        gutter_text(rows[i], rows[i].follows ? " *" : " o", lanes, &text);
    assert_string_equal(text.data, " *╮  *┼╮ o┤│ *┼╯ *╯ ");
    buffer_free(&text);
    free(rows);
    document_free(&document);
}

static const char *folded(const char *path, int level)
{
    Document document = open_document(path);
    Folds groups = fold_build(document.model, &document.plan, level);
    Buffer text = {0};
    for (const Fold *group = groups.items; group < groups.items + groups.count; group++)
        buffer_printf(&text, "%s:%d ", keep(fold_name(document.model, &document.plan, group)),
                      group->end - group->first);
    free(groups.items);
    document_free(&document);
    return keep(buffer_take(&text));
}

static const char *table_of(const char *names)
{
    Strings each = strings_split(names, " ");
    char *rows = strings_join(&each, ",1,1,1,1\n");
    strings_free(&each);
    return scratch(
        "names.csv",
        keep(text_format("name,forward_ms,backward_ms,output_bytes,parameter_bytes\n%s,1,1,1,1\n",
                         keep(rows))));
}

static void folds_by_path_and_by_repeat(void **state)
{
    const char *paths = table_of("m.embed m.h.0.attn m.h.0.mlp m.h.1.attn m.h.1.mlp head");
    assert_string_equal(folded(paths, FOLD_BLOCKS), "m:1 m.h.0:2 m.h.1:2 head:1 ");
    assert_string_equal(folded(paths, FOLD_REPEATS), "m:1 2× m.h.0:4 head:1 ");
    assert_string_equal(folded(paths, 1), "m:5 head:1 ");
    const char *plain = table_of("stem conv1 relu1 conv2 relu2 conv3 relu3");
    assert_string_equal(folded(plain, FOLD_BLOCKS),
                        "stem…stem:1 conv1…relu1:2 conv2…relu2:2 conv3…relu3:2 ");
    assert_string_equal(folded(plain, FOLD_REPEATS), "stem…stem:1 3× conv1…relu3:6 ");
}

static void text_wraps_under_its_column(void **state)
{
    Strings lines = text_wrap("  key  one two three four\n\nend", 16, false);
    assert_string_equal(keep(strings_join(&lines, "|")),
                        "  key  one two|       three|       four||end");
    strings_free(&lines);
}

static void figures_have_three_digits(void **state)
{
    assert_string_equal(format_size(999.6e6).text, "1.00 GB");
    assert_string_equal(format_size(NAN).text, "?");
    assert_string_equal(format_duration(0.0123).text, "12.3 us");
    assert_string_equal(format_duration(62636.8).text, "62.6 s");
    assert_string_equal(format_grouped(8030261248).text, "8,030,261,248");
    assert_string_equal(format_gain(0.952).text, "-4.8%");
}

static void exact_figures_are_those_of_printf(void **state)
{
    uint64_t seed = 1;
    for (int i = 0; i < 20000; i++) {
        double number = random_between(&seed, 0, 999999999) / pow(10, random_between(&seed, 0, 14));
        assert_string_equal(format_exact(number).text, label_of("%.15g", number).text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_share_every_screen),
        cmocka_unit_test(the_cursor_stays_in_sight),
        cmocka_unit_test(the_gutter_follows_branches),
        cmocka_unit_test(folds_by_path_and_by_repeat),
        cmocka_unit_test(text_wraps_under_its_column),
        cmocka_unit_test(figures_have_three_digits),
        cmocka_unit_test(exact_figures_are_those_of_printf),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
