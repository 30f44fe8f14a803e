#include "launch/smi.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define MIB 1048576.0

enum { MAX_KB = 1024, NO_COLUMN = -1 };

typedef struct {
    int index, name, total, used, free;
} SmiColumns;

static const SmiColumns NO_COLUMNS = {.index = NO_COLUMN,
                                      .name = NO_COLUMN,
                                      .total = NO_COLUMN,
                                      .used = NO_COLUMN,
                                      .free = NO_COLUMN};

/* Each form lists the GPUs from the first, and adds what it knows of them. */
typedef struct {
    Smi *smi;
    int table_gpu; /* whose memory the table's next line gives, or -1 */
    bool in_processes;
    SmiColumns columns;
    int csv_width, csv_rows; /* the width is 0 without a header */
    int topology_width;
    bool too_many;
} SmiReading;

static SmiGpu *gpu_at(SmiReading *reading, long index)
{
    Smi *smi = reading->smi;
    reading->too_many |= index >= SMI_MAX_GPUS;
    index = CLAMP(index, 0, SMI_MAX_GPUS - 1);
    while (smi->gpu_count <= index)
        smi->gpus[smi->gpu_count++] = (SmiGpu){.total_bytes = NAN, .used_bytes = NAN};
    return &smi->gpus[index];
}

static void set_name(SmiGpu *gpu, const char *text, size_t length)
{
    char *name = text_trimmed(text, length), *dots = strstr(name, "...");
    if (!dots || !gpu->name[0]) {
        snprintf(gpu->name, sizeof gpu->name, "%.*s", dots ? (int)(dots - name) : -1, name);
        gpu->name_cut = dots;
    }
    free(name);
}

/* Without a unit, MiB. NAN for [N/A]. */
static double bytes_of(const char *text)
{
    char *unit;
    double number = strtod(text, &unit);
    if (unit == text || !(number >= 0 && number < 1e9))
        return NAN;
    return number * (text_starts(text_skip_space(unit), "GiB") ? 1024 * MIB : MIB);
}

