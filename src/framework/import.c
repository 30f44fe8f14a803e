#include "framework/import.h"

#include "base/alloc.h"
#include "base/rule.h"
#include "base/text.h"
#include "framework/option_names.h"
#include "settings/mesh.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

const Variable *import_variable(const Import *import, const char *name)
{
    for (int i = 0; i < import->count; i++)
        if (text_equal(import->variables[i].name, name))
            return &import->variables[i];
    return NULL;
}

double import_value(const Import *import, const char *name)
{
    const Variable *variable = import_variable(import, name);
    return variable ? variable->value : NAN;
}

const char *import_text(const Import *import, const char *name)
{
    const Variable *variable = import_variable(import, name);
    return variable && variable->option && !variable->option->unknown ? variable->option->value
                                                                      : NULL;
}

static Variable *assign(Import *import, const char *name, double value, const LaunchOption *option)
{
    Variable *variable = (Variable *)import_variable(import, name);
    if (!variable) {
        APPEND(import->variables, import->count, (Variable){.name = text_copy(name)});
        variable = &import->variables[import->count - 1];
    }
    if (!variable->preset) {
        variable->value = value;
        variable->option = option ? option : variable->option;
    }
    return variable;
}

void import_preset(Import *import, const char *name, double value)
{
    assign(import, name, value, NULL)->preset = true;
}

void import_free(Import *import)
{
    for (int i = 0; i < import->count; i++)
        free(import->variables[i].name);
    free(import->variables);
    strings_free(&import->warnings);
}

/* One assignment being worked out. */
typedef struct {
    Import *import;
    const char *name;
    const LaunchOption *option; /* that `it` stands for, or NULL */
    const FrameworkOption *row;
    const LaunchOption *source; /* the first that the value rests on */
    bool reads_it, unreadable;
} Assignment;

static double choice_of(const char *key, const char *word)
{
    for (int id = 0; id < SETTING_COUNT; id++)
        for (int choice = 0; setting_table[id].choices && text_equal(setting_key(id).text, key) &&
                             setting_choice(id, choice);
             choice++)
            if (strcasecmp(setting_choice(id, choice), word) == 0)
                return choice;
    return NAN;
}

/* Our name for a data type, from any of the frameworks'. */
static const char *own_word(const char *word)
{
    static const char *const synonyms[][2] = {
        {"bfloat16", "bf16"}, {"bf16-mixed", "bf16"}, {"float16", "fp16"},   {"half", "fp16"},
        {"f16", "fp16"},      {"16", "fp16"},         {"16-mixed", "fp16"},  {"float32", "fp32"},
        {"float", "fp32"},    {"f32", "fp32"},        {"32", "fp32"},        {"32-true", "fp32"},
        {"fp8_e4m3", "fp8"},  {"fp8_e5m2", "fp8"},    {"fp8_ds_mla", "fp8"}, {"fp4_e2m1", "nvfp4"}};
    word += text_starts(word, "torch.") ? strlen("torch.") : 0;
    for (int i = 0; i < COUNT_OF(synonyms); i++)
        if (strcasecmp(word, synonyms[i][0]) == 0)
            return synonyms[i][1];
    return word;
}

/* A count may end in k or m, which are powers of 1024 in upper case, as vLLM has them. */
static double number_of(const char *text)
{
    if (!text || strcasecmp(text, "true") == 0 || strcasecmp(text, "on") == 0)
        return 1;
    if (strcasecmp(text, "false") == 0 || strcasecmp(text, "off") == 0)
        return 0;
    char *end;
    double number = strtod(text, &end), unit = isupper((unsigned char)*end) ? 1024 : 1000;
    if (end == text || !isfinite(number) || (*end && (end[1] || !strchr("kKmM", *end))))
        return NAN;
    return !*end ? number : number * (tolower((unsigned char)*end) == 'k' ? unit : unit * unit);
}

