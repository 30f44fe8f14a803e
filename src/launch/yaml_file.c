#include "launch/yaml_file.h"

#include "base/alloc.h"
#include "base/text.h"

#include <string.h>
#include <yaml.h>

enum { MAX_NAME_BYTES = 512, MAX_WORK_MB = 32 };

/* The options that a node made are [first, end), and their names begin with `name`. */
typedef struct {
    char *anchor, *name, *value;
    int first, end;
    bool mapping;
} YamlAnchor;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    int *offsets; /* of each character, which is what libyaml counts */
    size_t characters;
    int end; /* of the last thing read */
    int depth;
    YamlAnchor *anchors;
    int anchor_count;
    LaunchFile *file;
    Error *error;
} Walk;

/* A node's own value: NULL for null and for a mapping. */
typedef struct {
    char *text;
    bool mapping;
} YamlValue;

static bool read_node(Walk *walk, const char *name, int level, YamlValue *value);

static bool refuse(Walk *walk, const char *fault)
{
    return fail(walk->error, "line %zu: %s", walk->event.start_mark.line + 1, fault);
}

static int offset_of(const Walk *walk, yaml_mark_t mark)
{
    return walk->offsets[MIN(mark.index, walk->characters)];
}

static bool advance(Walk *walk)
{
    yaml_event_delete(&walk->event);
    if (!yaml_parser_parse(&walk->parser, &walk->event))
        return fail(walk->error, "line %zu: bad YAML: %s", walk->parser.problem_mark.line + 1,
                    walk->parser.problem ? walk->parser.problem : "unreadable");
    return true;
}

static bool spend(Walk *walk, const char *name, const char *value)
{
    walk->file->work += sizeof(LaunchOption) + strlen(name) + (value ? strlen(value) : 0);
    if (strlen(name) > MAX_NAME_BYTES)
        return refuse(walk, "a key longer than 512 bytes");
    if (walk->file->option_count >= LAUNCH_MAX_OPTIONS)
        return refuse(walk, "more than 20000 keys");
    return walk->file->work < MAX_WORK_MB << 20 || refuse(walk, "its aliases make more than 32 MB");
}

static char *joined(const char *prefix, const char *key)
{
    /* Megatron's own configs list flags below MODEL_ARGS. */
    if (text_starts(key, "--"))
        return text_copy(key + 2);
    return text_format("%s%s%s", prefix, *prefix && *key ? "." : "", key);
}

static char *scalar_text(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return text_copy(text);
    if (!*text || launch_among(text, "null Null NULL ~"))
        return NULL;
    if (launch_among(text, "True TRUE"))
        return text_copy("true");
    return text_copy(launch_among(text, "False FALSE") ? "false" : text);
}

static bool read_alias(Walk *walk, const char *name, YamlValue *value)
{
    int a = walk->anchor_count - 1;
    while (a >= 0 && !text_equal(walk->anchors[a].anchor, (char *)walk->event.data.alias.anchor))
        a--;
    if (a < 0)
        return refuse(walk, "an alias has no anchor before it");
    const YamlAnchor *anchor = &walk->anchors[a];
    walk->file->work += 8 * (walk->anchor_count - a);
    *value = (YamlValue){text_copy(anchor->value), anchor->mapping};
    for (int i = anchor->first; i < anchor->end; i++) {
        LaunchOption copy = walk->file->options[i];
        const char *rest =
            copy.name + (text_starts(copy.name, anchor->name) ? strlen(anchor->name) : 0);
        char *renamed = joined(name, rest + (*rest == '.'));
        LaunchOption *option = launch_add(walk->file, copy.kind, renamed, copy.value, 0);
        free(renamed);
        copy.name = option->name;
        copy.value = option->value;
        copy.follows = true;
        *option = copy;
        if (!spend(walk, option->name, option->value))
            return false;
    }
    return true;
}

/* Keys that are merged in go before the mapping's own, which win. */
static void move_before(LaunchFile *file, int first, int merged)
{
    int own = merged - first, count = file->option_count - merged;
    if (!own || !count)
        return;
    file->work += (own + count) * sizeof *file->options / 8;
    LaunchOption *moved = COPY(file->options + merged, count);
    memmove(file->options + first + count, file->options + first, own * sizeof *moved);
    memcpy(file->options + first, moved, count * sizeof *moved);
    free(moved);
}

static bool read_entry(Walk *walk, const char *name, Span name_at, OptionStyle style)
{
    int start = offset_of(walk, walk->event.start_mark);
    YamlValue value = {0};
    bool alias = walk->event.type == YAML_ALIAS_EVENT, ok = read_node(walk, name, 0, &value);
    LaunchOption *option =
        launch_add(walk->file, value.mapping ? OPTION_SECTION : OPTION_FLAG, name, NULL, 0);
    option->value = value.text;
    option->name_at = name_at;
    option->value_at = (Span){start, MAX(start, walk->end)};
    option->style = style;
    option->follows = alias;
    return ok && spend(walk, name, value.text);
}

