/* What the tests share. They run in the build folder, with STAGECUT_SOURCE set to the source tree.
 */
#ifndef STAGECUT_TEST_SUPPORT_H
#define STAGECUT_TEST_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* base/error.h has its own; use fail_test() */
#undef fail_msg

#include "base/alloc.h"
#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define fail_test(...)                                                                             \
    (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__), abort())
#define assert_near(value, expected, relative)                                                     \
    check_near(value, expected, relative, #value, __FILE__, __LINE__)
#define assert_close(value, expected) assert_near(value, expected, 1e-9)
#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)

void check_near(double value, double expected, double relative, const char *what, const char *file,
                int line);
void check_contains(const char *text, const char *part, const char *file, int line);

/* Everything returned below lasts until the test program ends. */

/* Keeps a string from the heap until then. */
const char *keep(char *text);
/* The path of tests/fixtures/NAME. */
const char *fixture(const char *name);
/* The path of a file below the reference folder (STAGECUT_SHARED, else ../shared). Skips the test
 * if it is not there. */
const char *shared(const char *name);
/* The path of NAME in a private folder. With `text`, the file is written. */
const char *scratch(const char *name, const char *text);
/* The same for a folder, which is made. */
const char *scratch_folder(const char *name);
const char *slurp(const char *path);

typedef struct {
    int status;
    const char *out, *err;
} Run;

/* The whole path of the program, found at the first call: call it before leaving the build folder.
 */
const char *program(void);
/* Runs the program with these arguments, which the shell splits. */
Run run(const char *format, ...) PRINTF_LIKE(1);
/* What a run printed; its status must be 0 or 3. */
const Json *json_of(Run ran);
/* Runs it with --json; the status must be 0 or 3. */
const Json *run_json(const char *format, ...) PRINTF_LIKE(1);
/* The run must exit with `status`, print nothing, and give one line of error that holds `part`. */
void assert_refused(Run run, int status, const char *part);

/* The value at a path such as "ranks.0.memory.total", which must exist. */
const Json *at(const Json *json, const char *format, ...) PRINTF_LIKE(2);
/* The number there; NAN for null. */
double number_at(const Json *json, const char *format, ...) PRINTF_LIKE(2);
/* The sum of one field over a list, such as ("layers", "forward_ms"). */
double sum_of(const Json *json, const char *list, const char *field);
/* All the warnings, a line each. */
const char *warnings_of(const Json *json);

/* That many, times $STAGECUT_MORE_CASES. */
int more_cases(int usual);
/* Seeded random numbers, the same on every machine: from `least` to `most`. */
int random_between(uint64_t *seed, int least, int most);

#endif
