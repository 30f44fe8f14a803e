/* Walks the tree of commands. */
#include "launch/shell/shell.h"

#include "base/alloc.h"

#include <string.h>

/* Longer loops are cut short: they wait, retry or sweep. */
enum { MAX_ROUNDS = 256 };

/* What stands for the output of any other program, until a substitution gives it a name. */
#define OUTPUT "$(...)"

static Truth run_node(Script *shell, const SyntaxNode *node);

static bool goes_on(Script *shell)
{
    return shell->flow == FLOW_ON && shell_alive(shell);
}

/* The command after && or ||. */
static Truth run_joined(Script *shell, const SyntaxNode *node, Truth before)
{
    bool wanted = node->after == AFTER_SUCCESS;
    if (!before.unknown)
        return before.holds == wanted ? run_node(shell, node) : before;
    Branches branches = branches_open(shell, before.unknown);
    Truth status = run_node(shell, node);
    branches_next(shell, &branches);
    branches_next(shell, &branches);
    branches_close(shell, &branches);
    return !status.unknown && status.holds != wanted ? status : before;
}

static Truth run_list(Script *shell, const SyntaxNode *node)
{
    Truth status = TRUTH_YES;
    for (; node && goes_on(shell); node = node->next)
        status = node->after == AFTER_ANY ? run_node(shell, node) : run_joined(shell, node, status);
    return status;
}

static Truth run_condition(Script *shell, const SyntaxNode *list, bool choosing)
{
    bool was_testing = shell->testing, was_choosing = shell->choosing;
    shell->testing = true;
    shell->choosing = choosing;
    Truth truth = run_list(shell, list);
    shell->testing = was_testing;
    shell->choosing = was_choosing;
    return truth;
}

static bool gives_up(Script *shell, const SyntaxNode *list)
{
    for (; list && shell_alive(shell); list = list->next)
        if (list->kind == NODE_SIMPLE && list->words.count && list->after == AFTER_ANY &&
            launch_among(shell_string(shell, list->words.items[0]), "exit usage die"))
            return true;
    return false;
}

/* Whether an if picks among named cases, and has nothing to fall back on. */
static bool is_choice(Script *shell, const SyntaxNode *node)
{
    int tests = 0;
    for (; node && node->kind == NODE_IF && shell_alive(shell); node = node->otherwise)
        tests++;
    return node ? gives_up(shell, node->body) : tests > 1;
}

/* Runs the body unless it is surely not taken. True if it surely is, so that no later one can be.
 */
static bool run_branch(Script *shell, Branches *branches, Truth taken, const SyntaxNode *body)
{
    if (taken.unknown && !branches->unknown)
        *branches = branches_open(shell, taken.unknown);
    if (!taken.unknown && !taken.holds)
        return false;
    run_list(shell, body);
    if (branches->unknown)
        branches_next(shell, branches);
    return !taken.unknown;
}

static void end_branches(Script *shell, Branches *branches, bool done)
{
    if (!branches->unknown)
        return;
    if (!done)
        branches_next(shell, branches);
    branches_close(shell, branches);
}

static void run_if(Script *shell, const SyntaxNode *node)
{
    Branches branches = {0};
    bool choosing = is_choice(shell, node), done = false;
    for (; node && !done && goes_on(shell); node = node->otherwise) {
        Truth taken =
            node->kind == NODE_IF ? run_condition(shell, node->condition, choosing) : TRUTH_YES;
        done = run_branch(shell, &branches, taken, node->body);
    }
    end_branches(shell, &branches, done);
}

static Truth arm_matches(Script *shell, const SyntaxNode *arm, Traced subject)
{
    Truth truth = {.unknown = traced_unknown(subject)};
    for (int i = 0; i < arm->words.count; i++) {
        if (traced_is(arm->words.items[i], "*"))
            return TRUTH_YES;
        const char *pattern = expand_pattern(shell, arm->words.items[i], &truth.unknown);
        truth.holds |= pattern_matches(shell, pattern, subject);
    }
    return truth;
}

