/* Reads PipeDream's graph.txt. Records are found by their "--" separators, not by lines, because a
 * copy from a browser may have lost its newlines. */
#include "base/alloc.h"
#include "base/text.h"
#include "read/pipedream_graph.h"

#include <ctype.h>
#include <string.h>

/* "FROM -- TO": an edge, unless it turns out to be a line of a log. */
typedef struct {
    char *from, *to;
    const char *start, *end;
    int line;
} NamedEdge;

typedef struct {
    Reading *reading;
    PipedreamGraph graph;
    Names ids;
    NamedEdge *pairs;
    int pair_count;
    int line;
    const char *line_end;
} GraphParser;

static bool recognises(const char *text)
{
    for (const char *key = text; (key = strstr(key, PIPEDREAM_FIRST_KEY)); key++) {
        const char *before = key;
        while (before > text && isblank((unsigned char)before[-1]))
            before--;
        if (before - text >= 2 && text_starts(before - 2, "--"))
            return true;
    }
    return false;
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

static const char *word_end(const char *at)
{
    return at + strcspn(at, " \t\n");
}

static bool is_separator(const char *word)
{
    return text_starts(word, "--") && word_end(word) == word + 2;
}

static const char *next_separator(const GraphParser *parser, const char *at)
{
    for (at = skip_blanks(at); at < parser->line_end; at = skip_blanks(word_end(at)))
        if (is_separator(at))
            return at;
    return NULL;
}

static bool looks_like_id(const char *word)
{
    return text_starts(word, "node") && isdigit((unsigned char)word[strlen("node")]);
}

/* The separator before the figures if what follows `at` is a description, else NULL. A description
 * may hold a separator of its own; an edge is followed by the id of the next record. */
static const char *end_of_description(const GraphParser *parser, const char *at)
{
    const char *separator = next_separator(parser, at);
    bool may_be_edge = looks_like_id(at) ||
                       (separator && skip_blanks(word_end(skip_blanks(word_end(at)))) == separator);
    for (; separator; separator = may_be_edge ? NULL : next_separator(parser, separator + 2))
        if (text_starts(skip_blanks(separator + 2), PIPEDREAM_FIRST_KEY))
            return separator;
    return NULL;
}

static bool take_node(GraphParser *parser, const char *id, const char *description, const char **at,
                      Error *error)
{
    PipedreamGraph *graph = &parser->graph;
    APPEND(graph->nodes, graph->node_count,
           (PipedreamNode){text_slice(id, word_end(id) - id),
                           text_trimmed(description, *at - description), .line = parser->line});
    PipedreamNode *node = &graph->nodes[graph->node_count - 1];
    int first = names_add(&parser->ids, node->id, graph->node_count - 1);
    if (first != graph->node_count - 1)
        return fail(error, "%.60s is repeated from line %d: ids must be unique", node->id,
                    graph->nodes[first].line);
    *at += 2;
    return pipedream_parse_figures(at, node, error);
}

/* A piece of a record must not pass for other text. */
static bool check_stray_word(const char *word, Error *error)
{
    if (text_starts(word, PIPEDREAM_FIRST_KEY) || text_starts(word, "parameter_size="))
        return fail(error, "expected 'ID -- DESCRIPTION -- %s=...'", PIPEDREAM_FIRST_KEY);
    const char *rest = text_skip_space(word_end(word));
    bool last = !*rest || (*rest == '-' && !*text_skip_space(rest + 1));
    size_t length = word_end(word) - word;
    if (last &&
        (looks_like_id(word) || (length <= 4 && !word[length] && !strncmp(word, "node", length))))
        return fail(error, "the file is truncated within a record");
    return true;
}

static bool parse_line(GraphParser *parser, const char *at, Error *error)
{
    const char *skipped = NULL;
    while ((at = skip_blanks(at)) < parser->line_end) {
        const char *word = at, *next = skip_blanks(word_end(word));
        if (!is_separator(next)) {
            if (!check_stray_word(word, error))
                return false;
            skipped = skipped ? skipped : word;
            at = next;
            continue;
        }
        const char *second = skip_blanks(next + 2);
        at = end_of_description(parser, second);
        if (at) {
            if (!take_node(parser, word, second, &at, error))
                return false;
            continue;
        }
        at = word_end(second);
        APPEND(parser->pairs, parser->pair_count,
               (NamedEdge){.from = text_slice(word, word_end(word) - word),
                           .to = text_slice(second, at - second),
                           .start = word,
                           .end = at,
                           .line = parser->line});
    }
    if (skipped)
        reading_skip(parser->reading, skipped, skipped + 1);
    parser->line += text_line_of(parser->line_end, at) - 1; /* the figures may have been wrapped */
    parser->line_end = at;
    return true;
}

static bool take_pair(GraphParser *parser, const NamedEdge *pair, Error *error)
{
    Edge edge = {names_find(&parser->ids, pair->from), names_find(&parser->ids, pair->to)};
    if (edge.from >= 0 && edge.to >= 0)
        APPEND(parser->graph.edges, parser->graph.edge_count, edge);
    else if (edge.from < 0 && edge.to < 0 && !looks_like_id(pair->from))
        reading_skip(parser->reading, pair->start, pair->end);
    else if (edge.from < 0 && edge.to < 0 && !looks_like_id(pair->to))
        return fail(error, "%.60s has no figures; is the file truncated?", pair->from);
    else if (!*pair->to)
        return fail(error, "the edge from %.60s has no end; is the file truncated?", pair->from);
    else
        return fail(error, "the edge %.60s -- %.60s names the unknown node %.60s%s", pair->from,
                    pair->to, edge.from < 0 ? pair->from : pair->to,
                    *pair->end ? "" : "; is the file truncated?");
    return true;
}

/* The edges come last and nothing marks their end: a cut-off file shows in the nodes left loose. */
static bool check_connected(const GraphParser *parser, Error *error)
{
    const PipedreamGraph *graph = &parser->graph;
    bool *fed = NEW(bool, graph->node_count), *feeds = NEW(bool, graph->node_count), ok = true;
    for (int e = 0; e < graph->edge_count; e++)
        feeds[graph->edges[e].from] = fed[graph->edges[e].to] = true;
    const PipedreamNode *unfed = NULL;
    bool has_input = false;
    for (int i = 0; ok && graph->node_count > 1 && i < graph->node_count; i++) {
        const PipedreamNode *node = &graph->nodes[i];
        bool input = text_starts(node->description, "Input");
        has_input |= input;
        if (input || fed[i] || node->forward_ms + node->backward_ms + node->activation_bytes == 0)
            continue;
        unfed = node;
        ok = feeds[i] || fail(error, "%s:%d: %.60s has no edges; is the file truncated?",
                              parser->reading->name, node->line, node->id);
    }
    if (ok && unfed && has_input)
        strings_add(&parser->reading->model->warnings,
                    "nothing feeds %.60s, which is no input; is the file truncated?", unfed->id);
    free(fed);
    free(feeds);
    return ok;
}

static bool parse(GraphParser *parser, Error *error)
{
    const char *name = parser->reading->name;
    for (const char *at = parser->reading->text; *at;) {
        parser->line++;
        parser->line_end = at + strcspn(at, "\n");
        if (!parse_line(parser, at, error))
            return fail_at(error, "%s:%d", name, parser->line);
        at = parser->line_end;
        if (*at == '\n')
            at++;
        else
            parser->line--;
    }
    for (int i = 0; i < parser->pair_count; i++)
        if (!take_pair(parser, &parser->pairs[i], error))
            return fail_at(error, "%s:%d", name, parser->pairs[i].line);
    return true;
}

static bool read_text(Reading *reading, Error *error)
{
    GraphParser parser = {reading};
    bool ok = parse(&parser, error) && pipedream_build(&parser.graph, reading, error) &&
              check_connected(&parser, error);
    for (int i = 0; i < parser.pair_count; i++) {
        free(parser.pairs[i].from);
        free(parser.pairs[i].to);
    }
    free(parser.pairs);
    names_free(&parser.ids);
    pipedream_graph_free(&parser.graph);
    return ok;
}

const Reader pipedream_reader = {.name = "pipedream",
                                 .description = "PipeDream graph.txt",
                                 .recognises = recognises,
                                 .read = read_text};
