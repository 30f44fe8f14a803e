#include "read/weights/folder.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "read/reader.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

/* The names are those that transformers, ModelOpt and llama.cpp look for. */
#define CONFIG_FILE "config.json"
#define QUANTIZATION_FILE "hf_quant_config.json"
#define INDEX_ENDING ".safetensors.index.json"

static const WeightFile *const formats[] = {&gguf_file, &safetensors_file};

const WeightFile *folder_format_of(Source *source)
{
    unsigned char head[MAGIC_BYTES] = {0};
    source_peek(source, head, sizeof head);
    for (int i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognises(head))
            return formats[i];
    return NULL;
}

/* The caller frees it. */
static char *beside(const char *path, const char *name)
{
    return text_format("%.*s%s", (int)(file_base_name(path) - path), path, name);
}

/* Takes a file, and not a pipe, on which reading would wait. */
static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool read_text_beside(const char *path, const char *name, char **text,
                             Checkpoint *checkpoint, Error *error)
{
    char *other = beside(path, name);
    Buffer read = {0};
    bool ok = true;
    if (is_file(other)) {
        ok = source_read_file(other, &read, error);
        text_replace(text, buffer_text(&read));
        strings_add(&checkpoint->files, "%s", other);
    }
    buffer_free(&read);
    free(other);
    return ok;
}

bool folder_read_quantization(const char *path, Checkpoint *checkpoint, Error *error)
{
    return !text_equal(file_base_name(path), CONFIG_FILE) ||
           read_text_beside(path, QUANTIZATION_FILE, &checkpoint->quantization, checkpoint, error);
}

static bool read_configs(const char *path, Checkpoint *checkpoint, Error *error)
{
    if (text_equal(path, "-"))
        return true;
    if (!read_text_beside(path, CONFIG_FILE, &checkpoint->config, checkpoint, error))
        return false;
    if (checkpoint->config)
        checkpoint->config_path = checkpoint->files.items[checkpoint->files.count - 1];
    return read_text_beside(path, QUANTIZATION_FILE, &checkpoint->quantization, checkpoint, error);
}

/* A clone without Git LFS has a few lines of text in place of each large file. */
static bool is_there(const char *path)
{
    static const char pointer[] = "version https://";
    char head[sizeof pointer] = {0};
    Source *source = is_file(path) ? source_open(path, path, NULL) : NULL;
    if (!source)
        return is_file(path);
    size_t length = source_bytes(source, head, sizeof head - 1);
    source_close(source);
    return length && !text_equal(head, pointer);
}

static bool read_shard(const char *path, Checkpoint *checkpoint, Error *error)
{
    Source *source = source_open(path, path, error);
    if (!source)
        return false;
    const WeightFile *format = folder_format_of(source);
    bool ok = format ? format->read(source, path, checkpoint, error)
                     : fail(error, "damaged header: this is neither safetensors nor GGUF");
    source_close(source);
    strings_add(&checkpoint->files, "%s", path);
    return ok || fail_at(error, "%s", path);
}

/* A config can stand in for shards that have not arrived. */
static bool read_shards(const Strings *paths, Checkpoint *checkpoint, Error *error)
{
    const char *missing = NULL;
    int missing_count = 0;
    for (int i = paths->count - 1; i >= 0; i--)
        if (!is_there(paths->items[i])) {
            missing = paths->items[i];
            missing_count++;
        }
    if (missing && (!checkpoint->config || strstr(file_base_name(missing), ".gguf")))
        return fail(error,
                    "%s: this file of the model is missing or holds no weights (%d of %d do)",
                    missing, paths->count - missing_count, paths->count);
    if (missing)
        strings_add(&checkpoint->warnings,
                    "%d of %d weight files are not there, such as %s: only the config is read",
                    missing_count, paths->count, file_base_name(missing));
    bool ok = true;
    for (int i = 0; ok && !missing && i < paths->count; i++)
        ok = read_shard(paths->items[i], checkpoint, error);
    return ok;
}

enum { MOST_SHARDS = 20000 };

/* All the files that one named like NAME-00002-of-00005.EXT belongs with; else only itself. */
static Strings shards_of(const char *path)
{
    Strings paths = {0};
    for (const char *of = file_base_name(path); !paths.count && (of = strstr(of, "-of-")); of++) {
        const char *number = of;
        while (number > path && strchr("0123456789", number[-1]))
            number--;
        char *end;
        long count = strtol(of + strlen("-of-"), &end, 10);
        if (number == of || *end != '.' || count > MOST_SHARDS)
            continue;
        char *zeroth =
            text_format("%.*s%0*d%s", (int)(number - path), path, (int)(of - number), 0, of);
        char *last =
            text_format("%.*s%0*ld%s", (int)(number - path), path, (int)(of - number), count, of);
        long first = !is_file(zeroth); /* some count from 0, up to or just below the total */
        count -= !first && !is_file(last);
        for (long i = first; i <= count; i++)
            strings_add(&paths, "%.*s%0*ld%s", (int)(number - path), path, (int)(of - number), i,
                        of);
        free(zeroth);
        free(last);
    }
    if (strings_find(&paths, path) >= 0)
        return paths;
    strings_free(&paths);
    strings_add(&paths, "%s", path);
    return paths;
}

