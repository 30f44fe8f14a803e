#include "read/smi_cluster.h"

#include "base/text.h"
#include "hardware/device_name.h"
#include "hardware/gpu.h"
#include "launch/smi.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Each way; Blackwell's, whose 18 carry 900 GB/s, are twice as fast. */
static const double NVLINK_BYTES_PER_S = 25e9, MOST_NVLINKS = 18;
/* Less than this, between two GPUs, is not worth telling them apart. */
static const double IDLE_BYTES = 300e6;

static bool identify(const SmiGpu *seen, const char *otherwise, Gpu *gpu, Error *error)
{
    if (*seen->name && gpu_identify(seen->name, gpu))
        return true;
    if (otherwise || !*seen->name)
        return gpu_find(otherwise ? otherwise : DEFAULT_GPU, gpu, error);
    return fail(error,
                "'%s%s' is not in the catalog; --gpu names the nearest that is, to stand in for it",
                seen->name, seen->name_cut ? "..." : "");
}

/* The worst link between any two. Without a topology, like GPUs are taken to have their usual one.
 */
static double link_rate(const Smi *smi, const Gpu *gpu, bool alike)
{
    if (smi->worst.kind == SMI_NVLINK)
        return smi->worst.nvlinks * fmax(NVLINK_BYTES_PER_S, gpu->intra_bandwidth / MOST_NVLINKS);
    return smi->worst.kind == SMI_NO_LINK && alike
               ? gpu->intra_bandwidth
               : fmin(gpu->intra_bandwidth, gpu->host_bandwidth);
}

/* GPUs that NVLink joins stay one node, and count with the memory of the fullest. */
static bool go_together(const Smi *smi, const SmiGpu *a, const SmiGpu *b, const Gpu *gpu)
{
    bool linked = link_rate(smi, gpu, true) > gpu->host_bandwidth;
    return text_equal(a->name, b->name) && !(fabs(a->total_bytes - b->total_bytes) > IDLE_BYTES) &&
           (linked || !(fabs(a->used_bytes - b->used_bytes) > IDLE_BYTES));
}

/* Unlike GPUs of one machine are nodes of their own, joined by its PCIe. */
static void put_node(const Smi *smi, int first, int end, const Gpu *gpu, Buffer *cluster)
{
    bool whole = end - first == smi->gpu_count;
    double total_bytes = NAN, used_bytes = NAN, rate = link_rate(smi, gpu, whole);
    for (int i = first; i < end; i++) {
        total_bytes = fmin(total_bytes, smi->gpus[i].total_bytes);
        used_bytes = fmax(used_bytes, smi->gpus[i].used_bytes);
    }
    buffer_printf(cluster, "[node]\ngpu = %s\ngpus = %d\nintra_bandwidth = %.0fB/s\n",
                  gpu->name.text, end - first, rate);
    if (total_bytes > 0)
        buffer_printf(cluster, "memory = %.0fB\n", total_bytes);
    if (used_bytes > 0)
        buffer_printf(cluster, "used_memory = %.0fB\n", used_bytes);
    if (first)
        buffer_puts(cluster, "same_host = yes\n");
    if (*smi->gpus[first].name && !gpu_identify(smi->gpus[first].name, &(Gpu){0}))
        buffer_puts(cluster, "stand_in = yes\n");
    if (!whole)
        buffer_printf(cluster,
                      "inter_bandwidth = %.0fB/s\ninter_efficiency = %g\ninter_latency = "
                      "%gms\nnetwork_cards = 1\n",
                      rate, gpu->intra_efficiency, gpu->intra_latency_ms);
}

bool smi_cluster(const char *name, const char *text, const char *gpu_name, Buffer *cluster,
                 Error *error)
{
    Smi smi;
    if (!smi_parse(name, text, &smi, error))
        return false;
    for (int first = 0, end; first < smi.gpu_count; first = end) {
        Gpu gpu;
        if (!identify(&smi.gpus[first], gpu_name, &gpu, error))
            return fail_at(error, "%s: GPU %d", name, first);
        for (end = first + 1;
             end < smi.gpu_count && go_together(&smi, &smi.gpus[first], &smi.gpus[end], &gpu);)
            end++;
        put_node(&smi, first, end, &gpu, cluster);
    }
    return true;
}

/* Appends what it prints, if it succeeds. Returns 0, an errno, or -1 if it ran and failed. */
static int capture_output(char *const *arguments, Buffer *text)
{
    int ends[2], status = -1;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int cause = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    Buffer output = {0};
    char block[4096];
    for (ssize_t length; !cause && (length = read(ends[0], block, sizeof block)) > 0;)
        buffer_add(&output, block, length);
    close(ends[0]);
    if (!cause && waitpid(child, &status, 0) == child && status == 0)
        buffer_printf(text, "%s\n", buffer_text(&output));
    buffer_free(&output);
    return cause ? cause : status ? -1 : 0;
}

bool smi_ask(Buffer *text, Error *error)
{
    int cause = capture_output(
        (char *[]){"nvidia-smi", "--query-gpu=name,memory.total,memory.used", "--format=csv", NULL},
        text);
    if (cause)
        return fail(error,
                    "hardware local: nvidia-smi: %s; on a login node, give a file of what it "
                    "prints on a GPU node",
                    cause < 0 ? "it failed" : strerror(cause));
    capture_output((char *[]){"nvidia-smi", "topo", "-m", NULL},
                   text); /* which not every system has */
    return true;
}
