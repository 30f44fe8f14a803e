#include "fuzz/targets.h"

#include "base/alloc.h"
#include "base/text.h"
#include "command/output.h"
#include "command/shell.h"
#include "export/export.h"
#include "fuzz/jobs.h"
#include "hardware/cluster.h"
#include "hardware/cluster_file.h"
#include "launch/launch.h"
#include "read/timing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Parts the graph from the profile in an input of the target "match". */
#define PROFILE_MARK "\n--profile\n"

void fuzz_require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "fuzz: expected %s\n", what);
    abort();
}

static void check_model(const Model *model)
{
    fuzz_require(model->layer_count > 0, "layers");
    for (int e = 0; e < model->edge_count; e++)
        fuzz_require(model->edges[e].from < model->edges[e].to, "a topological order");
    for (int i = 0; i < model->layer_count; i++) {
        const Layer *layer = &model->layers[i];
        double figures[] = {layer->forward.ms,   layer->backward.ms,     layer->forward.flops,
                            layer->output_bytes, layer->parameter_bytes, layer->saved_bytes};
        for (int f = 0; f < COUNT_OF(figures); f++)
            fuzz_require(!(figures[f] < 0) && !isinf(figures[f]), "no negative or infinite figure");
    }
}

static bool open_file(const char *path, const char *text)
{
    (void)text;
    Settings settings = settings_default();
    Document document;
    Error error = {0};
    bool ok = read_document(path, &settings, NULL, &document, &error);
    fuzz_require(ok || text_starts(error.message, path), "an error that names the file");
    if (ok) {
        check_model(document.model);
        document_free(&document);
    }
    settings_free(&settings);
    return ok;
}

static void export_all(Shell *shell)
{
    const Prediction *prediction = &shell->session.prediction;
    fuzz_require(!(prediction->samples_per_s < 0), "no negative throughput");
    for (const Exporter *exporter = export_table; exporter->name; exporter++) {
        Buffer out = {0};
        Error error = {0};
        bool ok = shell_export(shell, exporter->name, NULL, &out, &error);
        fuzz_require(ok || *error.message, "a reason for a refused export");
        /* A job is handed back with the text that it came with. */
        fuzz_require(!strchr(buffer_text(&out), '\033') || text_equal(exporter->name, "job"),
                     "no escape character in an export");
        buffer_free(&out);
    }
}

/* Goes on from any file that opens to its prediction, and to every export under a few schedules. */
static bool predict_and_export(const char *path, const char *text)
{
    (void)text;
    enum { MOST_PASSES = 2048 }; /* in a step; a longer one is exported only as it is */
    static const char *const changes[] = {"set schedule 1f1b", "set recompute full",
                                          "set schedule serve", "set output-len 8"};
    Settings settings = settings_default();
    setting_set(&settings, SET_TIME_LIMIT, "0", NULL);
    Shell shell = {0};
    Error error;
    bool ok = shell_open(&shell, path, &settings, NULL, &error);
    if (ok)
        export_all(&shell);
    const Prediction *prediction = &shell.session.prediction;
    bool quick = ok && (long)prediction->stage_count * prediction->microbatches <= MOST_PASSES;
    for (int i = 0; quick && i < COUNT_OF(changes); i++)
        if (shell_run(&shell, changes[i], &error))
            export_all(&shell);
    shell_free(&shell);
    settings_free(&settings);
    return ok;
}

/* Changes a launch file's plan, and hands it back. */
static bool change_job(const char *path, const char *text)
{
    static const char *const changes[] = {"move 1 +1", "set tp 2",   "set recompute full",
                                          "even 2",    "set zero 1", "set schedule interleaved"};
    Settings settings = settings_default();
    setting_set(&settings, SET_TIME_LIMIT, "0", NULL);
    Shell shell = {0};
    Error error;
    bool ok = launch_recognises(text) && shell_open(&shell, path, &settings, NULL, &error);
    Buffer out = {0};
    /* The text's length picks the change. */
    if (ok && shell_run(&shell, changes[strlen(text) % COUNT_OF(changes)], &error) &&
        shell_export(&shell, "job", NULL, &out, &error)) {
        LaunchFile again;
        fuzz_require(launch_parse(path, buffer_text(&out), NULL, &again, NULL),
                     "a job that can be read");
        launch_free(&again);
    }
    buffer_free(&out);
    shell_free(&shell);
    settings_free(&settings);
    return ok;
}

static bool match(const char *path, const char *text)
{
    const char *mark = strstr(text, PROFILE_MARK);
    if (!mark)
        return false;
    char *graph = text_slice(text, mark + 1 - text);
    Settings settings = settings_default();
    Document document = {0};
    Model *timed = NULL;
    Error error;
    if (read_document_text(path, graph, &settings, &document, &error) &&
        document.model->traits & HAS_RECORDS)
        timed = read_profile_text_onto(document.model, path, mark + strlen(PROFILE_MARK), &settings,
                                       &error);
    bool ok = timed != NULL;
    if (ok)
        check_model(timed);
    for (int i = 0; ok && i < timed->layer_count; i++)
        fuzz_require(!isnan(timed->layers[i].forward.ms + timed->layers[i].backward.ms), "times");
    model_release(timed);
    document_free(&document);
    settings_free(&settings);
    free(graph);
    return ok;
}

static bool parse_hardware(const char *path, const char *text)
{
    Cluster cluster;
    Error error;
    return cluster_parse(&cluster, path, text, &error);
}

const FuzzTarget fuzz_targets[] = {
    {"pipedream", &pipedream_reader, open_file},
    {"pipedream-dot", &pipedream_dot_reader, open_file},
    {"torchviz", &torchviz_reader, open_file},
    {"table", &table_reader, open_file},
    {"trace", &trace_reader, open_file},
    {"layer-table", &layer_table_reader, open_file},
    {"config", &config_reader, open_file},
    {"saved", &saved_reader, open_file},
    {"safetensors", NULL, open_file}, /* these two are told by their seeds */
    {"gguf", NULL, open_file},
    {"any", NULL, open_file}, /* gzip, encodings and detection */
    {"export", NULL, predict_and_export},
    {"job", NULL, change_job},
    {"match", NULL, match},
    {"hardware", NULL, parse_hardware},
    {"script", NULL, fuzz_script},
    {"yaml", NULL, fuzz_yaml},
    {"toml", NULL, fuzz_toml},
    {"json", NULL, fuzz_json},
    {"edit", NULL, fuzz_edit},
    {"log", NULL, fuzz_log},
    {"smi", NULL, fuzz_smi},
    {NULL},
};

const FuzzTarget *fuzz_target(const char *name)
{
    for (const FuzzTarget *target = fuzz_targets; target->name; target++)
        if (text_equal(target->name, name))
            return target;
    return NULL;
}

bool fuzz_run(const FuzzTarget *target, const uint8_t *bytes, size_t length)
{
    char *text = text_slice((const char *)bytes, length);
    bool accepted = false;
    if (!target->reader || target->reader->recognises(text)) {
        int file = memfd_create("input", 0);
        fuzz_require(file >= 0 && write(file, bytes, length) == (ssize_t)length,
                     "a file in memory");
        accepted = target->run(label_of("/dev/fd/%d", file).text, text);
        close(file);
    }
    free(text);
    return accepted;
}
