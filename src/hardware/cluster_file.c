#include "hardware/cluster_file.h"

#include "base/alloc.h"
#include "base/ini_file.h"
#include "base/text.h"
#include "settings/settings.h"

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

static bool parse_yes(const char *key, const char *value, bool *yes, Error *error)
{
    *yes = strcasecmp(value, "yes") == 0;
    return *yes || strcasecmp(value, "no") == 0 ||
           fail(error, "%s: '%.40s' is neither yes nor no", key, value);
}

static bool on_entry(void *context, const char *section, const char *key, const char *value,
                     Error *error)
{
    ClusterReader *reader = context;
    if (!key)
        return open_section(reader, section, error);
    if (!reader->sections)
        return fail(error, "'%.40s' comes before any [node] section", key);
    if (strings_find(&reader->keys, key) >= 0)
        return fail(error, "'%.40s' is given twice in this section", key);
    strings_add(&reader->keys, "%s", key);

    NodeKind *kind = &reader->cluster->kinds[reader->sections - 1];
    if (text_equal(key, "gpu"))
        return reader->figures || gpu_find(value, &kind->gpu, error) ||
               fail(error, "%s", error ? error->message : "");
    if (text_equal(key, "count"))
        return parse_count(value, 1, MAX_GPUS, &kind->nodes, error) || fail_at(error, "count");
    if (text_equal(key, "gpus"))
        return parse_count(value, 1, MAX_GPUS, &kind->gpus_per_node, error) ||
               fail_at(error, "gpus");
    if (text_equal(key, "same_host"))
        return parse_yes(key, value, &kind->same_host, error);
    if (text_equal(key, "stand_in"))
        return parse_yes(key, value, &kind->stand_in, error);
    /* Who gives an efficiency gives that of a job, unless they say what becomes of it. */
    if (reader->figures && text_equal(key, "matmul_efficiency") &&
        strings_find(&reader->keys, "sustained") < 0)
        kind->gpu.sustained = 1;
    Gpu unused;
    return gpu_set(reader->figures ? &kind->gpu : &unused, key, value,
                   "gpu,gpus,count,same_host,stand_in", error);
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
        if (kind->same_host && (!k || kind->nodes > 1 || kind[-1].nodes > 1))
            return fail(error, "%s: [node] section %d: same_host joins one node to one before it",
                        name, k + 1);
        if (!kind->nodes && cluster->kind_count > 1)
            kind->nodes = 1;
    }
    return read_pass(cluster, name, text, true, error);
}
