#include "read/reader.h"

static bool recognises(const char *text)
{
    (void)text;
    return false;
}

const Reader config_reader = {"config", "Hugging Face config.json", recognises, NULL};