static bool read_merge(Walk *walk, const char *name, int first)
{
    int merged = walk->file->option_count, anchors = walk->anchor_count;
    bool listed = walk->event.type == YAML_SEQUENCE_START_EVENT, ok = !listed || advance(walk);
    while (ok && walk->event.type != YAML_SEQUENCE_END_EVENT) {
        YamlValue value = {0};
        ok = read_node(walk, name, 0, &value);
        free(value.text);
        /* Moving would leave the ranges of anchors behind. */
        if (anchors == walk->anchor_count && (!anchors || walk->anchors[anchors - 1].end <= first))
            move_before(walk->file, first, merged);
        merged = walk->file->option_count;
        if (!listed)
            break;
        ok = ok && advance(walk);
    }
    return ok;
}

static bool read_mapping(Walk *walk, const char *prefix)
{
    bool flow = walk->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE, ok;
    int first = walk->file->option_count;
    while ((ok = advance(walk)) && walk->event.type != YAML_MAPPING_END_EVENT) {
        if (walk->event.type != YAML_SCALAR_EVENT)
            return refuse(walk, "a key is not plain text");
        const char *key = (const char *)walk->event.data.scalar.value;
        bool merges = text_equal(key, "<<");
        char *name = joined(prefix, key);
        Span name_at = {offset_of(walk, walk->event.start_mark),
                        offset_of(walk, walk->event.end_mark)};
        ok = spend(walk, name, NULL) && advance(walk) &&
             (merges ? read_merge(walk, prefix, first)
                     : read_entry(walk, name, name_at, flow ? STYLE_INLINE : STYLE_BLOCK));
        free(name);
        if (!ok)
            return false;
    }
    if (flow)
        walk->end = offset_of(walk, walk->event.end_mark);
    return ok;
}

static bool read_sequence(Walk *walk, const char *name, int level, YamlValue *value)
{
    bool flow = walk->event.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE, ok = true;
    Buffer items = {0};
    for (int i = 0; ok && (ok = advance(walk)) && walk->event.type != YAML_SEQUENCE_END_EVENT;
         i++) {
        char *item_name = text_format("%s.%d", name, i);
        YamlValue item = {0};
        ok = read_node(walk, item_name, level + 1, &item) && spend(walk, "", item.text);
        if (item.text)
            buffer_printf(&items, "%s%s", !items.length ? "" : level ? "," : " ", item.text);
        free(item.text);
        free(item_name);
    }
    if (flow)
        walk->end = offset_of(walk, walk->event.end_mark);
    value->text = text_copy(buffer_text(&items));
    buffer_free(&items);
    return ok;
}

static char *anchor_of(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return text_copy((char *)event->data.scalar.anchor);
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return text_copy((char *)event->data.sequence_start.anchor);
    return event->type == YAML_MAPPING_START_EVENT
               ? text_copy((char *)event->data.mapping_start.anchor)
               : NULL;
}

/* From its first event to its last. */
static bool read_node(Walk *walk, const char *name, int level, YamlValue *value)
{
    if (walk->depth >= LAUNCH_MAX_DEPTH)
        return refuse(walk, "nested deeper than 64 levels");
    YamlAnchor anchor = {.anchor = anchor_of(&walk->event), .first = walk->file->option_count};
    yaml_event_type_t type = walk->event.type;
    bool ok = true;
    walk->depth++;
    walk->end = offset_of(walk, walk->event.end_mark);
    value->mapping = type == YAML_MAPPING_START_EVENT;
    if (type == YAML_SCALAR_EVENT)
        value->text = scalar_text(&walk->event);
    else if (type == YAML_ALIAS_EVENT)
        ok = read_alias(walk, name, value);
    else if (type == YAML_SEQUENCE_START_EVENT)
        ok = read_sequence(walk, name, level, value);
    else
        ok = value->mapping ? read_mapping(walk, name) : refuse(walk, "the document is empty");
    walk->depth--;
    if (anchor.anchor) {
        anchor.name = text_copy(name);
        anchor.value = text_copy(value->text);
        anchor.end = walk->file->option_count;
        anchor.mapping = value->mapping;
        APPEND(walk->anchors, walk->anchor_count, anchor);
    }
    return ok;
}

bool yaml_file_read(const char *text, LaunchFile *file, Error *error)
{
    size_t length = strlen(text);
    Walk walk = {.offsets = NEW(int, length + 1), .file = file, .error = error};
    for (size_t i = 0; i < length; i++)
        if ((text[i] & 0xC0) != 0x80)
            walk.offsets[walk.characters++] = i;
    walk.offsets[walk.characters] = length;
    file->work += 8 * length;
    if (!yaml_parser_initialize(&walk.parser))
        abort();
    yaml_parser_set_input_string(&walk.parser, (const unsigned char *)text, length);
    bool ok = true;
    /* The stream's start, the document's, and the first node. */
    for (int i = 0; ok && i < 3; i++)
        ok = advance(&walk);
    ok = ok && read_entry(&walk, "", (Span){0}, STYLE_BLOCK);
    for (int i = 0; i < walk.anchor_count; i++) {
        free(walk.anchors[i].anchor);
        free(walk.anchors[i].name);
        free(walk.anchors[i].value);
    }
    free(walk.anchors);
    free(walk.offsets);
    yaml_event_delete(&walk.event);
    yaml_parser_delete(&walk.parser);
    return ok;
}
