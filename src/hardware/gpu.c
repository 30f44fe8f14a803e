#include "hardware/gpu.h"

#include "base/alloc.h"
#include "base/data.h"
#include "base/ini_file.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static bool parse_positive(const char *text, double *number, Error *error)
{
    return parse_number(text, number, error) &&
           (*number >= 1e-6 || fail(error, "'%.40s' must be above 0", text));
}

static bool parse_share(const char *text, double *share, Error *error)
{
    return parse_positive(text, share, error) &&
           (*share <= 1 || fail(error, "'%.40s' must be at most 1", text));
}

static bool parse_capacity(const char *text, double *bytes, Error *error)
{
    return parse_size(text, bytes, error) &&
           (*bytes >= 1 || fail(error, "'%.40s' must be above 0", text));
}

static const struct {
    const char *key;
    size_t offset;
    bool (*parse)(const char *text, double *value, Error *error);
} figures[] = {
    {"memory", offsetof(Gpu, memory_bytes), parse_capacity},
    {"memory_bandwidth", offsetof(Gpu, memory_bandwidth), parse_rate},
    {"memory_efficiency", offsetof(Gpu, memory_efficiency), parse_share},
    {"half_tflops", offsetof(Gpu, half_tflops), parse_positive},
    {"fp32_tflops", offsetof(Gpu, fp32_tflops), parse_positive},
    {"compute_efficiency", offsetof(Gpu, compute_efficiency), parse_share},
    {"matmul_efficiency", offsetof(Gpu, matmul_efficiency), parse_share},
    {"attention_efficiency", offsetof(Gpu, attention_efficiency), parse_share},
    {"unaligned_efficiency", offsetof(Gpu, unaligned_efficiency), parse_share},
    {"multiprocessors", offsetof(Gpu, multiprocessors), parse_positive},
    {"launch_overhead", offsetof(Gpu, launch_ms), parse_duration},
    {"host_overhead", offsetof(Gpu, host_ms), parse_duration},
    {"intra_bandwidth", offsetof(Gpu, intra_bandwidth), parse_rate},
    {"intra_efficiency", offsetof(Gpu, intra_efficiency), parse_share},
    {"intra_latency", offsetof(Gpu, intra_latency_ms), parse_duration},
    {"inter_bandwidth", offsetof(Gpu, inter_bandwidth), parse_rate},
    {"inter_efficiency", offsetof(Gpu, inter_efficiency), parse_share},
    {"inter_latency", offsetof(Gpu, inter_latency_ms), parse_duration},
    {"network_cards", offsetof(Gpu, network_cards), parse_positive},
};

bool gpu_set(Gpu *gpu, const char *key, const char *value, const char *other_keys, Error *error)
{
    for (int i = 0; i < COUNT_OF(figures); i++)
        if (text_equal(figures[i].key, key))
            return figures[i].parse(value, (double *)((char *)gpu + figures[i].offset), error) ||
                   fail_at(error, "%s", key);
    Strings keys = strings_split(other_keys, ",");
    for (int i = 0; i < COUNT_OF(figures); i++)
        strings_add(&keys, "%s", figures[i].key);
    text_unknown(error, STATUS_BAD_INPUT, "key", key, &keys);
    strings_free(&keys);
    return false;
}

typedef struct {
    Gpu *gpus; /* the first holds the defaults */
    int count;
    Strings devices; /* the `devices` line of each GPU after the first */
} Catalog;

static bool take_over(Catalog *catalog, const char *name, Error *error)
{
    Gpu *gpu = &catalog->gpus[catalog->count - 1];
    for (const Gpu *from = catalog->gpus; from < gpu; from++)
        if (text_equal(from->name.text, name)) {
            Label own = gpu->name;
            *gpu = *from;
            gpu->name = own;
            gpu->calibrated = false;
            return true;
        }
    return fail(error, "no GPU before this one is called %s", name);
}

static bool on_entry(void *context, const char *section, const char *key, const char *value,
                     Error *error)
{
    Catalog *catalog = context;
    if (!key) {
        Gpu gpu = catalog->count ? catalog->gpus[0] : (Gpu){0};
        gpu.name = label_of("%s", section);
        APPEND(catalog->gpus, catalog->count, gpu);
    } else if (text_equal(key, "devices")) {
        strings_add(&catalog->devices, "%s", value);
    } else if (text_equal(key, "like")) {
        return take_over(catalog, value, error);
    } else if (text_equal(key, "calibrated")) {
        catalog->gpus[catalog->count - 1].calibrated = text_equal(value, "yes");
    } else {
        return gpu_set(&catalog->gpus[catalog->count - 1], key, value, "", error);
    }
    return true;
}

static Catalog catalog_read(void)
{
    Catalog catalog = {0};
    /* It is compiled in, and the tests check that all of it parses. */
    ini_file_parse("gpus.ini", data_find("", "gpus"), on_entry, &catalog, NULL);
    return catalog;
}

static void catalog_free(Catalog *catalog)
{
    free(catalog->gpus);
    strings_free(&catalog->devices);
}

void gpu_names(Strings *names)
{
    Catalog catalog = catalog_read();
    for (int i = 1; i < catalog.count; i++)
        strings_add(names, "%s", catalog.gpus[i].name.text);
    catalog_free(&catalog);
}

bool gpu_find(const char *name, Gpu *gpu, Error *error)
{
    Catalog catalog = catalog_read();
    bool found = false;
    for (int i = 1; i < catalog.count && !found; i++) {
        *gpu = catalog.gpus[i];
        found = strcasecmp(gpu->name.text, name) == 0;
    }
    catalog_free(&catalog);
    if (!found && error) {
        Strings names = {0};
        gpu_names(&names);
        text_unknown(error, STATUS_BAD_USAGE, "GPU", name, &names);
        strings_free(&names);
    }
    return found;
}

/* "T4" is in "Tesla T4", but not in "T400". */
static bool has_word(const char *text, const char *word)
{
    const char *at = strcasestr(text, word);
    return at && (at == text || strchr(" -_", at[-1])) && strchr(" -_", at[strlen(word)]);
}

bool gpu_identify(const char *device, Gpu *gpu)
{
    if (gpu_find(device, gpu, NULL))
        return true;
    Catalog catalog = catalog_read();
    size_t longest = 0;
    for (int i = 0; i < catalog.devices.count; i++) {
        Strings words = strings_split(catalog.devices.items[i], ",");
        for (int w = 0; w < words.count; w++)
            if (strlen(words.items[w]) > longest && has_word(device, words.items[w])) {
                longest = strlen(words.items[w]);
                *gpu = catalog.gpus[i + 1];
            }
        strings_free(&words);
    }
    catalog_free(&catalog);
    return longest > 0;
}

double gpu_tflops(const Gpu *gpu, Rate rate)
{
    return rate == RATE_HALF ? gpu->half_tflops : gpu->fp32_tflops;
}

Roofline gpu_roofline(const Gpu *gpu, Rate rate, double flops, double moved_bytes)
{
    if (flops <= 0 && moved_bytes <= 0)
        return (Roofline){0};
    double compute_s = flops / (1e12 * gpu_tflops(gpu, rate));
    double memory_s = moved_bytes / (gpu->memory_bandwidth * gpu->memory_efficiency);
    return (Roofline){gpu->launch_ms + 1000 * fmax(compute_s, memory_s), compute_s > memory_s};
}

Roofline gpu_kernel(const Gpu *gpu, Rate rate, double flops, double moved_bytes)
{
    return gpu_roofline(gpu, rate, flops > 0 ? flops / gpu->compute_efficiency : 0,
                        moved_bytes > 0 ? moved_bytes : 0);
}
