#include "hardware/gpu.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static bool parse_capacity(const char *text, double *bytes, Error *error)
{
    return parse_size(text, bytes, error) &&
           (*bytes >= 1 || fail(error, "'%.40s' must be above 0", text));
}

const Figure gpu_figures[] = {
    {"memory", offsetof(Gpu, memory_bytes), parse_capacity},
    {"used_memory", offsetof(Gpu, used_bytes), parse_size},
    {"memory_bandwidth", offsetof(Gpu, memory_bandwidth), parse_rate},
    {"memory_efficiency", offsetof(Gpu, memory_efficiency), parse_share},
    {"half_tflops", offsetof(Gpu, tflops[RATE_HALF]), parse_positive},
    {"fp32_tflops", offsetof(Gpu, tflops[RATE_FP32]), parse_positive},
    {"fp8_tflops", offsetof(Gpu, tflops[RATE_FP8]), parse_positive},
    {"fp4_tflops", offsetof(Gpu, tflops[RATE_FP4]), parse_positive},
    {"bf16", offsetof(Gpu, bf16), parse_number},
    {"compute_efficiency", offsetof(Gpu, compute_efficiency), parse_share},
    {"matmul_efficiency", offsetof(Gpu, matmul_efficiency), parse_share},
    {"fp8_efficiency", offsetof(Gpu, fp8_efficiency), parse_share},
    {"fp4_efficiency", offsetof(Gpu, fp4_efficiency), parse_share},
    {"expert_efficiency", offsetof(Gpu, expert_efficiency), parse_share},
    {"sustained", offsetof(Gpu, sustained), parse_share},
    {"tuned_attention", offsetof(Gpu, tuned_attention), parse_number},
    {"narrow_sustained", offsetof(Gpu, narrow_sustained), parse_positive},
    {"narrow_sums", offsetof(Gpu, narrow_sums), parse_positive},
    {"tile_overhead", offsetof(Gpu, tile_overhead), parse_number},
    {"softmax_flops", offsetof(Gpu, softmax_flops), parse_number},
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
    {"node_gpus", offsetof(Gpu, node_gpus), parse_positive},
    {"nvlink_domain", offsetof(Gpu, nvlink_domain), parse_number},
    {"host_bandwidth", offsetof(Gpu, host_bandwidth), parse_rate},
    {"stream_efficiency", offsetof(Gpu, stream_efficiency), parse_share},
    {"serving_sustained", offsetof(Gpu, serving_sustained), parse_share},
    {"replay_overhead", offsetof(Gpu, replay_ms), parse_duration},
    {"reduce_latency", offsetof(Gpu, reduce_latency_ms), parse_duration},
    {NULL},
};

bool gpu_set(Gpu *gpu, const char *key, const char *value, const char *other_keys, Error *error)
{
    return figure_set(gpu_figures, gpu, key, value, other_keys, error);
}

void gpu_names(Strings *names)
{
    catalog_names("gpus", names);
}

/* In lower case and without separators, which people put in as they please. */
static Label bare_name(const char *name)
{
    Label bare = NO_LABEL;
    for (size_t length = 0; *name && length + 1 < sizeof bare.text; name++)
        if (!strchr(" -_", *name))
            bare.text[length++] = (char)tolower((unsigned char)*name);
    return bare;
}

/* The catalog is too long to list, so it offers the names that are alike, if any are. */
static void fail_unknown(const char *name, const Strings *names, Error *error)
{
    Label given = bare_name(name);
    Strings alike = {0};
    for (int i = 0; i < names->count; i++) {
        Label known = bare_name(names->items[i]);
        if (strncmp(known.text, given.text, MAX(2, strlen(given.text)) - 1) == 0 ||
            strstr(known.text, given.text) || strstr(given.text, known.text))
            strings_add(&alike, "%s", names->items[i]);
    }
    text_unknown(error, STATUS_BAD_USAGE, "GPU", name, alike.count ? &alike : names);
    strings_free(&alike);
}

bool gpu_find(const char *name, Gpu *gpu, Error *error)
{
    Label given = bare_name(name);
    Strings names = {0};
    gpu_names(&names);
    int i = 0;
    while (i < names.count && !text_equal(bare_name(names.items[i]).text, given.text))
        i++;
    bool found = i < names.count;
    if (found) {
        *gpu = (Gpu){.name = label_of("%s", names.items[i])};
        catalog_read("gpus", names.items[i], true, gpu_figures, gpu);
    } else if (error) {
        fail_unknown(name, &names, error);
    }
    strings_free(&names);
    return found;
}

bool gpu_runs(const Gpu *gpu, DtypeId dtype)
{
    return gpu->tflops[dtypes[dtype].rate] > 0 &&
           (!dtypes[dtype].block_scaled || gpu->tflops[RATE_FP4] > 0);
}

double gpu_product_efficiency(const Gpu *gpu, Rate rate)
{
    return rate == RATE_FP4   ? gpu->fp4_efficiency
           : rate == RATE_FP8 ? gpu->fp8_efficiency
                              : gpu->matmul_efficiency;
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