static double value_of_it(Assignment *assignment)
{
    const char *text = assignment->option->value;
    double value = assignment->row->read ? assignment->row->read(text ? text : "")
                   : text                ? choice_of(assignment->name, own_word(text))
                                         : NAN;
    bool is_word = !isnan(choice_of(assignment->name, "fp32"));
    value = isnan(value) && !assignment->row->read && !is_word ? number_of(text) : value;
    assignment->reads_it = true;
    assignment->unreadable = isnan(value) && !text_equal(text, "auto");
    return value;
}

static int degree(const Import *import, const char *name, int otherwise)
{
    double value = import_value(import, name);
    return value >= 1 && value <= MAX_GPUS ? (int)value : otherwise;
}

/* As many as the GPUs hold, unless the file says; and enough for the experts. */
static double count_replicas(const Import *import)
{
    int tp = MIN(degree(import, "tp", 1), 4096), cp = MIN(degree(import, "cp", 1), 4096);
    Mesh mesh = {tp, cp, MIN(degree(import, "ep", 1), 4096), MIN(degree(import, "etp", tp), 4096)};
    const Variable *gpus = import_variable(import, "gpus");
    int step = mesh_replica_step(mesh), stated = degree(import, "stated_replicas", 0);
    int held = mesh_replicas_on(mesh, degree(import, "gpus", 0)) / degree(import, "ranks", 1);
    bool fills =
        !stated || (gpus && gpus->preset && framework_of(import->target)->import->fills_gpus);
    return fills ? MAX(step, held / step * step) : stated;
}

