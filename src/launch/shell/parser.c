#include "launch/shell/parser.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

static SyntaxNode *parse_list(Lexer *lexer);

static SyntaxNode *parse_command(Lexer *lexer);

static SyntaxNode *new_node(Lexer *lexer, CommandKind kind)
{
    SyntaxNode *node = pool_new(lexer->pool, sizeof *node);
    node->kind = kind;
    node->origin = lexer_peek(lexer, 0) ? lexer->text.marks[lexer->at].origin : 0;
    return node;
}

static void expect(Lexer *lexer, const char *keyword, int opened_at, const char *fault)
{
    lexer_skip(lexer, true);
    if (!lexer_take_keyword(lexer, keyword))
        lexer_fail(lexer, opened_at, fault);
}

static void parse_document(Lexer *lexer, SyntaxNode *node)
{
    Traced word = lexer_word(lexer), delimiter = {0};
    for (int i = 0; i < word.length; i++)
        if (!strchr("'\"\\", word.chars[i]))
            traced_put(lexer->pool, &delimiter, word.chars[i], word.marks[i]);
    node->input_kind = delimiter.length < word.length ? INPUT_QUOTED_DOCUMENT : INPUT_DOCUMENT;
    if (lexer->document_count == LEXER_MAX_DOCUMENTS)
        lexer_fail(lexer, lexer->at, "more than 8 here-documents on a line");
    else
        lexer->documents[lexer->document_count++] = (HereDocument){delimiter, &node->input};
}

static bool parse_redirection(Lexer *lexer, SyntaxNode *node)
{
    lexer_skip(lexer, false);
    char stream = lexer_peek(lexer, 0);
    int ahead = isdigit((unsigned char)stream) || stream == '&';
    char sign = lexer_peek(lexer, ahead);
    if ((sign != '<' && sign != '>') || lexer_peek(lexer, ahead + 1) == '(' ||
        placeholder_length(traced_from(lexer->text, lexer->at)))
        return false;
    lexer->at += ahead;
    if (lexer_take(lexer, "<<<")) {
        node->input_kind = INPUT_WORD;
        node->input = lexer_word(lexer);
    } else if (lexer_take(lexer, "<<-") || lexer_take(lexer, "<<")) {
        parse_document(lexer, node);
    } else if (lexer_take(lexer, "<&") || lexer_take(lexer, "<")) {
        node->input_kind = INPUT_FILE;
        node->input = lexer_word(lexer);
    } else {
        bool appends = lexer_peek(lexer, 1) == '>';
        lexer->at += lexer_peek(lexer, 1) && strchr(">&|", lexer_peek(lexer, 1)) ? 2 : 1;
        Traced target = lexer_word(lexer);
        if (!ahead || stream == '1' || stream == '&') {
            node->output = target;
            node->appends = appends;
        }
    }
    return true;
}

static void parse_function(Lexer *lexer, SyntaxNode *node, Traced name)
{
    if (lexer_take(lexer, "(") && !lexer_take(lexer, ")"))
        lexer_fail(lexer, lexer->at, "a parenthesis needs quotes here");
    lexer_skip(lexer, true);
    node->kind = NODE_FUNCTION;
    node->subject = name;
    node->body = parse_command(lexer);
}

static void parse_simple(Lexer *lexer, SyntaxNode *node)
{
    int start = lexer->at;
    for (;;) {
        if (parse_redirection(lexer, node))
            continue;
        Traced word = lexer_word(lexer);
        if (!word.length)
            break;
        fields_add(lexer->pool, &node->words, word);
    }
    if (lexer_peek(lexer, 0) == '(' && node->words.count == 1)
        parse_function(lexer, node, node->words.items[0]);
    else if (lexer_peek(lexer, 0) == '(')
        lexer_fail(lexer, lexer->at, "a parenthesis needs quotes here");
    else if (lexer->at == start)
        lexer_fail(lexer, start, "a command is missing");
}

