#include "launch/shell/lexer.h"

#include "base/alloc.h"

#include <ctype.h>
#include <string.h>

char lexer_peek(const Lexer *lexer, int ahead)
{
    return lexer->fault ? '\0' : traced_at(lexer->text, lexer->at + ahead);
}

void lexer_fail(Lexer *lexer, int at, const char *fault)
{
    if (lexer->fault)
        return;
    lexer->fault = fault;
    lexer->fault_at = at;
}

void lexer_descend(Lexer *lexer)
{
    if (++lexer->depth > LAUNCH_MAX_DEPTH)
        lexer_fail(lexer, lexer->at, "nested deeper than 64 levels");
}

static bool ends_word(char c)
{
    return strchr(" \t\r\n;&|<>()", c);
}

static void pass_line(Lexer *lexer)
{
    while (lexer_peek(lexer, 0) && lexer_peek(lexer, 0) != '\n')
        lexer->at++;
}

static void read_document(Lexer *lexer, const HereDocument *document)
{
    const char *delimiter = traced_string(lexer->pool, document->delimiter);
    int start = lexer->at, end = lexer->text.length;
    while (lexer_peek(lexer, 0) && end == lexer->text.length) {
        int line = lexer->at;
        pass_line(lexer);
        Traced text = traced_trimmed(traced_slice(lexer->text, line, lexer->at++));
        if (text.length == document->delimiter.length && traced_is(text, delimiter))
            end = line;
    }
    *document->body = traced_slice(lexer->text, start, end);
}

void lexer_skip(Lexer *lexer, bool lines)
{
    for (char c; (c = lexer_peek(lexer, 0));) {
        if (c == '#') {
            pass_line(lexer);
        } else if (c == '\\' && lexer_peek(lexer, 1) == '\n') {
            lexer->at += 2;
        } else if (c == '\n' && lines) {
            lexer->at++;
            for (int i = 0; i < lexer->document_count; i++)
                read_document(lexer, &lexer->documents[i]);
            lexer->document_count = 0;
        } else if (strchr(" \t\r", c)) {
            lexer->at++;
        } else {
            return;
        }
    }
}

static bool sees(Lexer *lexer, const char *symbol)
{
    lexer_skip(lexer, false);
    for (int i = 0; symbol[i]; i++)
        if (lexer_peek(lexer, i) != symbol[i])
            return false;
    return true;
}

bool lexer_take(Lexer *lexer, const char *symbol)
{
    if (!sees(lexer, symbol))
        return false;
    lexer->at += strlen(symbol);
    return true;
}

bool lexer_sees_keyword(Lexer *lexer, const char *keyword)
{
    return sees(lexer, keyword) && ends_word(lexer_peek(lexer, strlen(keyword)));
}

bool lexer_take_keyword(Lexer *lexer, const char *keyword)
{
    return lexer_sees_keyword(lexer, keyword) && lexer_take(lexer, keyword);
}

typedef enum { INSIDE_PLAIN, INSIDE_ESCAPES, INSIDE_QUOTES, INSIDE_WORDS } Inside;

static void pass_until(Lexer *lexer, int opening_length, char closing, Inside inside)
{
    int start = lexer->at;
    lexer->at += opening_length;
    for (char c; (c = lexer_peek(lexer, 0)) && c != closing;)
        if (inside >= INSIDE_QUOTES)
            lexer_pass(lexer, inside == INSIDE_QUOTES);
        else
            lexer->at += c == '\\' && inside == INSIDE_ESCAPES ? 2 : 1;
    if (!lexer_peek(lexer, 0))
        lexer_fail(lexer, start, closing == '}' ? "a ${ is not closed" : "a quote is not closed");
    lexer->at++;
}

void lexer_pass_parentheses(Lexer *lexer)
{
    int start = lexer->at, open = 0;
    do {
        char c = lexer_peek(lexer, 0);
        if (!c)
            lexer_fail(lexer, start, "a parenthesis is not closed");
        open += (c == '(') - (c == ')');
        lexer_pass(lexer, false);
    } while (open > 0 && !lexer->fault);
}

