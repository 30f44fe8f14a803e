#include "base/dot_write.h"

#include "base/alloc.h"
#include "base/text.h"

/* cgraph would write the clusters in the order of their names' addresses. */
struct DotWriter {
    Buffer text;
    int cluster_count;
    bool in_cluster;
};

static void put_id(Buffer *text, const char *id)
{
    buffer_putc(text, '"');
    for (; *id; id++)
        buffer_add(text, *id == '"' ? "\\\"" : id, 1 + (*id == '"'));
    buffer_putc(text, '"');
}

static void put_label(Buffer *text, const char *label)
{
    buffer_puts(text, "label=\"");
    while (*label) {
        uint32_t character = text_next(&label);
        if (character == '\n')
            buffer_puts(text, "\\n");
        else if (character == '\\' || character == '"')
            buffer_printf(text, "\\%c", (char)character);
        else if (character == '&')
            buffer_puts(text, "&amp;");
        else
            text_put(text, text_is_control(character) ? '?' : character);
    }
    buffer_putc(text, '"');
}

static void leave_cluster(DotWriter *writer)
{
    buffer_puts(&writer->text, writer->in_cluster ? "\t}\n" : "");
    writer->in_cluster = false;
}

DotWriter *dot_writer_new(const char *label)
{
    DotWriter *writer = NEW(DotWriter, 1);
    buffer_puts(&writer->text, "digraph stagecut {\n\tgraph [");
    put_label(&writer->text, label);
    buffer_puts(&writer->text, ", labelloc=t];\n\tnode [shape=box, style=filled];\n");
    return writer;
}

void dot_writer_cluster(DotWriter *writer, const char *label)
{
    leave_cluster(writer);
    buffer_printf(&writer->text, "\tsubgraph cluster_%d {\n\t\tgraph [", writer->cluster_count++);
    put_label(&writer->text, label);
    buffer_puts(&writer->text, "];\n");
    writer->in_cluster = true;
}

void dot_writer_node(DotWriter *writer, const char *id, const char *label, const char *color)
{
    buffer_puts(&writer->text, "\t\t");
    put_id(&writer->text, id);
    buffer_printf(&writer->text, " [fillcolor=\"%s\", ", color);
    put_label(&writer->text, label);
    buffer_puts(&writer->text, "];\n");
}

void dot_writer_edge(DotWriter *writer, const char *from, const char *to, const char *label)
{
    leave_cluster(writer);
    buffer_putc(&writer->text, '\t');
    put_id(&writer->text, from);
    buffer_puts(&writer->text, " -> ");
    put_id(&writer->text, to);
    if (label) {
        buffer_puts(&writer->text, " [");
        put_label(&writer->text, label);
        buffer_putc(&writer->text, ']');
    }
    buffer_puts(&writer->text, ";\n");
}

void dot_writer_finish(DotWriter *writer, Buffer *out)
{
    leave_cluster(writer);
    buffer_printf(out, "%s}\n", writer->text.data);
    buffer_free(&writer->text);
    free(writer);
}
