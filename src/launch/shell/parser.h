/* The commands of a script as a tree, in the lexer's pool. */
#ifndef STAGECUT_SHELL_PARSER_H
#define STAGECUT_SHELL_PARSER_H

#include "launch/shell/lexer.h"

typedef enum {
    NODE_SIMPLE,     /* words */
    NODE_GROUP,      /* body */
    NODE_SUBSHELL,   /* body */
    NODE_PIPELINE,   /* body */
    NODE_IF,         /* condition, body, otherwise */
    NODE_WHILE,      /* condition, body */
    NODE_UNTIL,      /* condition, body */
    NODE_FOR,        /* subject in words; body */
    NODE_COUNT,      /* for ((subject)); body */
    NODE_CASE,       /* subject; the body's nodes are arms */
    NODE_ARM,        /* words are patterns; body */
    NODE_FUNCTION,   /* subject is its name; body */
    NODE_TEST,       /* [[ words ]] */
    NODE_ARITHMETIC, /* ((subject)) */
} CommandKind;

typedef enum {
    INPUT_NONE,
    INPUT_FILE,
    INPUT_WORD,
    INPUT_DOCUMENT,
    INPUT_QUOTED_DOCUMENT
} InputKind;

typedef struct SyntaxNode {
    CommandKind kind;
    enum { AFTER_ANY, AFTER_SUCCESS, AFTER_FAILURE } after;
    bool negated, appends;
    int origin;
    Traced subject;
    Fields words;
    InputKind input_kind;
    Traced input, output;
    struct SyntaxNode *condition, *body, *otherwise, *next;
} SyntaxNode;

/* At the start of the text. */
Lexer parser_lexer(Pool *pool, Traced text);
/* All of the text. After a fault, what came before. */
SyntaxNode *parse_script(Lexer *lexer);

#endif
