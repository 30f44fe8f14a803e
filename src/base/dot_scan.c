#include "base/dot_scan.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_DEPTH = 32,
    MOST_ATTRIBUTES = 200,
    MOST_EDGES = 8000000,
    LONGEST_TOKEN = 1 << 16,
    MOST_LISTED_NODES = 2000,
    LONGEST_CHAIN = 500
};

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.' || (unsigned char)c >= 0x80;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at = text_skip_space(at);
        if (text_starts(at, "//") || *at == '#') {
            at += strcspn(at, "\n");
        } else if (text_starts(at, "/*")) {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

static const char *token_end(const char *at)
{
    if (*at == '"') {
        for (at++; *at && *at != '"'; at++)
            at += *at == '\\' && at[1];
        return at + (*at != '\0');
    }
    if (!in_word(*at))
        return at + (text_starts(at, "->") ? 2 : *at != '\0');
    while (in_word(*at))
        at++;
    return at;
}

static const char *next_token(const char *at)
{
    return skip_blanks(token_end(at));
}

const char *dot_find(const char *text)
{
    for (const char *at = text; (at = strcasestr(at, "digraph")); at++) {
        const char *next = text_skip_space(at + strlen("digraph"));
        if ((at > text && in_word(at[-1])) || in_word(at[strlen("digraph")]))
            continue;
        if (*next == '"' || in_word(*next))
            next = text_skip_space(token_end(next));
        if (*next == '{')
            return at;
    }
    return NULL;
}

const char *dot_scan_end(const char *start)
{
    int depth = 0;
    for (const char *at = start; *at; at = next_token(at)) {
        depth += *at == '{';
        if (*at == '}' && --depth == 0)
            return at + 1;
    }
    return NULL;
}

/* cgraph gives every node a slot for every attribute. */
static bool note_attribute(Names *names, Strings *keys, const char *token, Error *error)
{
    char *key = text_slice(token, token_end(token) - token);
    if (names_add(names, key, keys->count) == keys->count)
        APPEND(keys->items, keys->count, key);
    else
        free(key);
    return keys->count <= MOST_ATTRIBUTES ||
           fail(error, "more than %d kinds of attribute", MOST_ATTRIBUTES);
}

bool dot_scan_limits(const char *start, const char *end, const char **at, Error *error)
{
    Names names = {0};
    Strings keys = {0};
    int depth = 0, edges = 0, listed = 0;
    bool ok = true, in_list = false;
    char previous = 0;
    for (const char *next = start; ok && next < end; previous = **at) {
        *at = next;
        next = next_token(next);
        depth += (**at == '{') - (**at == '}');
        bool is_edge = text_starts(*at, "->");
        in_list = **at == '[' || (in_list && **at != ']');
        if (next < end && next - *at > LONGEST_TOKEN)
            ok = fail(error, "a name, label or comment is longer than %d bytes", LONGEST_TOKEN);
        else if (**at == ',' && !in_list && ++listed > MOST_LISTED_NODES)
            ok = fail(error, "too many nodes in lists with commas: write each edge by itself");
        else if (depth > MOST_DEPTH)
            ok = fail(error, "subgraphs are nested more than %d deep", MOST_DEPTH);
        else if (is_edge && ++edges > MOST_EDGES)
            ok = fail(error, "more than %d edges", MOST_EDGES);
        else if (is_edge && previous == '}' && (*next == '{' || text_starts(next, "subgraph")))
            ok = fail(error, "an edge between two groups of nodes: write each edge by itself");
        else if (*next == '=' && next < end)
            ok = note_attribute(&names, &keys, *at, error);
    }
    names_free(&names);
    strings_free(&keys);
    return ok;
}

static bool is_id(const char *token)
{
    return *token == '"' || in_word(*token);
}

/* From a node: the token after the last node of its chain. */
static const char *chain_end(const char *node)
{
    const char *at = next_token(node);
    while ((text_starts(at, "->") || *at == ':') && is_id(next_token(at)))
        at = next_token(next_token(at));
    return at;
}

static const char *attributes_end(const char *at)
{
    for (bool in_list = false; *at && (in_list || *at == '['); at = next_token(at))
        in_list = *at != ']';
    return at;
}

void dot_scan_split_chains(const char *start, const char *end, Buffer *out)
{
    const char *copied = start, *attributes = start, *after = start;
    int edges = 0;
    for (const char *at = start; at < end; at = next_token(at)) {
        if (!text_starts(at, "->"))
            continue;
        const char *node = next_token(at);
        if (at >= attributes) {
            attributes = chain_end(node);
            after = attributes_end(attributes);
            edges = 0;
        }
        if (++edges < LONGEST_CHAIN || !text_starts(next_token(node), "->"))
            continue;
        buffer_add(out, copied, token_end(node) - copied);
        buffer_add(out, attributes, after - attributes);
        buffer_putc(out, ';');
        copied = node;
        edges = 0;
    }
    buffer_add(out, copied, end - copied);
}

static int node_named(const Names *ids, const char *token)
{
    size_t length = token_end(token) - token, quotes = *token == '"' && length >= 2;
    char *id = text_slice(token + quotes, length - 2 * quotes);
    int node = names_find(ids, id);
    free(id);
    return node;
}

void dot_scan_lines(const char *start, const char *end, int first_line, DotGraph *graph)
{
    Names ids = {0};
    for (int i = 0; i < graph->node_count; i++)
        names_add(&ids, graph->nodes[i].id, i);
    bool *declared = NEW(bool, graph->node_count), in_list = false, after_arrow = false;
    int line = first_line;
    for (const char *at = start, *next; at < end; at = next) {
        next = next_token(at);
        in_list = *at == '[' || (in_list && *at != ']');
        int index = in_list ? -1 : node_named(&ids, at);
        if (index >= 0) {
            DotNode *node = &graph->nodes[index];
            bool statement = *next == '[' && !after_arrow;
            if (statement && declared[index])
                node->again_line = line;
            else if (statement || !node->line)
                node->line = line;
            declared[index] |= statement;
        }
        after_arrow = text_starts(at, "->");
        line += text_line_of(at, next) - 1;
    }
    free(declared);
    names_free(&ids);
}
