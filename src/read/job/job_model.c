#include "read/job/job_model.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "model/blocks.h"
#include "parts/part.h"
#include "read/formats.h"
#include "read/job/block_pattern.h"
#include "read/weights/hub_cache.h"

#include <math.h>
#include <string.h>

/* Of Megatron's usual tokenizer, and of the usual SentencePiece one. */
enum { GPT2_VOCABULARY = 50257, USUAL_VOCABULARY = 32000 };

/* The caller frees it. NULL, with the cause, if it is not at hand. */
static char *locate(const JobSources *job, const char *name, Error *error)
{
    char *path = job_sources_locate(job, name);
    if (path || hub_is_name(name))
        return path ? path : hub_find(name, error);
    error_set(error, STATUS_BAD_INPUT, "%.200s is not here", name);
    return NULL;
}

/* A job may name itself, so what it names is never read as a job. */
static bool open_named(const JobSources *job, const char *name, const Settings *settings,
                       Document *document, Error *error)
{
    char *path = locate(job, name, error);
    bool ok = path && formats_read_path(path, (Reading){.settings = settings}, document, error);
    if (ok && hub_is_name(name))
        text_replace(&document->model->name, file_base_name(name));
    if (ok)
        strings_add(&document->model->files, "%s", path);
    free(path);
    return ok;
}

/* vLLM takes it as a word after its command. */
static const char *model_name(const JobSources *job, const Import *import)
{
    const Variable *named = import_variable(import, "model");
    const Strings *words = &job->own.words;
    if (named && named->option && named->option->value)
        return named->option->value;
    int last = words->count - 1;
    bool has_word = framework_of(job->target)->import->names_model_last && last > 0 &&
                    !text_equal(words->items[last], "serve");
    return has_word ? words->items[last] : NULL;
}

static bool open_by_name(const JobSources *job, const Import *import, const Settings *settings,
                         Document *document, Error *error)
{
    const char *name = model_name(job, import), *file = job_sources_name(job);
    const Variable *hidden = import_variable(import, "hidden"),
                   *blocks = import_variable(import, "blocks");
    const Variable *open = hidden && isnan(hidden->value) ? hidden : blocks;
    Error cause = {.message = "it does not give the model's dimensions"};
    if (open && open->option && open->option->unknown)
        error_set(&cause, STATUS_BAD_INPUT,
                  "line %d: %s depends on %s, which --define NAME=VALUE supplies",
                  open->option->line, open->option->name, open->option->unknown);
    return (name && open_named(job, name, settings, document, &cause)) ||
           fail(error, "%s: %.600s; open the model with it: stagecut MODEL --%s %s", file,
                cause.message, job->name ? "job" : "log", file);
}

/* A tokenizer from Hugging Face lies beside its model's config. 0 if it cannot be told. */
static double vocabulary_of(const JobSources *job, const Import *import, const Settings *settings)
{
    const char *tokenizer = import_text(import, "tokenizer");
    Document document;
    Error cause;
    if (import_value(import, "vocabulary") > 0)
        return import_value(import, "vocabulary");
    if (!tokenizer || !open_named(job, tokenizer, settings, &document, &cause))
        return import_value(import, "gpt2_tokenizer") > 0 ? GPT2_VOCABULARY : 0;
    double vocabulary = parts_model_dimension(document.model, "vocabulary");
    document_free(&document);
    return vocabulary;
}

static bool put_pattern(JsonWriter *json, const Import *import, const char *name, Error *error)
{
    const char *text = import_text(import, name);
    Buffer marks = {0};
    bool ok = !text || block_pattern_expand(text, &marks, error) ||
              fail_at(error, "%s", import_variable(import, name)->option->name);
    if (marks.length)
        json_put_string(json, name, marks.data);
    else if (text)
        json_put_number(json, label_of("%s_period", name).text, strtod(text, NULL));
    buffer_free(&marks);
    return ok;
}

/* A hybrid's pattern may mark its stages with bars, and its draft blocks after a slash. */
static void put_hybrid(JsonWriter *json, const char *pattern)
{
    Buffer blocks = {0};
    for (const char *at = pattern; *at && *at != '/'; at++)
        if (*at != '|')
            buffer_putc(&blocks, *at);
    json_put_string(json, "hybrid_pattern", buffer_text(&blocks));
    buffer_free(&blocks);
}

/* The family "launch" takes each dimension by its own name. */
static bool write_config(const Import *import, double vocabulary, Buffer *text, Error *error)
{
    JsonWriter json = {text};
    json_open_object(&json, NULL);
    json_put_string(&json, "model_type", "launch");
    for (const Variable *variable = import->variables; variable < import->variables + import->count;
         variable++)
        if (!isnan(variable->value) &&
            (part_dimension_find(variable->name) || text_equal(variable->name, "blocks")))
            json_put_number(&json, variable->name, variable->value);
    json_put_number(&json, "vocabulary", vocabulary);
    json_put_flag(&json, "odd_activation", import_value(import, "odd_activation") > 0);
    if (import_text(import, "hybrid_pattern"))
        put_hybrid(&json, import_text(import, "hybrid_pattern"));
    bool ok = put_pattern(&json, import, "sparse_blocks", error) &&
              put_pattern(&json, import, "windowed_blocks", error);
    json_close_object(&json);
    return ok;
}

static bool open_by_dimensions(const JobSources *job, const Import *import,
                               const Settings *settings, Document *document, Error *error)
{
    const char *name = job_sources_name(job);
    double vocabulary = vocabulary_of(job, import, settings);
    Buffer config = {0};
    bool ok = (write_config(import, vocabulary ? vocabulary : USUAL_VOCABULARY, &config, error) ||
               fail_at(error, "%s", name)) &&
              formats_read(&(Reading){.name = name, .text = config.data, .settings = settings},
                           document, error);
    buffer_free(&config);
    if (ok && !vocabulary) {
        document->model->guessed = true;
        strings_add(&document->model->warnings,
                    "the vocabulary is the tokenizer's, and is guessed to be %d; --define "
                    "vocab-size=N, the "
                    "job's log, or the model's folder with --job would be exact",
                    USUAL_VOCABULARY);
    }
    return ok;
}

bool job_model_open(const JobSources *job, const Settings *settings, Document *document,
                    Error *error)
{
    Import import = {job->target, job->dialect};
    bool ok = import_read(&import, &job->all, error) || fail_at(error, "%s", job_sources_name(job));
    bool described =
        import_value(&import, "hidden") > 0 &&
        (import_value(&import, "blocks") > 0 || import_text(&import, "hybrid_pattern"));
    ok = ok &&
         (described ? open_by_dimensions : open_by_name)(job, &import, settings, document, error);
    import_free(&import);
    return ok;
}

void job_model_compare(const JobSources *job, Model *model)
{
    Import import = {job->target, job->dialect};
    import_read(&import, &job->all, NULL);
    double blocks = import_value(&import, "blocks"), hidden = import_value(&import, "hidden");
    if (model->part_list_count && blocks > 0 && hidden > 0 &&
        (blocks != blocks_in_model(model) ||
         hidden != parts_dimension(parts_of_layer(model, model->layer_count - 1), "hidden")))
        strings_add(&model->warnings, "%s is for another model, of %.0f blocks that are %.0f wide",
                    job_sources_name(job), blocks, hidden);
    import_free(&import);
}
