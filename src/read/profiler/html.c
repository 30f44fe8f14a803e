#include "read/profiler/html.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"

#include <string.h>
#include <strings.h>

typedef enum { TAG_NONE, TAG_INLINE, TAG_LINE, TAG_ROW, TAG_CELL } TagKind;

enum { LONGEST_TAG = 2000 };

static const struct {
    const char *name;
    TagKind kind;
} tags[] = {
    {"a", TAG_INLINE},    {"b", TAG_INLINE},      {"i", TAG_INLINE},     {"u", TAG_INLINE},
    {"em", TAG_INLINE},   {"strong", TAG_INLINE}, {"span", TAG_INLINE},  {"font", TAG_INLINE},
    {"code", TAG_INLINE}, {"tt", TAG_INLINE},     {"samp", TAG_INLINE},  {"mark", TAG_INLINE},
    {"html", TAG_INLINE}, {"body", TAG_INLINE},   {"thead", TAG_INLINE}, {"tbody", TAG_INLINE},
    {"br", TAG_LINE},     {"p", TAG_LINE},        {"div", TAG_LINE},     {"pre", TAG_LINE},
    {"table", TAG_LINE},  {"details", TAG_LINE},  {"summary", TAG_LINE}, {"blockquote", TAG_LINE},
    {"tr", TAG_ROW},      {"td", TAG_CELL},       {"th", TAG_CELL},
};

static const char *const entities[][2] = {
    {"&lt;", "<"},   {"&gt;", ">"},   {"&amp;", "&"}, {"&quot;", "\""},
    {"&nbsp;", " "}, {"&#160;", " "}, {"&#39;", "'"}, {"&#x27;", "'"},
};

/* If a tag starts at *at, moves past it. */
static TagKind take_tag(const char **at)
{
    const char *name = *at + 1 + ((*at)[1] == '/');
    for (int i = 0; **at == '<' && i < COUNT_OF(tags); i++) {
        size_t length = strlen(tags[i].name);
        if (strncasecmp(name, tags[i].name, length) != 0 || !strchr(" />", name[length]))
            continue;
        const char *end = memchr(name, '>', strnlen(name, LONGEST_TAG));
        if (!end)
            break;
        *at = end + 1;
        return tags[i].kind;
    }
    return TAG_NONE;
}

static bool take_entity(const char **at, Buffer *text)
{
    for (int i = 0; **at == '&' && i < COUNT_OF(entities); i++)
        if (text_starts(*at, entities[i][0])) {
            buffer_puts(text, entities[i][1]);
            *at += strlen(entities[i][0]);
            return true;
        }
    return false;
}

static bool has_markup(const char *html)
{
    for (const char *at = html; (at = strchr(at, '<')); at++)
        if (take_tag(&at) != TAG_NONE)
            return true;
    return strstr(html, "&nbsp;") || strstr(html, "&lt;");
}

char *html_to_text(const char *html)
{
    if (!has_markup(html))
        return NULL;
    Buffer text = {0};
    buffer_add(&text, "", 0);
    bool in_row = false;
    for (const char *at = html; *at;) {
        bool closes = at[1] == '/';
        TagKind kind = take_tag(&at);
        in_row = kind == TAG_ROW ? !closes : in_row;
        bool ends_line = kind == TAG_ROW || (kind == TAG_LINE && !in_row);
        if (ends_line && (*at != '\n' || in_row) && text.length &&
            text.data[text.length - 1] != '\n') {
            buffer_putc(&text, '\n');
        } else if (kind == TAG_CELL && !closes) {
            buffer_puts(&text, " | ");
        } else if (kind == TAG_NONE && !take_entity(&at, &text)) {
            buffer_add(&text, in_row && *at == '\n' ? " " : at, 1);
            at++;
        }
    }
    return buffer_take(&text);
}
