#include "read/foreign.h"

#include "base/text.h"
#include "read/csv/header.h"

#include <string.h>

#define USE_CAPTURE "; capture the model in Python, with the script from stagecut --print-capture"

const char *foreign_binary_advice(const char *name, Source *source)
{
    unsigned char head[4] = {0};
    source_peek(source, head, sizeof head);
    if (memcmp(head, "PK\3\4", 4) == 0)
        return "this is a zip archive, as torch.save and torch.export write, and is not "
               "read" USE_CAPTURE;
    if (head[0] == 0x80 && head[1] >= 2 && head[1] <= 5)
        return "this is a pickle, as torch.save writes, and is not read" USE_CAPTURE;
    /* A protocol buffer whose first field is the version, and whose next is a string or the graph.
     */
    bool is_onnx = head[0] == 0x08 && head[1] && head[1] < 32 && (head[2] & 7) == 2;
    if (is_onnx || (text_ends(name, ".onnx") && head[0] < ' '))
        return "this is an ONNX model, which is not read" USE_CAPTURE;
    return NULL;
}

/* "  (conv1): Conv2d(3, 64, ...)" */
static bool lists_modules(const char *text)
{
    for (const char *at = text; (at = strstr(at, "(\n")); at++) {
        const char *child = text_skip_space(at + 1);
        if (*child == '(' && text_starts(child + strcspn(child, ")\n"), "): "))
            return true;
    }
    return false;
}

static int count_in_line(const char *line, char separator)
{
    int count = 0;
    for (; *line && *line != '\n'; line++)
        count += *line == separator;
    return count;
}

static bool has_columns(const char *text)
{
    const char *first = text_skip_space(text),
               *second = text_skip_space(first + strcspn(first, "\n"));
    for (const char *separator = ",;\t|"; *separator && !strchr("{[<", *first); separator++)
        if (count_in_line(first, *separator) &&
            count_in_line(first, *separator) == count_in_line(second, *separator))
            return true;
    return false;
}

const char *foreign_text_advice(const char *text)
{
    if (strstr(text, "Layer (type") && strstr(text, "Param #"))
        return "this is a summary from torchinfo or the like, which has no data flow" USE_CAPTURE;
    if (lists_modules(text))
        return "this is the output of print(model), which has no sizes or data flow" USE_CAPTURE;
    if (has_columns(text))
        return "unknown format; a layer table (CSV) needs the columns " NEEDED_COLUMNS;
    return NULL;
}
