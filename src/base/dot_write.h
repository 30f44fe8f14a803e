/* Writes a directed graph in DOT. */
#ifndef STAGECUT_DOT_WRITE_H
#define STAGECUT_DOT_WRITE_H

#include "base/buffer.h"

/* A label is plain text, in lines: Graphviz will find no escape or entity in it. */
typedef struct DotWriter DotWriter;

DotWriter *dot_writer_new(const char *label);
/* The nodes that follow go in a new box. */
void dot_writer_cluster(DotWriter *writer, const char *label);
/* `id` is printable, holds no backslash or % and is unique. `color` is as in "#ff8000". */
void dot_writer_node(DotWriter *writer, const char *id, const char *label, const char *color);
/* `label` may be NULL. */
void dot_writer_edge(DotWriter *writer, const char *from, const char *to, const char *label);
/* Appends the graph to `out`, and frees the writer. */
void dot_writer_finish(DotWriter *writer, Buffer *out);

#endif
