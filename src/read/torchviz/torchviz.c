#include "read/reader.h"

static bool recognises(const char *text)
{
    (void)text;
    return false;
}

const Reader torchviz_reader = {"torchviz", "torchviz DOT", recognises, NULL};