static void parse_if(Lexer *lexer, SyntaxNode *node)
{
    int start = lexer->at;
    for (;; node = node->otherwise) {
        node->condition = parse_list(lexer);
        expect(lexer, "then", start, "an if has no then");
        node->body = parse_list(lexer);
        if (!lexer_take_keyword(lexer, "elif"))
            break;
        node->otherwise = new_node(lexer, NODE_IF);
    }
    if (lexer_take_keyword(lexer, "else")) {
        node->otherwise = new_node(lexer, NODE_GROUP);
        node->otherwise->body = parse_list(lexer);
    }
    expect(lexer, "fi", start, "an if has no fi");
}

static void parse_do(Lexer *lexer, SyntaxNode *node)
{
    int start = lexer->at;
    lexer_take(lexer, ";");
    expect(lexer, "do", start, "a loop has no do");
    node->body = parse_list(lexer);
    expect(lexer, "done", start, "a loop has no done");
}

static void parse_while(Lexer *lexer, SyntaxNode *node)
{
    node->condition = parse_list(lexer);
    parse_do(lexer, node);
}

static bool parse_arithmetic(Lexer *lexer, SyntaxNode *node, CommandKind kind)
{
    if (!lexer_take(lexer, "(("))
        return false;
    int start = lexer->at;
    lexer->at -= 2;
    lexer_pass_parentheses(lexer);
    node->kind = kind;
    node->subject = traced_slice(lexer->text, start, lexer->at - 2);
    return true;
}

static void parse_for(Lexer *lexer, SyntaxNode *node)
{
    if (!parse_arithmetic(lexer, node, NODE_COUNT)) {
        node->subject = lexer_word(lexer);
        lexer_skip(lexer, true);
        if (!lexer_take_keyword(lexer, "in"))
            fields_add(lexer->pool, &node->words, traced_of(lexer->pool, "\"$@\"", 0));
        else
            for (Traced word; (word = lexer_word(lexer)).length;)
                fields_add(lexer->pool, &node->words, word);
    }
    parse_do(lexer, node);
}

static void parse_case(Lexer *lexer, SyntaxNode *node)
{
    int start = lexer->at;
    node->subject = lexer_word(lexer);
    expect(lexer, "in", start, "a case has no in");
    lexer_skip(lexer, true);
    for (SyntaxNode **arm = &node->body; !lexer->fault && !lexer_take_keyword(lexer, "esac");) {
        *arm = new_node(lexer, NODE_ARM);
        lexer_take(lexer, "(");
        do
            fields_add(lexer->pool, &(*arm)->words, lexer_word(lexer));
        while (lexer_take(lexer, "|"));
        if (!lexer_take(lexer, ")") || !pool_spend(lexer->pool, 0))
            lexer_fail(lexer, start, "a case has no esac");
        (*arm)->body = parse_list(lexer);
        if (!lexer_take(lexer, ";;&") && !lexer_take(lexer, ";;"))
            lexer_take(lexer, ";&");
        lexer_skip(lexer, true);
        arm = &(*arm)->next;
    }
}

/* The pattern after =~ may hold parentheses and bars. */
static Traced parse_test_word(Lexer *lexer, bool pattern)
{
    int start = lexer->at;
    if (pattern) {
        while (!strchr(" \t\n", lexer_peek(lexer, 0)))
            lexer_pass(lexer, false);
    } else if (!lexer_take(lexer, "&&") && !lexer_take(lexer, "||") && !lexer_word(lexer).length) {
        lexer->at++;
    }
    return traced_slice(lexer->text, start, lexer->at);
}

static void parse_test(Lexer *lexer, SyntaxNode *node)
{
    int start = lexer->at;
    Traced word = {0};
    for (lexer_skip(lexer, true); !lexer_take_keyword(lexer, "]]"); lexer_skip(lexer, true)) {
        if (!lexer_peek(lexer, 0)) {
            lexer_fail(lexer, start, "a [[ has no ]]");
            return;
        }
        word = parse_test_word(lexer, traced_is(word, "=~"));
        fields_add(lexer->pool, &node->words, word);
    }
}

static void parse_group(Lexer *lexer, SyntaxNode *node)
{
    int start = lexer->at;
    node->body = parse_list(lexer);
    if (!lexer_take(lexer, node->kind == NODE_GROUP ? "}" : ")"))
        lexer_fail(lexer, start, "a brace or a parenthesis is not closed");
}

static void parse_named_function(Lexer *lexer, SyntaxNode *node)
{
    parse_function(lexer, node, lexer_word(lexer));
}

