#include "launch/log/reader.h"

#include "base/alloc.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static unsigned hash_of(const char *pair)
{
    return ((unsigned char)pair[0] * 67U + (unsigned char)pair[1]) % LOG_HASHES;
}

LogReader *log_reader_new(void)
{
    LogReader *reader = NEW(LogReader, 1);
    reader->line_number = 1;
    reader->file.syntax = SYNTAX_LOG;
    reader->measured = (Measured){.step_ms = NAN,
                                  .tokens_per_gpu_s = NAN,
                                  .kv_tokens = NAN,
                                  .kv_bytes = NAN,
                                  .weight_bytes = NAN,
                                  .gpu_bytes = NAN,
                                  .oom_rank = -1,
                                  .oom_gpu = -1};
    for (int i = 0; log_rules[i].mark; i++)
        reader->rules_by_hash[hash_of(log_rules[i].mark)] |= (uint64_t)1 << i;
    return reader;
}

/* One pass finds every mark, by its first two bytes. A rule acts once on a line. */
static void apply_rules(LogReader *reader)
{
    uint64_t waiting = UINT64_MAX;
    for (const char *at = reader->line; *at; at++)
        for (uint64_t rules = reader->rules_by_hash[hash_of(at)] & waiting; rules;
             rules &= rules - 1) {
            int index = __builtin_ctzll(rules), length = 0;
            const LogRule *rule = &log_rules[index];
            while (rule->mark[length] && rule->mark[length] == at[length])
                length++;
            if (rule->mark[length])
                continue;
            waiting &= ~((uint64_t)1 << index);
            reader->frameworks |= 1 << rule->framework;
            if (rule->action)
                rule->action(reader, rule, at + length);
        }
}

static void end_line(LogReader *reader)
{
    reader->line[reader->length] = '\0';
    if (!log_continue_block(reader, reader->line))
        apply_rules(reader);
    reader->length = 0;
    reader->escape = IN_TEXT;
}

void log_reader_feed(LogReader *reader, const char *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        unsigned char c = bytes[i];
        if (c == '\n' || c == '\r') {
            end_line(reader);
            reader->line_number += c == '\n';
        } else if (c == '\033') {
            reader->escape = IN_ESCAPE;
        } else if (reader->escape == IN_ESCAPE) {
            reader->escape = c == '[' ? IN_SEQUENCE : IN_TEXT;
        } else if (reader->escape == IN_SEQUENCE) {
            reader->escape = c >= '@' ? IN_TEXT : IN_SEQUENCE;
        } else if (c == 0xA0 && reader->length && reader->line[reader->length - 1] == '\xC2') {
            reader->line[reader->length - 1] = ' '; /* a web page's non-breaking space */
        } else if (c && reader->length < LOG_MAX_LINE_BYTES) {
            reader->line[reader->length++] = c == '\t' ? ' ' : c;
        }
    }
}

/* One framework's log holds the lines of those that it is built on. */
static LogFramework framework_of(const LogReader *reader)
{
    static const LogFramework order[] = {LOG_TORCHTITAN, LOG_BRIDGE, LOG_NEMO,     LOG_MEGATRON,
                                         LOG_SGLANG,     LOG_VLLM,   LOG_DEEPSPEED};
    for (int i = 0; i < COUNT_OF(order); i++)
        if (reader->frameworks & 1 << order[i])
            return order[i];
    return LOG_UNKNOWN;
}

static double tokens_per_step(const LogReader *reader)
{
    return log_option(reader, "training.num_tokens_per_train_step",
                      log_option(reader, "training.global_batch_size", NAN) *
                          log_option(reader, "training.seq_len", NAN));
}

static void measure_step(LogReader *reader, Measured *measured)
{
    int kind = 0;
    while (kind < SERIES_COUNT && !reader->series[kind].kept)
        kind++;
    if (kind == SERIES_COUNT)
        return;
    double median = series_median(&reader->series[kind], &measured->steps);
    if (isnan(median))
        strings_add(&reader->file.warnings,
                    "the log times only the first step, which is the warm-up");
    if (kind == SERIES_TOKENS_PER_GPU_S) {
        measured->tokens_per_gpu_s = median;
        if (reader->file.gpus)
            measured->step_ms = 1000 * tokens_per_step(reader) / (median * reader->file.gpus);
    } else if (kind == SERIES_SAMPLES_PER_S) {
        measured->step_ms = 1000 * log_option(reader, "train_batch_size", NAN) / median;
    } else {
        measured->step_ms = median;
    }
}

static void list_ranks(const LogReader *reader, Measured *measured)
{
    for (int rank = 0; rank < reader->rank_count; rank++) {
        RankMemory memory = reader->ranks[rank];
        if (memory.allocated_bytes > 0 || memory.reserved_bytes > 0)
            APPEND(measured->ranks, measured->rank_count,
                   (RankMemory){rank, memory.allocated_bytes > 0 ? memory.allocated_bytes : NAN,
                                memory.reserved_bytes > 0 ? memory.reserved_bytes : NAN});
    }
}

static void count_gpus(LogReader *reader)
{
    LaunchFile *file = &reader->file;
    double world = log_option(reader, "world_size", 0);
    if (!file->gpus && world <= MEASURED_MAX_RANKS)
        file->gpus = world;
    if (file->gpus && file->gpus_per_node)
        file->nodes = (file->gpus + file->gpus_per_node - 1) / file->gpus_per_node;
}

void log_reader_finish(LogReader *reader, LaunchFile *file, Measured *measured)
{
    end_line(reader);
    log_continue_block(reader, NULL);
    count_gpus(reader);
    *measured = reader->measured;
    measured->framework = framework_of(reader);
    measure_step(reader, measured);
    list_ranks(reader, measured);
    *file = reader->file;
    for (int i = 0; i < SERIES_COUNT; i++)
        series_free(&reader->series[i]);
    names_free(&reader->names);
    free(reader->ranks);
    free(reader);
}

/* A script may quote a log's lines, in a comment or to search for them. */
bool log_recognises(const char *head)
{
    if (text_starts(head, "#!") || text_starts(head, "#SBATCH"))
        return false;
    LogReader *reader = log_reader_new();
    for (const char *line = head; *line;) {
        size_t length = strcspn(line, "\n");
        length += line[length] == '\n';
        if (line[strspn(line, " \t")] != '#' && !memmem(line, length, "grep ", strlen("grep ")))
            log_reader_feed(reader, line, length);
        line += length;
    }
    LaunchFile file;
    Measured measured;
    log_reader_finish(reader, &file, &measured);
    launch_free(&file);
    free(measured.ranks);
    return measured.framework != LOG_UNKNOWN || measured.out_of_memory;
}
