/* libFuzzer's entry for every reader. The target is the program's name: tests/fuzz/trace gives each
 * input to the trace reader. `make fuzz` builds and runs them all. */
#include "fuzz/targets.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

static const FuzzTarget *target;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    target = fuzz_target(file_base_name(**argv));
    if (target)
        return 0;
    fprintf(stderr, "%s: no such target\n", **argv);
    exit(EXIT_FAILURE);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    fuzz_run(target, bytes, length);
    return 0;
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t length, size_t room);

/* The run of characters around `at` that are all in `set` or, if not `within`, all outside it. */
static const char *run_around(const char *text, const char *at, const char *set, bool within,
                              size_t *length)
{
    while (at > text && (strchr(set, at[-1]) != NULL) == within)
        at--;
    *length = within ? strspn(at, set) : strcspn(at, set);
    return at;
}

/* Changed bytes seldom get past a parser. So, most of the time, put an odd number in place of a
 * number, or one of the input's words or lines in place of another. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t length, size_t room, unsigned seed)
{
    static const char *const numbers[] = {"0",     "1",     "2",          "7",
                                          "-1",    "0.001", "1e-300",     "1e29",
                                          "1e308", "65536", "2147483647", "99999999999999"};
    static const char *const sets[] = {"0123456789.", " \t\n\",=[]", "\n"};
    int kind = rand_r(&seed) % (COUNT_OF(sets) + 1);
    if (kind == COUNT_OF(sets) || !length || memchr(bytes, 0, length))
        return LLVMFuzzerMutate(bytes, length, room);
    char *text = text_slice((const char *)bytes, length);
    const char *place = text + rand_r(&seed) % length, *other = text + rand_r(&seed) % length;
    size_t old_length, new_length;
    place += kind ? 0 : strcspn(place, sets[0]);
    place = run_around(text, place, sets[kind], kind == 0, &old_length);
    other = kind ? run_around(text, other, sets[kind], false, &new_length)
                 : numbers[rand_r(&seed) % COUNT_OF(numbers)];
    char *changed = text_format("%.*s%.*s%s", (int)(place - text), text,
                                kind ? (int)new_length : -1, other, place + old_length);
    length = MIN(strlen(changed), room);
    memcpy(bytes, changed, length);
    free(changed);
    free(text);
    return length;
}