/* Many rules ask these only to know whether they apply. */
static bool is_common(const char *name)
{
    static const char *const names[] = {
        "tp", "cp", "ep", "ranks", "zero", "hidden", "microbatch_size"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (text_equal(names[i], name))
            return true;
    return false;
}

static double look_up(void *context, const char *name)
{
    Assignment *assignment = context;
    if (text_equal(name, "it"))
        return value_of_it(assignment);
    Label key = label_of("%.*s", (int)strcspn(name, "."), name);
    const Variable *variable = import_variable(assignment->import, key.text);
    if (!variable)
        return text_equal(name, "replicas") ? count_replicas(assignment->import)
                                            : choice_of(assignment->name, name);
    if (!assignment->source && !is_common(key.text))
        assignment->source = variable->option;
    const char *choice = strchr(name, '.');
    return choice ? variable->value == choice_of(key.text, choice + 1) : variable->value;
}

/* `.name is 'a b'` asks whether a variable's text, or that of `it`, holds any of those words. */
static double look_up_text(void *context, const RuleKey *key)
{
    Assignment *assignment = context;
    const char *text = text_equal(key->path, ".it")
                           ? assignment->option->value
                           : import_text(assignment->import, key->path + 1);
    Strings words = strings_split(key->words, " ");
    bool found = false;
    for (int i = 0; text && i < words.count; i++)
        found |= strcasestr(text, words.items[i]) != NULL;
    strings_free(&words);
    assignment->reads_it |= text_equal(key->path, ".it");
    return text ? (double)found : NAN;
}

/* "NAME = RULE", in which `it` is the option's value and a bare word may be one of NAME's choices;
 * "NAME" for that value; or "NAME: text" for one that is no number. A rule that ignores the value
 * holds only if the option is on, and one that comes to nothing assigns nothing. */
static bool carry_out(Import *import, const char *statement, const FrameworkOption *row,
                      const LaunchOption *option, Error *error)
{
    Label name = label_of("%.*s", (int)strcspn(statement, " :"), statement);
    const char *rule = strstr(statement, " = ");
    Assignment assignment = {
        .import = import, .name = name.text, .option = option, .row = row, .source = option};
    bool is_text = !rule && strchr(statement, ':');
    double value = is_text ? NAN
                           : rule_value_with_keys(rule ? rule + strlen(" = ") : "it", look_up,
                                                  look_up_text, &assignment);
    if (option &&
        (is_text || (option->unknown && (assignment.reads_it || !option->value || row->text)))) {
        if (is_text || isnan(import_value(import, name.text)))
            assign(import, name.text, NAN, option);
        return true;
    }
    if (option && assignment.unreadable)
        return fail(error, "%.60s: '%.40s' is not a value that is known for it", option->name,
                    option->value ? option->value : "");
    bool is_off = option && !assignment.reads_it && !row->text && number_of(option->value) == 0;
    if (!isnan(value) && !is_off)
        assign(import, name.text, value, assignment.source);
    return true;
}

static bool is_name(const char *rule)
{
    return rule && !rule[strspn(rule, "abcdefghijklmnopqrstuvwxyz0123456789_.")] &&
           islower((unsigned char)*rule);
}

/* A row that writes one value, or that is written for one choice, needs no more to be read. */
static Strings statements_of(const FrameworkOption *row)
{
    Strings statements = strings_split(row->gives ? row->gives : "", ";");
    if (row->gives)
        return statements;
    const char *when = row->when ? row->when + (*row->when == '!') : NULL;
    const char *choice = when ? strchr(when, '.') : NULL;
    if (is_name(row->value))
        strings_add(&statements, "%s", row->value);
    else if (!row->value && !row->write && is_name(when) && choice)
        strings_add(&statements, "%.*s = %s", (int)(choice - when), when, choice + 1);
    else if (!row->value && !row->write && is_name(when))
        strings_add(&statements, "%s = %s%s", when, when == row->when ? "" : "!",
                    row->text ? "1" : "it");
    return statements;
}

bool import_gives(const FrameworkOption *row, const char *name)
{
    Strings statements = statements_of(row);
    bool found = false;
    for (int i = 0; i < statements.count; i++)
        found |= !name || (text_starts(statements.items[i], name) &&
                           strchr(" :", statements.items[i][strlen(name)]));
    strings_free(&statements);
    return found;
}

static bool has_text(const FrameworkOption *row, const LaunchOption *option)
{
    size_t quoted = *row->text == '"', length = strlen(row->text) - 2 * quoted;
    const char *value = option->value ? option->value : "true";
    return option->unknown ||
           (strlen(value) == length && strncasecmp(value, row->text + quoted, length) == 0);
}

static bool read_row(Import *import, const FrameworkOption *row, const LaunchOption *option,
                     Error *error)
{
    if (option && text_equal(option->value, NULL_VALUE) &&
        !(row->gives && strstr(row->gives, NULL_VALUE)))
        return true;
    if (!option || (row->text && !row->gives && !has_text(row, option)))
        return true;
    Strings statements = statements_of(row);
    bool ok = true;
    for (int i = 0; ok && i < statements.count; i++)
        ok = carry_out(import, statements.items[i], row, option, error);
    strings_free(&statements);
    if (!ok && option->line)
        error_prefix(error, "line %d", option->line);
    return ok;
}

/* All but the presets. */
static void forget(Import *import)
{
    int kept = 0;
    for (int i = 0; i < import->count; i++)
        if (import->variables[i].preset)
            import->variables[kept++] = import->variables[i];
        else
            free(import->variables[i].name);
    import->count = kept;
}

bool import_read(Import *import, const LaunchFile *file, Error *error)
{
    const Framework *framework = framework_of(import->target);
    forget(import);
    double gpus = file->gpus ? file->gpus : (double)MAX(1, file->nodes) * file->gpus_per_node;
    if (gpus && (file->gpus || !file->gpus_unknown))
        assign(import, "gpus", gpus, NULL);
    if (file->gpus_per_node && file->nodes > 1)
        assign(import, "gpus_per_node", file->gpus_per_node, NULL);
    assign(import, "older", import->dialect == DIALECT_OLDER, NULL);
    assign(import, "in_config", import->dialect != DIALECT_PLAIN, NULL);
    FrameworkTable tables[MOST_TABLES];
    for (int t = 0, count = framework_tables(framework, tables); t < count; t++) {
        OptionKind kind = tables[t].of_environment ? OPTION_VARIABLE : OPTION_FLAG;
        for (const FrameworkOption *row = tables[t].rows; row->name; row++)
            if (!read_row(import, row, import_find_option(framework, row, kind, file), error))
                return false;
    }
    for (const char *const *statement = framework->import->derived; *statement; statement++)
        carry_out(import, *statement, NULL, NULL, error);
    carry_out(import, "ranks = ranks ?? 1", NULL, NULL, error);
    assign(import, "replicas", count_replicas(import), NULL);
    return true;
}