static bool has_fallback(Script *shell, const SyntaxNode *arm)
{
    for (; arm; arm = arm->next)
        if (arm_matches(shell, arm, (Traced){0}).holds)
            return !gives_up(shell, arm->body);
    return false;
}

static void run_case(Script *shell, const SyntaxNode *node)
{
    Traced subject = expand_text(shell, node->subject, EXPAND_WORD);
    if (variable_is_missing(subject) && has_fallback(shell, node->body))
        subject = (Traced){0};
    Branches branches = {0};
    bool done = false;
    for (const SyntaxNode *arm = node->body; arm && !done && goes_on(shell); arm = arm->next)
        done = run_branch(shell, &branches, arm_matches(shell, arm, subject), arm->body);
    end_branches(shell, &branches, done);
}

/* True to go round again. A round that may not happen is the last. */
static bool run_round(Script *shell, const SyntaxNode *body, Truth taken)
{
    Branches branches = {0};
    bool sure = run_branch(shell, &branches, taken, body), broke = shell->flow == FLOW_BREAK;
    end_branches(shell, &branches, false);
    if (broke || shell->flow == FLOW_CONTINUE)
        shell->flow = FLOW_ON;
    return sure && !broke && goes_on(shell);
}

static void run_while(Script *shell, const SyntaxNode *node)
{
    int seen = shell->jobs_seen, leaps = shell->doubtful_leaps;
    for (int round = 0;
         round < MAX_ROUNDS && seen == shell->jobs_seen && leaps == shell->doubtful_leaps;
         round++) {
        Truth taken = run_condition(shell, node->condition, false);
        taken.holds ^= node->kind == NODE_UNTIL;
        if (!run_round(shell, node->body, taken))
            return;
    }
}

/* Two jobs are enough to tell that a loop sweeps. */
static void run_for(Script *shell, const SyntaxNode *node)
{
    Fields items = {0};
    for (int i = 0; i < node->words.count; i++)
        expand_fields(shell, node->words.items[i], &items);
    for (int i = 0, seen = shell->jobs_seen;
         i < MIN(items.count, MAX_ROUNDS) && shell->jobs_seen < seen + 2; i++) {
        variable_set(shell, shell_string(shell, node->subject), items.items[i]);
        if (!run_round(shell, node->body, TRUTH_YES))
            return;
    }
}

static Truth run_arithmetic(Script *shell, Traced raw)
{
    return arithmetic_truth(shell, expand_text(shell, raw, EXPAND_WORD));
}

static void run_count(Script *shell, const SyntaxNode *node)
{
    int first = traced_find(node->subject, ';');
    Traced rest = traced_from(node->subject, first + 1);
    int second = traced_find(rest, ';');
    run_arithmetic(shell, traced_slice(node->subject, 0, first));
    for (int round = 0, seen = shell->jobs_seen; round < MAX_ROUNDS && shell->jobs_seen < seen + 2;
         round++) {
        if (!run_round(shell, node->body, run_arithmetic(shell, traced_slice(rest, 0, second))))
            return;
        run_arithmetic(shell, traced_from(rest, second + 1));
    }
}

static Scope enter_subshell(Script *shell)
{
    shell->nested++;
    return scope_save(shell);
}

static void leave_subshell(Script *shell, Scope saved)
{
    shell->nested--;
    shell->flow = FLOW_ON;
    scope_restore(shell, saved);
}

static Truth run_subshell(Script *shell, const SyntaxNode *list)
{
    Scope saved = enter_subshell(shell);
    Truth status = run_list(shell, list);
    leave_subshell(shell, saved);
    return status;
}

static Truth run_pipeline(Script *shell, const SyntaxNode *node)
{
    const Traced *input = shell->input;
    Traced *output = shell->output;
    Truth status = TRUTH_YES;
    Scope saved = enter_subshell(shell);
    for (; node && goes_on(shell); node = node->next) {
        shell->output = node->next ? pool_new(&shell->pool, sizeof(Traced)) : output;
        status = run_node(shell, node);
        shell->input = shell->output;
    }
    leave_subshell(shell, saved);
    shell->input = input;
    shell->output = output;
    return status;
}

