#include "base/dot.h"

#include "base/alloc.h"
#include "base/dot_scan.h"
#include "base/text.h"

#include <cgraph.h>
#include <string.h>

static const char *attribute(void *object, const char *name)
{
    const char *value = agget(object, (char *)name);
    return value ? value : "";
}

static int compare_sequence(const void *a, const void *b)
{
    return (int)AGSEQ(*(Agedge_t *const *)a) - (int)AGSEQ(*(Agedge_t *const *)b);
}

static void copy_graph(Agraph_t *source, DotGraph *graph)
{
    Agedge_t **edges = NULL;
    int edge_count = 0;
    int *index_of = NEW(int, agnnodes(source) ? AGSEQ(aglstnode(source)) + 1 : 1);
    for (Agnode_t *node = agfstnode(source); node; node = agnxtnode(source, node)) {
        index_of[AGSEQ(node)] = graph->node_count;
        APPEND(graph->nodes, graph->node_count,
               (DotNode){text_copy(agnameof(node)), text_copy(attribute(node, "label")),
                         text_copy(attribute(node, "fillcolor"))});
        for (Agedge_t *edge = agfstout(source, node); edge; edge = agnxtout(source, edge))
            APPEND(edges, edge_count, edge);
    }
    if (edge_count)
        qsort(edges, edge_count, sizeof *edges, compare_sequence);
    for (int e = 0; e < edge_count; e++)
        APPEND(graph->edges, graph->edge_count,
               (DotEdge){index_of[AGSEQ(agtail(edges[e]))], index_of[AGSEQ(aghead(edges[e]))],
                         text_equal(attribute(edges[e], "dir"), "none")});
    free(edges);
    free(index_of);
}

/* cgraph's line numbers leave out the newlines within quotes. */
static int true_line(const char *source, long counted)
{
    bool quoted = false;
    const char *at = source;
    for (; *at && counted > 1; at++) {
        if (*at == '\\' && at[1] == '"')
            at++;
        else if (*at == '"')
            quoted = !quoted;
        counted -= *at == '\n' && !quoted;
    }
    return text_line_of(source, at);
}

static void explain_failure(const char *name, const char *source, int first_line, Error *error)
{
    char *said = aglasterr();
    const char *line = said ? strstr(said, "in line ") : NULL;
    const char *near = said ? strstr(said, " near ") : NULL;
    int at = line ? true_line(source, strtol(line + strlen("in line "), NULL, 10)) : 1;
    error_set(error, STATUS_BAD_INPUT, "%s:%d: bad DOT syntax%.*s", name, first_line + at - 1,
              near ? MIN(60, (int)strcspn(near, "\n")) : 0, near ? near : "");
    free(said);
}

bool dot_parse(const char *name, const char *text, const char *start, const char **end,
               DotGraph *graph, Error *error)
{
    *graph = (DotGraph){0};
    *end = dot_scan_end(start);
    if (!*end)
        return fail(error, "%s:%d: the file is truncated: the digraph has no closing brace", name,
                    text_line_of(text, text + strlen(text) - 1));
    const char *excess;
    if (!dot_scan_limits(start, *end, &excess, error))
        return fail_at(error, "%s:%d", name, text_line_of(text, excess));
    int first_line = text_line_of(text, start);
    Buffer statements = {0};
    buffer_puts(&statements, "#line 1\n");
    dot_scan_split_chains(start, *end, &statements);
    char *source = buffer_take(&statements);
    agseterr(AGMAX);
    agreseterrors();
    Agraph_t *parsed = agmemread(source);
    /* A graph can come back from a failed parse, with part of the input missing. */
    bool ok = parsed && agerrors() == 0;
    if (ok) {
        copy_graph(parsed, graph);
        dot_scan_lines(start, *end, first_line, graph);
    } else {
        explain_failure(name, strchr(source, '\n') + 1, first_line, error);
    }
    /* Input that the parser left would turn up in the next graph. */
    for (; parsed; parsed = agmemread(""))
        agclose(parsed);
    while ((parsed = agmemread("")))
        agclose(parsed);
    free(source);
    return ok;
}

void dot_free(DotGraph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        free(graph->nodes[i].id);
        free(graph->nodes[i].label);
        free(graph->nodes[i].fillcolor);
    }
    free(graph->nodes);
    free(graph->edges);
    *graph = (DotGraph){0};
}
