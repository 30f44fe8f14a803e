#include "support/support.h"

#include "base/file.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static Strings kept_texts;
static Json **kept_trees;
static int kept_tree_count;
static char folder[] = "/tmp/stagecut-test-XXXXXX";
static bool folder_made;

#define FORMATTED(format)                                                                          \
    Buffer formatted = {0};                                                                        \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    buffer_vprintf(&formatted, format, arguments);                                                 \
    va_end(arguments);                                                                             \
    const char *text = keep(buffer_take(&formatted))

void check_near(double value, double expected, double relative, const char *what, const char *file,
                int line)
{
    if (fabs(value - expected) <= relative * fabs(expected) + 1e-12)
        return;
    print_error("%s is %.12g, not %.12g\n", what, value, expected);
    _fail(file, line);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("no '%s' in: %s\n", part, text);
    _fail(file, line);
}

const char *keep(char *text)
{
    APPEND(kept_texts.items, kept_texts.count, text);
    return text;
}

static const char *source_folder(void)
{
    const char *source = getenv("STAGECUT_SOURCE");
    return source ? source : ".";
}

const char *fixture(const char *name)
{
    return keep(text_format("%s/tests/fixtures/%s", source_folder(), name));
}

const char *shared(const char *name)
{
    const char *given = getenv("STAGECUT_SHARED");
    const char *path = keep(given ? text_format("%s/%s", given, name)
                                  : text_format("%s/../shared/%s", source_folder(), name));
    if (access(path, R_OK) != 0)
        skip();
    return path;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch(const char *name, const char *text)
{
    if (!folder_made) {
        assert_non_null(mkdtemp(folder));
        atexit(remove_folder);
        folder_made = true;
    }
    const char *path = keep(text_format("%s/%s", folder, name));
    FILE *file = text ? fopen(path, "w") : NULL;
    if (file) {
        fputs(text, file);
        fclose(file);
    }
    return path;
}

const char *scratch_folder(const char *name)
{
    file_make_folders(scratch(keep(text_format("%s/", name)), NULL));
    return scratch(name, NULL);
}

const char *slurp(const char *path)
{
    Buffer text = {0};
    FILE *file = fopen(path, "r");
    if (!file)
        fail_test("cannot read %s", path);
    char block[4096];
    for (size_t length; (length = fread(block, 1, sizeof block, file)) > 0;)
        buffer_add(&text, block, length);
    fclose(file);
    return keep(buffer_take(&text));
}

const char *program(void)
{
    static const char *path;
    if (!path)
        path = keep(realpath("src/stagecut", NULL));
    return path;
}

Run run(const char *format, ...)
{
    FORMATTED(format);
    const char *out = scratch("stdout", NULL), *err = scratch("stderr", NULL);
    int status = system(keep(text_format("HOME=%s XDG_CONFIG_HOME= XDG_STATE_HOME= '%s' "
                                         "</dev/null >%s 2>%s %s",
                                         folder, program(), out, err, text)));
    return (Run){WIFEXITED(status) ? WEXITSTATUS(status) : -1, slurp(out), slurp(err)};
}

const Json *json_of(Run ran)
{
    if ((ran.status != 0 && ran.status != 3) || strstr(ran.err, "Sanitizer"))
        fail_test("status %d: %s", ran.status, ran.err);
    Error error;
    Json *json = json_parse("stdout", ran.out, ran.out, NULL, &error);
    if (!json)
        fail_test("%s", error.message);
    APPEND(kept_trees, kept_tree_count, json);
    return json;
}

const Json *run_json(const char *format, ...)
{
    FORMATTED(format);
    Run ran = run("--json %s", text);
    if (ran.status != 0 && ran.status != 3)
        print_error("%s: ", text);
    return json_of(ran);
}

void assert_refused(Run ran, int status, const char *part)
{
    assert_contains(ran.err, part);
    assert_int_equal(ran.status, status);
    assert_string_equal(ran.out, "");
    assert_ptr_equal(strchr(ran.err, '\n'), ran.err + strlen(ran.err) - 1);
}

static const Json *step(const Json *json, const char *name)
{
    if (json->type == JSON_ARRAY)
        return json_item(json, (int)strtol(name, NULL, 10));
    for (int i = 0; i < json_count(json); i++)
        if (text_equal(json->items[i].key, name))
            return &json->items[i];
    return NULL;
}

const Json *at(const Json *json, const char *format, ...)
{
    FORMATTED(format);
    Strings names = strings_split(text, ".");
    for (int i = 0; json && i < names.count; i++)
        json = step(json, names.items[i]);
    strings_free(&names);
    if (!json)
        fail_test("the JSON has no %s", text);
    return json;
}

double number_at(const Json *json, const char *format, ...)
{
    FORMATTED(format);
    json = at(json, "%s", text);
    if (json->type != JSON_NUMBER && json->type != JSON_NULL)
        fail_test("%s is not a number", text);
    return json->type == JSON_NUMBER ? json->number : NAN;
}

double sum_of(const Json *json, const char *list, const char *field)
{
    const Json *items = at(json, "%s", list);
    double sum = 0;
    for (int i = 0; i < json_count(items); i++)
        sum += number_at(json_item(items, i), "%s", field);
    return sum;
}

const char *warnings_of(const Json *json)
{
    Buffer text = {0};
    const Json *warnings = at(json, "warnings");
    for (int i = 0; i < json_count(warnings); i++)
        buffer_printf(&text, "%s\n", json_item(warnings, i)->string);
    return keep(buffer_take(&text));
}

int random_between(uint64_t *seed, int least, int most)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return least + (int)((*seed >> 33) % (uint64_t)(most - least + 1));
}

int more_cases(int usual)
{
    const char *more = getenv("STAGECUT_MORE_CASES");
    return usual * (more ? (int)strtol(more, NULL, 10) : 1);
}
