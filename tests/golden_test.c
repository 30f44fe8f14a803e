/* Outputs that must not change unnoticed: those of tests/golden/cases.txt. JSON may gain fields.
 * After a change that is meant, STAGECUT_UPDATE=1 writes them anew. */
#include "support/support.h"

#include "base/file.h"

#include <unistd.h>

static void compare(const Json *expected, const Json *found, const char *place)
{
    if (expected->type != found->type ||
        (expected->type == JSON_ARRAY && expected->count != found->count) ||
        (expected->type == JSON_STRING && !text_equal(expected->string, found->string)))
        fail_test("%s has changed", place);
    if (expected->type == JSON_NUMBER)
        check_near(found->number, expected->number, 1e-9, place, __FILE__, __LINE__);
    for (int i = 0; i < json_count(expected); i++) {
        const Json *item = json_item(expected, i);
        const char *step = item->key ? item->key : keep(text_format("%d", i));
        if (!text_equal(step, "warnings"))
            compare(item, at(found, "%s", step), keep(text_format("%s %s", place, step)));
    }
}

static void check_output(const char *name, const char *output)
{
    if (getenv("STAGECUT_UPDATE")) {
        Buffer content = {.data = (char *)output, .length = strlen(output)};
        assert_true(file_write(name, &content, NULL));
    }
    const char *golden = slurp(name);
    if (!text_ends(name, ".json")) {
        assert_string_equal(output, golden);
        return;
    }
    Json *expected = json_parse(name, golden, golden, NULL, NULL);
    Json *found = json_parse(name, output, output, NULL, NULL);
    if (!expected || !found)
        fail_test("%s is no JSON", name);
    compare(expected, found, name);
    json_free(expected);
    json_free(found);
}

static void outputs_are_as_they_were(void **state)
{
    program();
    assert_int_equal(chdir(fixture("../golden")), 0);
    Strings lines = strings_split(slurp("cases.txt"), "\n");
    assert_true(lines.count > 30);
    for (int i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        size_t length = strcspn(line, " ");
        if (*line != '#')
            check_output(keep(text_slice(line, length)), run("%s", line + length).out);
    }
    strings_free(&lines);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(outputs_are_as_they_were)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
