#include "tui/prompt.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "command/complete.h"
#include "tui/page.h"
#include "tui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <readline/history.h>
#include <readline/readline.h>
#include <string.h>

enum { HISTORY_LINES = 500, MOST_ROWS = 6 };

static struct {
    const Shell *shell;
    char sign;   /* ':' or '/'; 0 while closed */
    int pending; /* the byte that readline is to read next, or -1 */
    bool entered;
    char *line;
    Strings words; /* that could complete the line */
    char *choices; /* to show */
    FILE *nowhere;
} prompt;

static int give_byte(FILE *stream)
{
    int byte = prompt.pending;
    prompt.pending = -1;
    return byte;
}

static int has_byte(void)
{
    return prompt.pending >= 0;
}

static void leave_to_curses(void)
{
}

static void on_line(char *line)
{
    prompt.line = line;
    prompt.entered = true;
    rl_callback_handler_remove();
}

static void on_matches(char **matches, int count, int longest)
{
    Buffer text = {0};
    for (int i = 1; i <= MIN(count, 200); i++)
        buffer_printf(&text, "%s ",
                      rl_filename_completion_desired ? file_base_name(matches[i]) : matches[i]);
    free(prompt.choices);
    prompt.choices = buffer_take(&text);
}

static char *next_word(const char *text, int index)
{
    return index < prompt.words.count ? text_copy(prompt.words.items[index]) : NULL;
}

static char **complete(const char *text, int start, int end)
{
    Strings all = {0};
    char *before = text_slice(rl_line_buffer, start);
    bool files = prompt.sign == ':' && shell_complete(prompt.shell, before, &all);
    for (int i = 0; i < all.count; i++)
        if (strncasecmp(all.items[i], text, end - start) == 0 &&
            (*text || !strchr(all.items[i], ':')))
            strings_add(&prompt.words, "%s", all.items[i]);
    char *file = files ? rl_filename_completion_function(text, 0) : NULL;
    for (; file; file = rl_filename_completion_function(text, 1))
        APPEND(prompt.words.items, prompt.words.count, file);
    char **matches = rl_completion_matches(text, next_word);
    rl_attempted_completion_over = 1;
    strings_free(&prompt.words);
    strings_free(&all);
    free(before);
    return matches;
}

void prompt_init(const Shell *shell)
{
    prompt.shell = shell;
    prompt.nowhere = fopen("/dev/null", "we");
    rl_readline_name = "stagecut";
    rl_catch_signals = rl_catch_sigwinch = rl_change_environment = 0;
    rl_prep_term_function = NULL;
    rl_deprep_term_function = NULL;
    rl_outstream = prompt.nowhere;
    rl_getc_function = give_byte;
    rl_input_available_hook = has_byte;
    rl_redisplay_function = leave_to_curses;
    rl_completion_display_matches_hook = on_matches;
    rl_attempted_completion_function = complete;
    rl_completer_word_break_characters = " ";
    rl_initialize();
    rl_variable_bind("editing-mode", "emacs");
    rl_variable_bind("show-all-if-ambiguous", "on");
    rl_variable_bind("completion-ignore-case", "on");
    rl_variable_bind("convert-meta", "off");
    char *path = file_user_path(USER_STATE, "history");
    stifle_history(HISTORY_LINES);
    if (path)
        read_history(path);
    free(path);
}

/* Appends at once, so that neither another explorer nor a crash loses the line. */
static void remember(const char *line)
{
    add_history(line);
    char *path = file_user_path(USER_STATE, "history");
    if (!path)
        return;
    file_make_folders(path);
    if (append_history(1, path) == ENOENT)
        write_history(path);
    history_truncate_file(path, HISTORY_LINES);
    free(path);
}

void prompt_finish(void)
{
    free(prompt.choices);
    if (prompt.nowhere)
        fclose(prompt.nowhere);
}

void prompt_open(const char *text)
{
    prompt.sign = text[0];
    prompt.pending = -1;
    prompt.entered = false;
    rl_callback_handler_install(prompt.sign == ':' ? ":" : "/", on_line);
    rl_insert_text(text + 1);
}

bool prompt_is_open(void)
{
    return prompt.sign;
}

static void cancel(void)
{
    /* Or a cancelled Ctrl-R would go on in the next prompt. */
    rl_free_line_state();
    rl_callback_sigcleanup();
    rl_replace_line("", 1);
    rl_callback_handler_remove();
    prompt.sign = 0;
}

static int emacs_key(int key)
{
    static const int same[][2] = {{KEY_UP, 'P'},    {KEY_DOWN, 'N'},     {KEY_LEFT, 'B'},
                                  {KEY_RIGHT, 'F'}, {KEY_HOME, 'A'},     {KEY_END, 'E'},
                                  {KEY_DC, 'D'},    {KEY_BACKSPACE, 'H'}};
    for (int i = 0; i < COUNT_OF(same); i++)
        if (same[i][0] == key)
            return CONTROL(same[i][1]);
    return key == 127 ? CONTROL('H') : key < 256 && key != CONTROL('L') ? key : -1;
}

char *prompt_feed(int key)
{
    text_replace(&prompt.choices, NULL);
    prompt.pending = emacs_key(key);
    bool rubs_out = prompt.pending == CONTROL('H') && !rl_end && !RL_ISSTATE(RL_STATE_ISEARCH);
    if (key == KEY_ESCAPE || key == CONTROL('C') || rubs_out)
        cancel();
    else if (prompt.pending >= 0)
        rl_callback_read_char();
    if (!prompt.sign || !prompt.entered)
        return NULL;
    const char *line = prompt.line ? prompt.line : "";
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (prompt.sign == ':' && *line && (!last || !text_equal(last->line, line)))
        remember(line);
    char *command = text_format("%s%s", prompt.sign == '/' ? "find " : "", line);
    text_replace(&prompt.line, NULL);
    prompt.sign = 0;
    return command;
}

/* The caller frees it. */
static char *guidance(void)
{
    if (prompt.choices)
        return text_copy(prompt.choices);
    const Command *command = prompt.sign == ':' && strchr(rl_line_buffer, ' ')
                                 ? shell_find(prompt.shell, rl_line_buffer, NULL)
                                 : NULL;
    return command ? text_format("%s %s: %s", command->name, command->usage, command->help) : NULL;
}

void prompt_draw(Rect area)
{
    char *above = guidance();
    Strings lines = text_wrap(above ? above : "", area.width, false);
    int count = MIN(lines.count, MOST_ROWS);
    for (int i = 0; i < count; i++) {
        Pen pen = {area.y - count + i, area.x, area.x + area.width};
        pen_text(&pen, STYLE_CURSOR, lines.items[i]);
        pen_fill(&pen, STYLE_CURSOR, " ");
    }
    strings_free(&lines);
    free(above);

    Pen pen = pen_at(area, 0);
    pen_text(&pen, STYLE_ACCENT, rl_display_prompt);
    char *typed = text_slice(rl_line_buffer, rl_point);
    const char *shown = typed;
    while (*shown && draw_width(shown) >= pen.end - pen.x)
        shown += text_fit(shown, 10, false);
    pen_text(&pen, STYLE_PLAIN, shown);
    int caret = pen.x;
    pen_text(&pen, STYLE_PLAIN, rl_line_buffer + rl_point);
    move(pen.y, caret);
    free(typed);
}
