#include "read/weights/weights.h"

#include "base/text.h"
#include "read/weights/described.h"
#include "read/weights/folder.h"

/* Frees the checkpoint, which was gathered if `ok`. */
static bool finish(Reading *reading, Checkpoint *checkpoint, bool ok, Error *error)
{
    const WeightFile *format = checkpoint->is_gguf ? &gguf_file : &safetensors_file;
    text_replace(&reading->model->format, checkpoint->count ? format->name : config_reader.name);
    ok = ok && described_read(reading, checkpoint, error);
    checkpoint_free(checkpoint);
    return ok;
}

static bool read_folder(Reading *reading, Error *error)
{
    Checkpoint checkpoint = {0};
    return finish(reading, &checkpoint, folder_read(reading->path, &checkpoint, error), error);
}

static bool read_file(Reading *reading, Error *error)
{
    Checkpoint checkpoint = {0};
    bool ok = folder_read_weights(reading->path, reading->name, reading->rest, &checkpoint, error);
    return finish(reading, &checkpoint, ok, error);
}

static bool read_index(Reading *reading, Error *error)
{
    Checkpoint checkpoint = {0};
    bool ok = folder_read_index(reading->name, reading->text, &checkpoint, error);
    return finish(reading, &checkpoint, ok, error);
}

bool weights_recognise(Source *source)
{
    return folder_format_of(source) != NULL;
}

bool weights_finish_config(Reading *reading, Error *error)
{
    Checkpoint checkpoint = {0};
    bool ok = !reading->path || folder_read_quantization(reading->path, &checkpoint, error);
    return finish(reading, &checkpoint, ok, error);
}

const Reader folder_reader = {.name = "folder", .read = read_folder};
const Reader weight_file_reader = {.name = "weights", .read = read_file};
const Reader index_reader = {.name = "index",
                             .description = "model folder, safetensors file or index, GGUF",
                             .recognises = folder_is_index,
                             .read = read_index};
