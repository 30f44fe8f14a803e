/* Numbers within a line of a log, and the prefixes that launchers put before it. */
#include "launch/log/reader.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

double log_number(const char *text)
{
    char digits[40];
    size_t length = 0;
    text += strspn(text, " ");
    if (!isdigit((unsigned char)text[*text == '-']))
        return NAN;
    for (; *text && length + 1 < sizeof digits; text++)
        if (strchr(DIGITS ".eE+-", *text))
            digits[length++] = *text;
        else if (*text != ',' || strspn(text + 1, DIGITS) != 3)
            break;
    digits[length] = '\0';
    double number = strtod(digits, NULL);
    return fabs(number) < 1e18 ? number : NAN;
}

double log_number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? log_number(found + strlen(label)) : NAN;
}

/* Such as "TP3", where it is no part of a longer word. */
static double index_after(const char *line, const char *label)
{
    for (const char *at = line; (at = strstr(at, label)); at++)
        if (at > line && strchr(" _[(", at[-1]) && isdigit((unsigned char)at[strlen(label)]))
            return log_number(at + strlen(label));
    return NAN;
}

/* vLLM and SGLang name a worker by its place in the mesh. */
static double worker_rank(const LogReader *reader)
{
    double tensor = index_after(reader->line, "TP"), stage = index_after(reader->line, "PP");
    if (isnan(tensor) && isnan(stage))
        return log_number_after(reader->line, "VllmWorker rank=");
    double tp = log_option(reader, "tensor_parallel_size", log_option(reader, "tp_size", 1));
    return fmax(stage, 0) * tp + fmax(tensor, 0);
}

int log_rank(const LogReader *reader)
{
    const char *line = text_skip_space(reader->line);
    double rank = log_number_after(line, "[Rank ");
    /* Of two, the first is torchrun's local rank, and the second is PyTorch's global one. */
    for (const char *at = line; (at = strstr(at, "[rank")); at++)
        if (!strstr(line, "[Rank ") || isnan(rank))
            rank = log_number(at + strlen("[rank"));
    if (isnan(rank))
        rank = worker_rank(reader);
    if (isnan(rank))
        rank = log_number_after(line, "[default");
    if (isnan(rank) && text_starts(line + strspn(line, DIGITS), ": "))
        rank = log_number(line);
    return rank >= 0 && rank < MEASURED_MAX_RANKS ? (int)rank : -1;
}

/* srun's "3: ", torchrun's "[rank3]:" and pdsh's "node-3: ". */
int log_prefix_length(const char *line)
{
    const char *at = line + strspn(line, " "), *end = at + strcspn(at, ": \"");
    if (*end != ':' || end == at || (!isdigit((unsigned char)end[-1]) && end[-1] != ']'))
        return 0;
    if (*at == '[')
        return end + 1 - line;
    if (end[1] != ' ')
        return 0;
    const char *inner = end + 2;
    size_t tag = strcspn(inner, ": ");
    bool tagged = *inner == '[' && inner[tag] == ':' && inner[tag - 1] == ']';
    return inner - line + (tagged ? tag + 1 : 0);
}