static void restore_variables(Script *shell, Scope *hidden)
{
    for (int i = hidden->count - 1; i >= 0; i--)
        *variable_named(shell, hidden->items[i].name) = hidden->items[i];
    free(hidden->items);
}

static Truth run_function(Script *shell, const SyntaxNode *body, Fields arguments)
{
    Scope locals = {0}, *outer = shell->locals;
    APPEND(locals.items, locals.count, *variable_named(shell, "@"));
    variable_set(shell, "@", array_of(&shell->pool, arguments));
    shell->locals = &locals;
    Truth status = run_node(shell, body);
    shell->locals = outer;
    restore_variables(shell, &locals);
    if (shell->flow == FLOW_RETURN)
        shell->flow = FLOW_ON;
    return status;
}

/* A program is taken to succeed, unless the script asks whether it does. */
static Truth run_words(Script *shell, Fields words)
{
    Truth status = TRUTH_YES;
    const SyntaxNode *function = variable_keyed(shell, "", words.items[0], "()")->function;
    if (function)
        return run_function(shell, function, fields_from(words, 1));
    if (builtin_run(shell, words, &status) || utility_run(shell, words))
        return status;
    launcher_run(shell, words);
    if (shell->output)
        traced_add(&shell->pool, shell->output,
                   shell_hole(shell, shell_unknown(shell, OUTPUT, (Traced){0}, ""), 0), 0);
    if (shell->testing ||
        launch_among(shell_string(shell, words.items[0]), "grep command which type"))
        status.unknown = shell_unknown(shell, "$(", fields_join(&shell->pool, words), ")");
    return status;
}

static void mark_conditional(Script *shell, Fields words)
{
    for (const Traced *word = words.items; word < words.items + words.count; word++)
        for (int i = 0; i < word->length; i++)
            if (word->marks[i].origin)
                shell->conditional[word->marks[i].origin - 1] = true;
}

static Truth run_simple(Script *shell, const SyntaxNode *node)
{
    if (shell->branching)
        mark_conditional(shell, node->words);
    int assignments = 0;
    while (assignments < node->words.count && assignment_sign(node->words.items[assignments]))
        assignments++;
    Fields raw = fields_from(node->words, assignments), words = {0};
    if (raw.count && declaration_run(shell, raw))
        return TRUTH_YES;
    for (int i = 0; i < raw.count; i++)
        expand_fields(shell, raw.items[i], &words);
    Scope hidden = {0};
    for (int i = 0; i < assignments; i++) {
        Traced word = node->words.items[i], name = traced_slice(word, 0, name_length(word));
        if (words.count)
            APPEND(hidden.items, hidden.count, *variable_keyed(shell, "", name, ""));
        variable_assign(shell, word, false)->exported |= words.count > 0;
    }
    shell->node = node;
    Truth status = words.count && shell_alive(shell) ? run_words(shell, words) : TRUTH_YES;
    restore_variables(shell, &hidden);
    return status;
}

static Truth run_kind(Script *shell, const SyntaxNode *node)
{
    switch (node->kind) {
    case NODE_SIMPLE:
        return run_simple(shell, node);
    case NODE_GROUP:
    case NODE_ARM:
        return run_list(shell, node->body);
    case NODE_SUBSHELL:
        return run_subshell(shell, node->body);
    case NODE_PIPELINE:
        return run_pipeline(shell, node->body);
    case NODE_TEST:
        return condition_truth(shell, node->words, true);
    case NODE_ARITHMETIC:
        return run_arithmetic(shell, node->subject);
    case NODE_IF:
    case NODE_CASE:
        shell->branching++;
        (node->kind == NODE_IF ? run_if : run_case)(shell, node);
        shell->branching--;
        break;
    case NODE_WHILE:
    case NODE_UNTIL:
        run_while(shell, node);
        break;
    case NODE_FOR:
        run_for(shell, node);
        break;
    case NODE_COUNT:
        run_count(shell, node);
        break;
    case NODE_FUNCTION:
        variable_keyed(shell, "", node->subject, "()")->function = node->body;
        break;
    }
    return TRUTH_YES;
}

