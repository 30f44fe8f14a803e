#include "base/dot_write.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

#include <cgraph.h>
#include <stdio.h>

struct DotWriter {
    Agraph_t *graph, *cluster;
    int cluster_count;
};

static void declare(Agraph_t *graph, int kind, const char *name, const char *value)
{
    agattr(graph, kind, (char *)name, (char *)value);
}

static void set_label(void *object, const char *label)
{
    Buffer text = {0};
    while (*label) {
        uint32_t character = text_next(&label);
        if (character == '\n')
            buffer_puts(&text, "\\n");
        else if (character == '\\')
            buffer_puts(&text, "\\\\");
        else if (character == '&')
            buffer_puts(&text, "&amp;");
        else
            text_put(&text, text_is_control(character) ? '?' : character);
    }
    agset(object, "label", (char *)buffer_text(&text));
    buffer_free(&text);
}

DotWriter *dot_writer_new(const char *label)
{
    DotWriter *writer = NEW(DotWriter, 1);
    Agraph_t *graph = writer->graph = writer->cluster = agopen("stagecut", Agdirected, NULL);
    declare(graph, AGRAPH, "label", "");
    declare(graph, AGRAPH, "labelloc", "t");
    declare(graph, AGNODE, "label", "");
    declare(graph, AGNODE, "fillcolor", "white");
    declare(graph, AGNODE, "shape", "box");
    declare(graph, AGNODE, "style", "filled");
    declare(graph, AGEDGE, "label", "");
    set_label(graph, label);
    return writer;
}

void dot_writer_cluster(DotWriter *writer, const char *label)
{
    Label name = label_of("cluster_%d", writer->cluster_count++);
    writer->cluster = agsubg(writer->graph, name.text, 1);
    set_label(writer->cluster, label);
}

void dot_writer_node(DotWriter *writer, const char *id, const char *label, const char *color)
{
    Agnode_t *node = agnode(writer->cluster, (char *)id, 1);
    set_label(node, label);
    agset(node, "fillcolor", (char *)color);
}

void dot_writer_edge(DotWriter *writer, const char *from, const char *to, const char *label)
{
    Agraph_t *graph = writer->graph;
    Agedge_t *edge =
        agedge(graph, agnode(graph, (char *)from, 1), agnode(graph, (char *)to, 1), NULL, 1);
    if (label)
        set_label(edge, label);
}

bool dot_writer_finish(DotWriter *writer, Buffer *out, Error *error)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    bool ok = stream && agwrite(writer->graph, stream) == 0;
    ok = stream && fclose(stream) == 0 && ok;
    if (ok)
        buffer_add(out, text, length);
    free(text);
    agclose(writer->graph);
    free(writer);
    return ok || fail(error, "cgraph could not write the graph");
}
