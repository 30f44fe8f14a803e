#include "read/profiler/texts.h"

#include "base/alloc.h"
#include "base/text.h"

int texts_add(Texts *texts, const char *text)
{
    int index = names_find(&texts->index, text);
    if (index >= 0)
        return index;
    APPEND(texts->all.items, texts->all.count, text_copy(text));
    index = texts->all.count - 1;
    return names_add(&texts->index, texts->all.items[index], index);
}

void texts_free(Texts *texts)
{
    strings_free(&texts->all);
    names_free(&texts->index);
}