static const Traced *input_of(Script *shell, const SyntaxNode *node)
{
    if (node->input_kind == INPUT_NONE)
        return shell->input;
    if (node->input_kind == INPUT_QUOTED_DOCUMENT)
        return &node->input;
    Traced *input = pool_new(&shell->pool, sizeof *input);
    *input = expand_text(shell, node->input,
                         node->input_kind == INPUT_DOCUMENT ? EXPAND_DOCUMENT : EXPAND_WORD);
    if (node->input_kind != INPUT_FILE)
        return input;
    const ShellVariable *file = variable_keyed(shell, ">", *input, "");
    *input = file->value;
    return file->set ? input : NULL;
}

static void keep_file(Script *shell, const SyntaxNode *node, Traced content)
{
    ShellVariable *file =
        variable_keyed(shell, ">", expand_text(shell, node->output, EXPAND_WORD), "");
    if (!strcmp(file->name, ">/dev/null"))
        return;
    Traced whole = node->appends ? file->value : (Traced){0};
    traced_add(&shell->pool, &whole, content, 0);
    variable_set(shell, file->name, whole);
}

static Truth run_node(Script *shell, const SyntaxNode *node)
{
    const Traced *input = shell->input;
    Traced *output = shell->output, written = {0};
    Truth status = TRUTH_YES;
    shell->origin = node->origin ? node->origin : shell->origin;
    if (shell_descend(shell)) {
        shell->input = input_of(shell, node);
        shell->output = node->output.length ? &written : output;
        status = run_kind(shell, node);
        if (node->output.length)
            keep_file(shell, node, written);
    }
    shell->depth--;
    shell->input = input;
    shell->output = output;
    status.holds ^= node->negated;
    return status;
}

/* As in a shell, the commands before a fault of syntax still count. */
Truth run_text(Script *shell, Traced text)
{
    Lexer lexer = parser_lexer(&shell->pool, text);
    pool_spend(&shell->pool, text.length);
    Truth status = run_list(shell, parse_script(&lexer));
    shell->commands += lexer.commands;
    if (!lexer.fault || !shell_alive(shell))
        return status;
    Traced place = traced_from(text, MIN(lexer.fault_at, text.length - 1));
    int origin = place.length && place.marks[0].origin ? place.marks[0].origin : shell->origin;
    if (shell->depth || job_found(shell))
        shell_warn(shell, origin, "%s; what follows is not read", lexer.fault);
    else
        shell_fail(shell, origin, lexer.fault);
    return status;
}

Truth run_child(Script *shell, Traced text, Fields arguments)
{
    Scope saved = enter_subshell(shell);
    for (int i = 0; i < saved.count; i++) {
        ShellVariable *variable = &shell->scope.items[i];
        if (!variable->exported && !variable->function && variable->name[0] != '>')
            *variable = (ShellVariable){.name = variable->name};
    }
    variable_set(shell, "@", array_of(&shell->pool, arguments));
    counts_read_directives(shell, text);
    Truth status = run_text(shell, text);
    leave_subshell(shell, saved);
    return status;
}

Traced run_captured(Script *shell, Traced text)
{
    Traced *output = shell->output, printed = {0};
    bool testing = shell->testing;
    int origin = shell->origin, other = shell_unknown(shell, OUTPUT, (Traced){0}, "");
    Scope saved = enter_subshell(shell);
    shell->output = &printed;
    shell->testing = false;
    run_text(shell, text);
    leave_subshell(shell, saved);
    shell->output = output;
    shell->testing = testing;
    shell->origin = origin;
    bool known = traced_at(traced_trimmed(text), 0) != '<';
    for (int i = 0; i < printed.length; i++)
        known &= printed.marks[i].unknown != other;
    if (!known)
        return shell_hole(shell, shell_unknown(shell, "$(", text, ")"), 0);
    while (traced_at(printed, printed.length - 1) == '\n')
        printed.length--;
    return traced_from(printed, 0);
}
