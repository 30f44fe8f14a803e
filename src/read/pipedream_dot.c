/* Reads the DOT form of a PipeDream profile. */
#include "base/alloc.h"
#include "base/dot.h"
#include "base/dot_scan.h"
#include "base/text.h"
#include "read/pipedream_graph.h"

#include <string.h>

static bool recognises(const char *text)
{
    const char *start = dot_find(text);
    return start && strstr(start, "[" PIPEDREAM_FIRST_KEY);
}

static bool take_node(const DotNode *dot, PipedreamGraph *graph, Error *error)
{
    const char *at = strstr(dot->label, "[" PIPEDREAM_FIRST_KEY);
    if (!*dot->label || text_equal(dot->label, "\\N"))
        return fail(error, "an edge names the unknown node %.60s", dot->id);
    if (!at)
        return fail(error, "the label of %.60s has no " PIPEDREAM_FIRST_KEY, dot->id);
    if (dot->again_line)
        return fail(error, "%.60s is repeated on line %d: ids must be unique", dot->id,
                    dot->again_line);
    size_t length = at++ - dot->label;
    if (length >= 2 && text_starts(dot->label + length - 2, "\\n"))
        length -= 2;
    APPEND(
        graph->nodes, graph->node_count,
        (PipedreamNode){text_copy(dot->id), text_trimmed(dot->label, length), .line = dot->line});
    return pipedream_parse_figures(&at, &graph->nodes[graph->node_count - 1], error);
}

static bool read_dot(Reading *reading, Error *error)
{
    const char *start = dot_find(reading->text), *end;
    DotGraph dot;
    if (!dot_parse(reading->name, reading->text, start, &end, &dot, error))
        return false;
    reading_keep_only(reading, start, end);
    PipedreamGraph graph = {0};
    bool ok = true;
    for (int i = 0; ok && i < dot.node_count; i++)
        ok = take_node(&dot.nodes[i], &graph, error) ||
             fail_at(error, "%s:%d", reading->name, dot.nodes[i].line);
    for (int e = 0; e < dot.edge_count; e++)
        APPEND(graph.edges, graph.edge_count, (Edge){dot.edges[e].from, dot.edges[e].to});
    ok = ok && pipedream_build(&graph, reading, error);
    pipedream_graph_free(&graph);
    dot_free(&dot);
    return ok;
}

const Reader pipedream_dot_reader = {.name = "pipedream-dot",
                                     .description = "PipeDream DOT",
                                     .recognises = recognises,
                                     .read = read_dot};