static bool is_whole(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

/* "0  NVIDIA H100 80GB HBM3   On" */
static void read_table_name(SmiReading *reading, const char *cell)
{
    char *name;
    long index = strtol(cell, &name, 10);
    const char *end = strrchr(name, ' ');
    if (name == cell || !end)
        return;
    SmiGpu *gpu = gpu_at(reading, index);
    set_name(gpu, name, end - name);
    reading->table_gpu = gpu - reading->smi->gpus;
}

static void read_table_line(SmiReading *reading, const char *line)
{
    if (strstr(line, "NVIDIA-SMI"))
        reading->in_processes = false;
    reading->in_processes |= strstr(line, "Processes:") || strstr(line, "MIG devices:");
    Strings cells = strings_split(line, "|");
    const char *middle = cells.count > 1 && !reading->in_processes ? cells.items[1] : "";
    const char *slash = strchr(middle, '/');
    if (strchr(middle, ':') && isxdigit((unsigned char)*middle)) {
        read_table_name(reading, cells.items[0]);
    } else if (slash && reading->table_gpu >= 0) {
        SmiGpu *gpu = gpu_at(reading, reading->table_gpu);
        gpu->used_bytes = bytes_of(middle);
        gpu->total_bytes = bytes_of(slash + 1);
        reading->table_gpu = -1;
    }
    strings_free(&cells);
}

/* "GPU 0: NVIDIA H100 80GB HBM3 (UUID: ...)" */
static bool read_listed(SmiReading *reading, const char *line)
{
    const char *end = strstr(line, "(UUID"), *colon = strchr(line, ':');
    if (!text_starts(line, "GPU ") || !end || !colon || colon > end)
        return false;
    set_name(gpu_at(reading, strtol(line + strlen("GPU "), NULL, 10)), colon + 1, end - colon - 1);
    return true;
}

static int find_column(const Strings *cells, const char *name)
{
    for (int i = 0; i < cells->count; i++)
        if (text_starts(cells->items[i], name) && strchr(" ", cells->items[i][strlen(name)]))
            return i;
    return NO_COLUMN;
}

static bool names_gpu(const char *text)
{
    static const char *const makers[] = {"NVIDIA ", "Tesla ", "GeForce ", "Quadro ",
                                         "TITAN ",  "GRID ",  "A100-",    "A100 "};
    for (int i = 0; i < COUNT_OF(makers); i++)
        if (text_starts(text, makers[i]))
            return true;
    return false;
}

static bool read_csv_header(SmiReading *reading, const Strings *cells)
{
    SmiColumns columns = {.index = find_column(cells, "index"),
                          .name = MAX(find_column(cells, "name"), find_column(cells, "gpu_name")),
                          .total = find_column(cells, "memory.total"),
                          .used = find_column(cells, "memory.used"),
                          .free = find_column(cells, "memory.free")};
    if (columns.total == NO_COLUMN && columns.used == NO_COLUMN && columns.free == NO_COLUMN)
        return false;
    reading->columns = columns;
    reading->csv_width = cells->count;
    reading->csv_rows = 0;
    return true;
}

/* The largest size is the total. The first of the others is taken to be what is
 * used. Sizes without units count only where no cell has one. */
static SmiColumns guess_columns(const Strings *cells)
{
    SmiColumns columns = NO_COLUMNS;
    bool units = false;
    for (int i = 0; i < cells->count; i++) {
        units |= text_ends(cells->items[i], "MiB");
        if (columns.name == NO_COLUMN && names_gpu(cells->items[i]))
            columns.name = i;
    }
    if (columns.name > 0 && is_whole(cells->items[0]) && strlen(cells->items[0]) <= 3)
        columns.index = 0;
    for (int i = columns.index + 1; i < cells->count; i++) {
        const char *cell = cells->items[i];
        if (units ? !text_ends(cell, "MiB") : !is_whole(cell))
            continue;
        bool largest =
            columns.total == NO_COLUMN || bytes_of(cell) > bytes_of(cells->items[columns.total]);
        if (columns.used == NO_COLUMN)
            columns.used = largest ? columns.total : i;
        columns.total = largest ? i : columns.total;
    }
    return columns;
}

static double bytes_in(const Strings *cells, int column)
{
    return column == NO_COLUMN ? NAN : bytes_of(cells->items[column]);
}

static void read_csv_row(SmiReading *reading, const Strings *cells)
{
    SmiColumns columns = reading->csv_width ? reading->columns : guess_columns(cells);
    if (reading->csv_width ? cells->count != reading->csv_width : columns.name == NO_COLUMN)
        return;
    double total = bytes_in(cells, columns.total), used = bytes_in(cells, columns.used);
    double free_bytes = bytes_in(cells, columns.free);
    int row = reading->csv_rows++;
    /* Some GPUs may have been picked with -i, so the index only tells a repeated query. */
    if (columns.index != NO_COLUMN && text_equal(cells->items[columns.index], "0")) {
        row = 0;
        reading->csv_rows = 1;
    }
    SmiGpu *gpu = gpu_at(reading, row);
    if (columns.name != NO_COLUMN)
        set_name(gpu, cells->items[columns.name], strlen(cells->items[columns.name]));
    total = isnan(total) ? used + free_bytes : total;
    used = isnan(used) ? total - free_bytes : used;
    gpu->total_bytes = isnan(total) ? gpu->total_bytes : total;
    gpu->used_bytes = used >= 0 ? used : gpu->used_bytes;
}

static SmiLink link_of(const char *cell)
{
    static const char *const names[] = {[SMI_NO_LINK] = "X", [SMI_SYS] = "SYS", [SMI_NODE] = "NODE",
                                        [SMI_PHB] = "PHB",   [SMI_PXB] = "PXB", [SMI_PIX] = "PIX"};
    if (text_starts(cell, "NV") && is_whole(cell + 2) && strlen(cell) <= 5)
        return (SmiLink){SMI_NVLINK, strtol(cell + 2, NULL, 10)};
    for (int kind = 0; kind < COUNT_OF(names); kind++)
        if (text_equal(cell, names[kind]))
            return (SmiLink){kind};
    return (SmiLink){text_equal(cell, "SOC") ? SMI_SYS : SMI_NO_LINK};
}

static bool is_nearer(SmiLink a, SmiLink b)
{
    return a.kind > b.kind || (a.kind == b.kind && a.nvlinks > b.nvlinks);
}

static bool is_gpu_label(const char *cell)
{
    return text_starts(cell, "GPU") && is_whole(cell + strlen("GPU"));
}

static bool read_topology(SmiReading *reading, const Strings *cells)
{
    Smi *smi = reading->smi;
    int labels = 0;
    while (labels < cells->count && is_gpu_label(cells->items[labels]))
        labels++;
    if (!labels || cells->count < 2)
        return false;
    if (!text_equal(cells->items[1], "X") && !link_of(cells->items[1]).kind) {
        reading->topology_width = labels;
        return true;
    }
    gpu_at(reading, strtol(cells->items[0] + strlen("GPU"), NULL, 10));
    for (int i = 1; i < cells->count && i <= reading->topology_width; i++) {
        SmiLink link = link_of(cells->items[i]);
        if (link.kind && (!smi->worst.kind || is_nearer(smi->worst, link)))
            smi->worst = link;
        if (is_nearer(link, smi->best))
            smi->best = link;
    }
    return true;
}

static void read_line(SmiReading *reading, const char *line)
{
    Strings words = strings_split(line, " \t"), cells = strings_split(line, ",");
    if (*line == '|')
        read_table_line(reading, line);
    else if (read_listed(reading, line) || read_topology(reading, &words) ||
             strstr(line, "nvidia-smi"))
        reading->csv_width = reading->csv_rows = 0;
    else if (!read_csv_header(reading, &cells))
        read_csv_row(reading, &cells);
    strings_free(&words);
    strings_free(&cells);
}

/* topo -m underlines its header, even in a file; a paste may keep "[4m" without the escape. */
static char *plain_line(const char *text, size_t length)
{
    Buffer line = {0};
    for (size_t i = 0; i < length; i++) {
        size_t digits = text[i] == '[' ? strspn(text + i + 1, "0123456789;") : 0;
        if (digits && text[i + 1 + digits] == 'm')
            i += 1 + digits;
        else if (!strchr("\033\"", text[i]))
            buffer_putc(&line, text[i]);
    }
    char *trimmed = text_trimmed(buffer_text(&line), line.length);
    buffer_free(&line);
    return trimmed;
}

bool smi_parse(const char *name, const char *text, Smi *smi, Error *error)
{
    if (strlen(text) > MAX_KB << 10)
        return fail(error, "%s: nvidia-smi's output may have at most %d KiB", name, MAX_KB);
    *smi = (Smi){0};
    SmiReading reading = {.smi = smi, .table_gpu = -1};
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, "\n");
        char *line = plain_line(at, length);
        read_line(&reading, line);
        free(line);
        at += length + (at[length] == '\n');
    }
    if (reading.too_many)
        return fail(error, "%s: more than %d GPUs", name, SMI_MAX_GPUS);
    return smi->gpu_count || fail(error, "%s: nvidia-smi lists no GPU in it", name);
}

bool smi_recognises(const char *text)
{
    Smi smi;
    return strstr(text, "NVIDIA-SMI ") || strstr(text, "No devices were found") ||
           smi_parse("", text, &smi, NULL);
}
