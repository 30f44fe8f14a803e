/* What a reader of one format is, and what it is given. */
#ifndef STAGECUT_READER_H
#define STAGECUT_READER_H

#include "base/progress.h"
#include "read/document.h"
#include "read/source.h"

typedef struct Reader Reader;

typedef struct Reading {
    const char *name; /* of the file, for messages */
    const char *text; /* all of it: UTF-8, with \n for line ends */
    const Settings *settings;
    Document *document;
    Model *model; /* the document's: empty at first */
    int skipped_lines;
    const char *first_skipped;
    /* For a large trace or log only: `text` is then its head, untidied, and this holds the rest. */
    Source *rest;
    const Progress *progress;
    size_t length; /* of `text`, where `rest` follows it */
    bool crlf;     /* the file ended its lines so */
    /* Takes a launch file or a log; NULL where only a model will do. */
    bool (*open_job)(const Reader *reader, struct Reading *reading, Document *document,
                     Error *error);
    const char *path;        /* that was opened; NULL for text from elsewhere */
    long first_skipped_line; /* of what lay beyond the head, if nothing before was skipped */
} Reading;

struct Reader {
    const char *name;
    const char *description;
    bool (*recognises)(const char *text);
    /* Adds to the model and calls model_finish(). An error begins with the file and the place. */
    bool (*read)(Reading *reading, Error *error);
    unsigned traits; /* that its models have: for the settings that it heeds */
};

extern const Reader saved_reader, pipedream_reader, pipedream_dot_reader, torchviz_reader,
    config_reader, layer_table_reader, table_reader, trace_reader, index_reader;

/* Notes that this part of the text is no part of the content, so that the user is told. */
void reading_skip(Reading *reading, const char *from, const char *to);
/* The same for all but this part. */
void reading_keep_only(Reading *reading, const char *from, const char *to);
/* Adds the warning about all that was skipped, if anything was. */
void reading_report_skipped(const Reading *reading, Strings *warnings);
/* The opening brace of the first JSON object that starts a line and is followed by this key, given
 * with its quotes; or NULL. */
const char *reading_find_json(const char *text, const char *quoted_key);

#endif