static void parse_kind(Lexer *lexer, SyntaxNode *node)
{
    static const struct {
        const char *keyword;
        CommandKind kind;
        void (*parse)(Lexer *lexer, SyntaxNode *node);
    } compounds[] = {
        {"if", NODE_IF, parse_if},          {"while", NODE_WHILE, parse_while},
        {"until", NODE_UNTIL, parse_while}, {"for", NODE_FOR, parse_for},
        {"select", NODE_FOR, parse_for},    {"case", NODE_CASE, parse_case},
        {"[[", NODE_TEST, parse_test},      {"function", NODE_FUNCTION, parse_named_function},
        {"{", NODE_GROUP, parse_group},
    };
    for (int i = 0; i < COUNT_OF(compounds); i++)
        if (lexer_take_keyword(lexer, compounds[i].keyword)) {
            node->kind = compounds[i].kind;
            compounds[i].parse(lexer, node);
            return;
        }
    if (parse_arithmetic(lexer, node, NODE_ARITHMETIC))
        return;
    if (lexer_take(lexer, "(")) {
        node->kind = NODE_SUBSHELL;
        parse_group(lexer, node);
    } else {
        parse_simple(lexer, node);
    }
}

static SyntaxNode *parse_command(Lexer *lexer)
{
    lexer_skip(lexer, false);
    SyntaxNode *node = new_node(lexer, NODE_SIMPLE);
    lexer->commands++;
    lexer_descend(lexer);
    if (!lexer->fault)
        parse_kind(lexer, node);
    lexer->depth--;
    while (parse_redirection(lexer, node))
        continue;
    return node;
}

static bool take_pipe(Lexer *lexer)
{
    lexer_skip(lexer, false);
    return lexer_peek(lexer, 1) != '|' && (lexer_take(lexer, "|&") || lexer_take(lexer, "|"));
}

static SyntaxNode *parse_pipeline(Lexer *lexer)
{
    bool negated = lexer_take_keyword(lexer, "!");
    lexer_take_keyword(lexer, "time");
    SyntaxNode *first = parse_command(lexer), *node = first;
    for (SyntaxNode *last = first; take_pipe(lexer); last = last->next) {
        lexer_skip(lexer, true);
        last->next = parse_command(lexer);
    }
    if (first->next) {
        node = new_node(lexer, NODE_PIPELINE);
        node->body = first;
    }
    node->negated = negated;
    return node;
}

static bool ends_list(Lexer *lexer)
{
    static const char *const closers[] = {"then", "elif", "else", "fi", "do", "done", "esac", "}"};
    lexer_skip(lexer, true);
    for (int i = 0; i < COUNT_OF(closers); i++)
        if (lexer_sees_keyword(lexer, closers[i]))
            return true;
    return strchr(");", lexer_peek(lexer, 0));
}

/* Up to the end, or to a word or symbol that closes something. */
static SyntaxNode *parse_list(Lexer *lexer)
{
    SyntaxNode *first = NULL, **link = &first;
    int after = AFTER_ANY;
    while (!ends_list(lexer)) {
        SyntaxNode *node = parse_pipeline(lexer);
        if (lexer->fault)
            break;
        node->after = after;
        *link = node;
        link = &node->next;
        after = lexer_take(lexer, "&&")   ? AFTER_SUCCESS
                : lexer_take(lexer, "||") ? AFTER_FAILURE
                                          : AFTER_ANY;
        bool ends_arm = lexer_peek(lexer, 1) == ';' || lexer_peek(lexer, 1) == '&';
        if (after == AFTER_ANY && !lexer_take(lexer, "&") && !ends_arm)
            lexer_take(lexer, ";");
    }
    return first;
}

SyntaxNode *parse_script(Lexer *lexer)
{
    SyntaxNode *list = parse_list(lexer);
    if (lexer_peek(lexer, 0))
        lexer_fail(lexer, lexer->at, "this closes something that is not open");
    return list;
}

static void pass_commands(Lexer *lexer)
{
    parse_list(lexer);
}

Lexer parser_lexer(Pool *pool, Traced text)
{
    return (Lexer){.pass_commands = pass_commands, .pool = pool, .text = text};
}