/* A part of a split GGUF whose name does not lead to the others. */
static bool check_whole(const char *name, const Checkpoint *checkpoint, Error *error)
{
    const char *text = checkpoint->is_gguf ? checkpoint->config : "{}";
    Json *metadata = json_parse(name, text, text, NULL, NULL);
    double all = json_number(metadata, "split.tensors.count", 0);
    double files = json_number(metadata, "split.count", 0);
    json_free(metadata);
    return checkpoint->added >= all ||
           fail(error,
                "%s: this has %d of the model's %.0f tensors; its %.0f files must lie together, "
                "named like NAME-00001-of-%05.0f.gguf",
                name, checkpoint->added, all, files, files);
}

bool folder_read_weights(const char *path, const char *name, Source *source, Checkpoint *checkpoint,
                         Error *error)
{
    const WeightFile *format = folder_format_of(source);
    Strings paths = shards_of(path);
    bool ok = format == &gguf_file || read_configs(path, checkpoint, error);
    if (paths.count > 1)
        ok = ok && read_shards(&paths, checkpoint, error);
    else
        ok = ok && (format->read(source, name, checkpoint, error) || fail_at(error, "%s", name));
    strings_free(&paths);
    return ok && check_whole(name, checkpoint, error);
}

bool folder_is_index(const char *text)
{
    return reading_find_json(text, "\"weight_map\"") != NULL;
}

static bool list_shards(const char *path, const Json *map, Strings *paths, Error *error)
{
    Names listed = {0};
    bool ok = json_count(map) || fail(error, "it lists no tensors");
    for (int i = 0; ok && i < json_count(map); i++) {
        const Json *file = json_item(map, i);
        ok = (file->type == JSON_STRING && *file->string != '/' && !strstr(file->string, "../")) ||
             fail(error, "'%.80s' needs the name of a file in this folder",
                  file->key ? file->key : "");
        if (ok && names_add(&listed, file->string, i) == i)
            APPEND(paths->items, paths->count, beside(path, file->string));
        ok = ok && (paths->count <= MOST_SHARDS || fail(error, "more than %d files", MOST_SHARDS));
    }
    names_free(&listed);
    return ok || fail_at(error, "%s: weight_map", path);
}

bool folder_read_index(const char *path, const char *text, Checkpoint *checkpoint, Error *error)
{
    const char *start = reading_find_json(text, "\"weight_map\"");
    Json *index = json_parse(path, text, start ? start : text, NULL, error);
    Strings paths = {0};
    strings_add(&checkpoint->files, "%s", path);
    bool ok = index && list_shards(path, json_get(index, "weight_map"), &paths, error) &&
              read_configs(path, checkpoint, error) && read_shards(&paths, checkpoint, error);
    strings_free(&paths);
    json_free(index);
    return ok;
}

/* The models among a folder's files with this ending: one path for each set of shards. What only
 * goes with a model, as an adapter or a projector does, is left out. */
static Strings list_models(const char *folder, const char *ending)
{
    struct dirent **entries;
    Strings models = {0}, seen = {0};
    int count = scandir(folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = text_format("%s/%s", folder, name);
        if (text_ends(name, ending) && *name != '.' && !text_starts(name, "adapter_") &&
            !strstr(name, "mmproj") && strings_find(&seen, path) < 0) {
            strings_add(&models, "%s", path);
            strings_free(&seen);
            seen = shards_of(path);
        }
        free(path);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    strings_free(&seen);
    return models;
}

/* Of several, transformers takes the one called model. */
static const char *choose_model(const char *folder, const Strings *models, const char *ending,
                                Error *error)
{
    for (int i = 0; i < models->count; i++) {
        const char *name = file_base_name(models->items[i]);
        bool usual = text_starts(name, "model-0") ||
                     (text_starts(name, "model") && text_equal(name + strlen("model"), ending));
        if (usual || models->count == 1)
            return models->items[i];
    }
    error_set(error, STATUS_BAD_INPUT, "%s: it holds %d models; name one, such as %s", folder,
              models->count, models->items[0]);
    return NULL;
}

static bool read_model_at(const char *path, Checkpoint *checkpoint, Error *error)
{
    Buffer index = {0};
    Strings paths = shards_of(path);
    bool ok = text_ends(path, INDEX_ENDING)
                  ? source_read_file(path, &index, error) &&
                        folder_read_index(path, index.data, checkpoint, error)
                  : (text_ends(path, ".gguf") || read_configs(path, checkpoint, error)) &&
                        read_shards(&paths, checkpoint, error) &&
                        check_whole(path, checkpoint, error);
    strings_free(&paths);
    buffer_free(&index);
    return ok;
}

bool folder_read(const char *folder, Checkpoint *checkpoint, Error *error)
{
    static const char *const endings[] = {INDEX_ENDING, ".safetensors", ".gguf"};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        Strings models = list_models(folder, endings[i]);
        if (!models.count)
            continue;
        const char *path = choose_model(folder, &models, endings[i], error);
        bool ok = path && read_model_at(path, checkpoint, error);
        strings_free(&models);
        return ok;
    }
    char *config = text_format("%s/" CONFIG_FILE, folder);
    bool ok = read_configs(config, checkpoint, error) &&
              (checkpoint->config ||
               fail(error, "%s: this directory has no " CONFIG_FILE ", safetensors or GGUF file",
                    folder));
    free(config);
    return ok;
}
