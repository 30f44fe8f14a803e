/* Which of a script's commands is the job. */
#include "launch/shell/shell.h"

#include "base/file.h"
#include "base/text.h"
#include "launch/vocabulary.h"

#include <ctype.h>

enum { SCORE_SURE = 4, SCORE_PROGRAM = 6 };

bool job_is_flag(Traced word)
{
    int dashes = traced_at(word, 1) == '-' ? 2 : 1;
    return traced_at(word, 0) == '-' && isalpha((unsigned char)traced_at(word, dashes));
}

bool job_names_program(const char *word)
{
    return launch_mentions(word, JOB_PROGRAMS);
}

static int score_of(Script *shell, Fields words)
{
    const char *program = file_base_name(shell_string(shell, words.items[0]));
    const char *verb = words.count > 1 ? shell_string(shell, words.items[1]) : "";
    if (launch_among(program, "pip pip3 git curl wget mkdir rm cp mv ls grep sed awk pkill pgrep "
                              "chmod module docker huggingface-cli hf") ||
        launch_among(verb, "chat complete") ||
        launch_mentions(program, "bench_serving benchmark_serving") ||
        (text_equal(verb, "bench") && words.count > 2 && traced_is(words.items[2], "serve")))
        return 0;
    int score =
        (job_names_program(program) ? SCORE_PROGRAM : 0) + (shell->launched ? SCORE_SURE : 0);
    for (int i = 0; i < words.count && shell_alive(shell); i++) {
        Traced word = words.items[i];
        int sign = traced_find(word, '=');
        if (!job_is_flag(word) && sign <= 0)
            continue;
        const char *name = shell_string(shell, sign > 0 ? traced_slice(word, 0, sign) : word);
        pool_spend(&shell->pool, 512 + 32 * word.length);
        score += 2 * (launch_mentions(name, JOB_OPTIONS) || launch_among(name, JOB_SHORT_FLAGS));
    }
    /* Conversions and tests take a job's options too. */
    if (launch_mentions(program, "convert preprocess export download"))
        score = score > 0;
    return score + job_is_flag(words.items[0]);
}

static Span command_span(const SyntaxNode *node)
{
    Span span = {0};
    for (int i = 0; node && i < node->words.count; i++) {
        Traced word = node->words.items[i];
        int first = word.marks[0].origin, last = word.marks[word.length - 1].origin;
        if (first && last > span.end)
            span = (Span){span.end ? span.start : first - 1, last};
    }
    return span;
}

/* Flags that are pasted a line each, without continuations. */
static bool continues_job(Script *shell, Fields words)
{
    ScriptJob *job = &shell->job;
    if (!job->words.count || !job_is_flag(job->words.items[0]) || !job_is_flag(words.items[0]))
        return false;
    for (int i = 0; i < words.count; i++)
        fields_add(&shell->pool, &job->words, words.items[i]);
    return true;
}

static bool same_words(Script *shell, Fields a, Fields b)
{
    return traced_is(fields_join(&shell->pool, a),
                     shell_string(shell, fields_join(&shell->pool, b)));
}

void job_consider(Script *shell, Fields words)
{
    ScriptJob *job = &shell->job;
    if (continues_job(shell, words))
        return;
    int score = score_of(shell, words);
    shell->jobs_seen += score >= SCORE_SURE;
    if (score && score == job->score && !job->rival_origin && !same_words(shell, words, job->words))
        job->rival_origin = shell->origin;
    if (score <= job->score)
        return;
    if (job_is_flag(words.items[0]) && job->score >= SCORE_SURE) {
        shell_warn(shell, shell->origin, "these flags are not part of the command before them");
        return;
    }
    *job = (ScriptJob){.scope = scope_save(shell),
                       .counts = shell->counts,
                       .score = score,
                       .origin = shell->origin,
                       .command_at = command_span(shell->node)};
    for (int i = 0; i < words.count; i++)
        fields_add(&shell->pool, &job->words, words.items[i]);
}

bool job_found(const Script *shell)
{
    return shell->job.score >= SCORE_SURE;
}
