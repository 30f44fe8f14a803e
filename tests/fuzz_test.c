/* Replays the fuzzers' seeds and findings. A crash, or a model that cannot be, aborts. */
#include "support/support.h"

#include "base/file.h"
#include "fuzz/targets.h"

#include <glob.h>
#include <sys/stat.h>

static bool replay(const FuzzTarget *target, const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return fuzz_run(target, (const uint8_t *)slurp(path), status.st_size);
}

static void findings_stay_fixed(void **state)
{
    glob_t found;
    assert_int_equal(glob(fixture("fuzz/*"), 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i], *name = file_base_name(path);
        const FuzzTarget *target = fuzz_target(keep(text_slice(name, strcspn(name, "."))));
        assert_non_null(target);
        if (!replay(target, path) && text_ends(name, ".seed"))
            fail_test("%s is refused", name);
    }
    globfree(&found);
}

static void other_fixtures_seed_their_targets(void **state)
{
    assert_true(replay(fuzz_target("pipedream"), fixture("diamond.txt")));
    assert_true(replay(fuzz_target("table"), fixture("profiler/training.txt")));
    assert_true(replay(fuzz_target("trace"), fixture("profiler/gpu.json")));
    assert_true(replay(fuzz_target("any"), fixture("profiler/gpu.json")));
    assert_true(replay(fuzz_target("hardware"), fixture("../../data/clusters/dgx-a100.ini")));
    assert_false(replay(fuzz_target("trace"), fixture("diamond.txt")));
}

static void fixtures_that_open_are_predicted_and_exported(void **state)
{
    glob_t found;
    assert_int_equal(glob(fixture("*.*"), 0, NULL, &found), 0);
    assert_int_equal(glob(fixture("*/*.*"), GLOB_APPEND, NULL, &found), 0);
    int opened = 0;
    for (size_t i = 0; i < found.gl_pathc; i++)
        opened += replay(fuzz_target("export"), found.gl_pathv[i]);
    assert_true(opened >= 10);
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(findings_stay_fixed),
        cmocka_unit_test(other_fixtures_seed_their_targets),
        cmocka_unit_test(fixtures_that_open_are_predicted_and_exported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
