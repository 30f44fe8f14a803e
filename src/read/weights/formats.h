/* The formats of weight files. Only their headers are read. */
#ifndef STAGECUT_WEIGHT_FORMATS_H
#define STAGECUT_WEIGHT_FORMATS_H

#include "read/source.h"
#include "read/weights/checkpoint.h"

enum { MAGIC_BYTES = 10 };

typedef struct {
    const char *name;
    /* `head` is the file's first MAGIC_BYTES, with zeros for any that it lacks. */
    bool (*recognises)(const unsigned char *head);
    /* Adds its tensors. An error does not name the file. */
    bool (*read)(Source *source, const char *name, Checkpoint *checkpoint, Error *error);
} WeightFile;

extern const WeightFile safetensors_file, gguf_file;

/* A little-endian number. */
static inline double little_endian(const unsigned char *bytes, int count)
{
    double value = 0;
    while (count--)
        value = value * 256 + bytes[count];
    return value;
}

#endif
