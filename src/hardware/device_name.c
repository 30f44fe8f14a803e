#include "hardware/device_name.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* Names round their sizes, and mean GB or GiB. */
static const double SIZE_TOLERANCE = 0.15;

/* In lower case, and with sizes as "80g". */
static Strings words_of(const char *name)
{
    Strings words = strings_split(name, " -_:(),");
    for (int i = 0; i < words.count; i++) {
        char *word = words.items[i];
        for (char *c = word; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        if (isdigit((unsigned char)*word) && text_ends(word, "gb"))
            word[strlen(word) - 1] = '\0';
    }
    return words;
}

static bool has_all(const Strings *words, const Strings *wanted)
{
    for (int i = 0; i < wanted->count; i++)
        if (strings_find(words, wanted->items[i]) < 0)
            return false;
    return true;
}

static bool names_another_part(const char *word, const Gpu *gpu)
{
    static const char *const variants[] = {"laptop", "mobile", "max", "mig", "grid",
                                           "ti",     "super",  "d",   "nvl", "3e"};
    for (int i = 0; i < COUNT_OF(variants); i++)
        if (text_equal(word, variants[i]))
            return true;
    if (text_equal(word, "pcie"))
        return gpu->intra_bandwidth > gpu->host_bandwidth;
    const char *unit = word + strspn(word, "0123456789");
    if (unit > word && text_equal(unit, "g"))
        return fabs(strtod(word, NULL) * 0x1p30 / gpu->memory_bytes - 1) > SIZE_TOLERANCE;
    /* MIG's "1g.10gb", and a virtual GPU's "12Q" */
    return unit > word && (text_starts(unit, "g.") || (strlen(unit) == 1 && strchr("abcq", *unit)));
}

/* Replaces `best` if the GPU has a longer entry that fits. */
static bool improve(const char *gpu, const Strings *words, Strings *best)
{
    char *list = catalog_value("gpus", gpu, "devices");
    Strings entries = strings_split(list, ",");
    bool improved = false;
    for (int i = 0; i < entries.count; i++) {
        Strings entry = words_of(entries.items[i]);
        bool better = entry.count > best->count && has_all(words, &entry);
        strings_free(better ? best : &entry);
        if (better)
            *best = entry;
        improved |= better;
    }
    strings_free(&entries);
    free(list);
    return improved;
}

bool gpu_identify(const char *device, Gpu *gpu)
{
    if (gpu_find(device, gpu, NULL))
        return true;
    Strings names = {0}, words = words_of(device), best = {0};
    gpu_names(&names);
    const char *name = NULL;
    for (int i = 0; i < names.count; i++)
        if (improve(names.items[i], &words, &best))
            name = names.items[i];
    Gpu nearest;
    bool found = name && gpu_find(name, &nearest, NULL);
    for (int i = 0; found && i < words.count; i++)
        found = strings_find(&best, words.items[i]) >= 0 ||
                !names_another_part(words.items[i], &nearest);
    if (found)
        *gpu = nearest;
    strings_free(&names);
    strings_free(&words);
    strings_free(&best);
    return found;
}
