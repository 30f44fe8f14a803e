/* Finds where the words of a script begin and end. Words stay as written, quotes and all. */
#ifndef STAGECUT_SHELL_LEXER_H
#define STAGECUT_SHELL_LEXER_H

#include "launch/shell/traced.h"

enum { LEXER_MAX_DOCUMENTS = 8 };

/* A here-document, whose body comes after the next line end. */
typedef struct {
    Traced delimiter, *body;
} HereDocument;

typedef struct Lexer {
    /* Only the grammar can tell where the commands of a $( ) end. */
    void (*pass_commands)(struct Lexer *lexer);
    Pool *pool;
    Traced text;
    int at, depth;
    HereDocument documents[LEXER_MAX_DOCUMENTS];
    int document_count;
    int commands;
    const char *fault; /* the first; from then on the text seems to have ended */
    int fault_at;
} Lexer;

char lexer_peek(const Lexer *lexer, int ahead);
void lexer_fail(Lexer *lexer, int at, const char *fault);
/* Counts a level of nesting, which the caller takes back; fails past the limit. */
void lexer_descend(Lexer *lexer);
/* Passes blanks, continuations and a comment; and line ends with their documents, if `lines`. */
void lexer_skip(Lexer *lexer, bool lines);
/* Each skips blanks first. A keyword must be a whole word. */
bool lexer_take(Lexer *lexer, const char *symbol);
bool lexer_sees_keyword(Lexer *lexer, const char *keyword);
bool lexer_take_keyword(Lexer *lexer, const char *keyword);
/* Empty at an operator or the end. */
Traced lexer_word(Lexer *lexer);
/* The words up to a closing parenthesis, which is taken. */
Fields lexer_array(Lexer *lexer);
/* Passes one byte, or all of an escape, a quotation or a substitution. */
void lexer_pass(Lexer *lexer, bool in_quotes);
/* From an opening parenthesis to just after its partner. */
void lexer_pass_parentheses(Lexer *lexer);

/* The length of a placeholder such as <path to data>, which examples have; else 0. */
int placeholder_length(Traced text);
/* The length of the variable's name that begins `text`. */
int name_length(Traced text);
/* The index of the '=' in NAME=, NAME+= or NAME[KEY]=; else 0. */
int assignment_sign(Traced word);

#endif
