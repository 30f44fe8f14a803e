/* The state of a log as it is read, and what the files of this folder ask of each other. */
#ifndef STAGECUT_LOG_READER_H
#define STAGECUT_LOG_READER_H

#include "base/names.h"
#include "launch/log.h"
#include "launch/log/series.h"

enum { LOG_MAX_LINE_BYTES = 65536, LOG_MAX_RULES = 64, LOG_HASHES = 4096 };

/* Where a step's time may come from, the most trusted first. */
typedef enum {
    SERIES_ITERATION_MS,
    SERIES_STEP_MS,
    SERIES_TOKENS_PER_GPU_S,
    SERIES_SAMPLES_PER_S,
    SERIES_COUNT,
} SeriesKind;

/* A config that is printed over many lines. */
typedef struct {
    enum { BLOCK_NONE, BLOCK_JSON, BLOCK_YAML } kind;
    char prefix[64]; /* that the launcher puts before each line of its process */
    Buffer text;
} Block;

struct LogReader {
    char line[LOG_MAX_LINE_BYTES + 1]; /* without colour codes */
    int length;
    enum { IN_TEXT, IN_ESCAPE, IN_SEQUENCE } escape;
    long line_number;
    uint64_t rules_by_hash[LOG_HASHES];

    LaunchFile file;
    Names names;
    Block block;
    int commands_read, blocks_read;
    unsigned frameworks; /* a bit for each whose lines were seen */
    Series series[SERIES_COUNT];
    RankMemory *ranks; /* indexed by rank; zero where not reported */
    int rank_count;
    Measured measured;
};

typedef struct LogRule LogRule;

/* `rest` is what follows the rule's mark in the line. */
typedef void LogAction(LogReader *reader, const LogRule *rule, const char *rest);

struct LogRule {
    const char *mark;
    LogFramework framework; /* that this line shows; may be LOG_UNKNOWN */
    LogAction *action;      /* may be NULL */
    const char *name;       /* of an option, or what else the action needs */
    float scale;            /* from the unit in the log to ours */
    SeriesKind series;
};

/* dialects.c; ends with a NULL mark. */
extern const LogRule log_rules[];

/* lines.c */

/* The number at `text`, after any spaces, with or without commas for thousands; else NAN. */
double log_number(const char *text);
/* The number after `label` in `text`; else NAN. */
double log_number_after(const char *text, const char *label);
/* The rank that the line's prefix names, or -1. */
int log_rank(const LogReader *reader);
int log_prefix_length(const char *line);

/* logged_options.c */

void log_set(LogReader *reader, const char *name, const char *value);
void log_set_number(LogReader *reader, const char *name, double value);
/* Its value; else `otherwise`. */
double log_option(const LogReader *reader, const char *name, double otherwise);
LogAction log_word, log_fields, log_dotted_line, log_command, log_open_block, log_mesh;
/* True if the line belongs to the open block. NULL closes it. */
bool log_continue_block(LogReader *reader, const char *line);

#endif