static void pass_commands(Lexer *lexer)
{
    int start = lexer->at;
    lexer->at += 2;
    lexer->pass_commands(lexer);
    if (!lexer_take(lexer, ")"))
        lexer_fail(lexer, start, "a parenthesis is not closed");
}

void lexer_pass(Lexer *lexer, bool in_quotes)
{
    char c = lexer_peek(lexer, 0), next = lexer_peek(lexer, 1);
    if (!pool_spend(lexer->pool, 2))
        lexer_fail(lexer, lexer->at, "too much to work out");
    lexer_descend(lexer);
    if (c == '\'' && !in_quotes) {
        pass_until(lexer, 1, c, INSIDE_PLAIN);
    } else if (c == '"' && !in_quotes) {
        pass_until(lexer, 1, c, INSIDE_QUOTES);
    } else if (c == '`') {
        pass_until(lexer, 1, c, INSIDE_ESCAPES);
    } else if (c == '$' && next == '\'' && !in_quotes) {
        pass_until(lexer, 2, next, INSIDE_ESCAPES);
    } else if (c == '$' && (next == '{' || next == '[')) {
        pass_until(lexer, 2, next == '{' ? '}' : ']', INSIDE_WORDS);
    } else if (c == '$' && next == '(' && lexer_peek(lexer, 2) == '(') {
        lexer->at++;
        lexer_pass_parentheses(lexer);
    } else if (next == '(' && (c == '$' || (!in_quotes && (c == '<' || c == '>')))) {
        pass_commands(lexer);
    } else if (c == '<' && !in_quotes) {
        lexer->at += MAX(placeholder_length(traced_from(lexer->text, lexer->at)), 1);
    } else {
        lexer->at += c == '\\' && next ? 2 : 1;
    }
    lexer->depth--;
}

Fields lexer_array(Lexer *lexer)
{
    Fields words = {0};
    int start = lexer->at;
    lexer_descend(lexer);
    for (lexer_skip(lexer, true); !lexer->fault && !lexer_take(lexer, ")");
         lexer_skip(lexer, true)) {

        Traced word = lexer_word(lexer);
        if (!word.length)
            lexer_fail(lexer, start, "an array is not closed");
        fields_add(lexer->pool, &words, word);
    }
    lexer->depth--;
    return words;
}

Traced lexer_word(Lexer *lexer)
{
    lexer_skip(lexer, false);
    int start = lexer->at;
    for (char c; (c = lexer_peek(lexer, 0));) {
        int sign = lexer->at - start - 1;
        if (c == '(' && sign > 0 &&
            assignment_sign(traced_slice(lexer->text, start, lexer->at)) == sign) {
            lexer->at++;
            lexer_array(lexer);
            break;
        }
        if (ends_word(c) && !(strchr("<>", c) && lexer_peek(lexer, 1) == '(') &&
            !placeholder_length(traced_from(lexer->text, lexer->at)))
            break;
        lexer_pass(lexer, false);
    }
    return traced_slice(lexer->text, start, lexer->at);
}

int placeholder_length(Traced text)
{
    enum { MAX_BYTES = 200 };
    if (traced_at(text, 0) != '<' || !isalpha((unsigned char)traced_at(text, 1)))
        return 0;
    int at = 2;
    while (at < MAX_BYTES && !strchr("<>\n;|&$\"", traced_at(text, at)))
        at++;
    /* Not in "<in >out" or "<in 2>err". */
    bool redirects =
        traced_at(text, at - 1) == ' ' ||
        (traced_at(text, at - 2) == ' ' && isdigit((unsigned char)traced_at(text, at - 1)));
    return traced_at(text, at) == '>' && !redirects ? at + 1 : 0;
}

int name_length(Traced text)
{
    int length = 0;
    if (isdigit((unsigned char)traced_at(text, 0)))
        return 0;
    while (isalnum((unsigned char)traced_at(text, length)) || traced_at(text, length) == '_')
        length++;
    return length;
}

int assignment_sign(Traced word)
{
    int at = name_length(word);
    if (at && traced_at(word, at) == '[')
        at = traced_find(word, ']') + 1;
    at += at && traced_at(word, at) == '+';
    return traced_at(word, at) == '=' ? at : 0;
}
