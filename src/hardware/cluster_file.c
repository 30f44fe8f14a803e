#include "hardware/cluster_file.h"

#include "base/alloc.h"
#include "base/ini_file.h"
#include "base/text.h"

#include <strings.h>

/* A node's figures start from its GPU's, wherever in the section that is named. So the file is read
 * twice: for the GPUs, and then for everything else. */
typedef struct {
    Cluster *cluster;
    bool figures;
    int sections;
    Strings keys; /* of this section */
} ClusterReader;

static bool open_section(ClusterReader *reader, const char *section, Error *error)
{
    if (strncasecmp(section, "node", 4) != 0)
        return fail(error, "unknown section [%.40s]: expected [node] or [node NAME]", section);
    if (reader->sections == MAX_NODE_KINDS)
        return fail(error, "more than %d [node] sections", MAX_NODE_KINDS);
    reader->cluster->kind_count = ++reader->sections;
    strings_free(&reader->keys);
    return true;
}

static bool set_gpu(NodeKind *kind, const char *name, Error *error)
{
    if (gpu_find(name, &kind->gpu, error))
        return true;
    return fail(error, "%s", error ? error->message : "");
}

static bool on_entry(void *context, const char *section, const char *key, const char *value,
                     Error *error)
{
    ClusterReader *reader = context;
    if (!key)
        return open_section(reader, section, error);
    if (!reader->sections)
        return fail(error, "'%.40s' comes before any [node] section", key);
    for (int i = 0; i < reader->keys.count; i++)
        if (text_equal(reader->keys.items[i], key))
            return fail(error, "'%.40s' is given twice in this section", key);
    strings_add(&reader->keys, "%s", key);

    NodeKind *kind = &reader->cluster->kinds[reader->sections - 1];
    if (text_equal(key, "gpu"))
        return reader->figures || set_gpu(kind, value, error);
    if (text_equal(key, "count"))
        return parse_count(value, 1, MAX_GPUS, &kind->nodes, error) || fail_at(error, "count");
    if (text_equal(key, "gpus"))
        return parse_count(value, 1, MAX_GPUS, &kind->gpus_per_node, error) ||
               fail_at(error, "gpus");
    /* Who gives an efficiency gives that of a job, unless they say what becomes of it. */
    if (reader->figures && text_equal(key, "matmul_efficiency") &&
        strings_find(&reader->keys, "sustained") < 0)
        kind->gpu.sustained = 1;
    Gpu unused;
    return gpu_set(reader->figures ? &kind->gpu : &unused, key, value, "gpu,gpus,count", error);
}

static bool read_pass(Cluster *cluster, const char *name, const char *text, bool figures,
                      Error *error)
{
    ClusterReader reader = {.cluster = cluster, .figures = figures};
    bool ok = ini_file_parse(name, text, on_entry, &reader, error);
    strings_free(&reader.keys);
    return ok;
}

bool cluster_parse(Cluster *cluster, const char *name, const char *text, Error *error)
{
    *cluster = (Cluster){0};
    if (!read_pass(cluster, name, text, false, error))
        return false;
    if (!cluster->kind_count)
        return fail(error, "%s: there is no [node] section", name);
    for (int k = 0; k < cluster->kind_count; k++) {
        NodeKind *kind = &cluster->kinds[k];
        if (!kind->gpu.name.text[0] || !kind->gpus_per_node)
            return fail(error, "%s: [node] section %d lacks '%s'", name, k + 1,
                        kind->gpus_per_node ? "gpu = NAME" : "gpus = N");
        if (!kind->nodes && cluster->kind_count > 1)
            kind->nodes = 1;
    }
    return read_pass(cluster, name, text, true, error);
}
