#include "tui/terminal.h"

#include "base/alloc.h"
#include "base/text.h"

#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#define MOUSE_ON "\033[?1002h\033[?1006h"
#define MOUSE_OFF "\033[?1006l\033[?1002l"

static const int ending_signals[] = {SIGHUP, SIGTERM, SIGINT, SIGQUIT};
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};

/* Signal handlers need these. */
static struct {
    FILE *input;
    SCREEN *screen;
    struct termios modes;
    sigset_t usual_mask;
    char *restore; /* leaves the screen without curses */
    void (*rescue)(void *context);
    void *rescue_context;
    char crash_stack[1 << 18]; /* the usual one may be what ran out */
    bool mouse;
    volatile sig_atomic_t ending, stopping;
} terminal;

static void send(const char *text)
{
    for (size_t left = strlen(text); left;) {
        ssize_t written = write(STDOUT_FILENO, text, left);
        if (written < 0 && errno != EINTR)
            return;
        text += MAX(written, 0);
        left -= MAX(written, 0);
    }
}

static void on_signal(int number)
{
    if (number == SIGTSTP)
        terminal.stopping = 1;
    else
        terminal.ending = number;
}

/* The rescue runs on a heap that may be damaged, so it gets one try and a few seconds. */
static void on_fatal_signal(int number)
{
    enum { RESCUE_S = 20 };
    for (int i = 0; i < COUNT_OF(fatal_signals); i++)
        signal(fatal_signals[i], SIG_DFL);
    send(terminal.restore);
    tcsetattr(STDOUT_FILENO, TCSANOW, &terminal.modes);
    alarm(RESCUE_S);
    terminal.rescue(terminal.rescue_context);
    raise(number);
}

static void handle(int number, void (*handler)(int), int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

/* They stay blocked but while waiting, so that none can slip in between a look and the wait. */
static void hold_signals(void)
{
    sigset_t held;
    sigemptyset(&held);
    for (int i = 0; i < COUNT_OF(ending_signals); i++) {
        handle(ending_signals[i], on_signal, 0);
        sigaddset(&held, ending_signals[i]);
    }
    handle(SIGTSTP, on_signal, 0);
    sigaddset(&held, SIGTSTP);
    sigaddset(&held, SIGWINCH);
    sigprocmask(SIG_BLOCK, &held, &terminal.usual_mask);
}

static const char *capability(const char *name)
{
    const char *text = tigetstr(name);
    return text && (intptr_t)text != -1 && !strchr(text, '$') ? text : "";
}

bool terminal_open(void (*rescue)(void *context), void *context, Error *error)
{
    terminal.rescue = rescue;
    terminal.rescue_context = context;
    terminal.input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    if (!terminal.input)
        return fail_usage(error, "no keyboard: /dev/tty: %s; --report prints instead",
                          strerror(errno));
    tcgetattr(STDOUT_FILENO, &terminal.modes);
    hold_signals();
    terminal.screen = newterm(NULL, stdout, terminal.input);
    if (!terminal.screen || !tigetstr("cup")) {
        const char *name = getenv("TERM");
        terminal_close();
        return fail_usage(error,
                          "cannot draw on a terminal of type '%s': set TERM, or use --report",
                          name ? name : "");
    }
    terminal.restore = text_format(MOUSE_OFF "%s%s%s%s", capability("sgr0"), capability("cnorm"),
                                   capability("rmkx"), capability("rmcup"));
    sigaltstack(&(stack_t){.ss_sp = terminal.crash_stack, .ss_size = sizeof terminal.crash_stack},
                NULL);
    for (int i = 0; i < COUNT_OF(fatal_signals); i++)
        handle(fatal_signals[i], on_fatal_signal, SA_ONSTACK | SA_NODEFER);
    raw();
    noecho();
    nonl();
    keypad(stdscr, true);
    idlok(stdscr, true);
    typeahead(-1);
    set_escdelay(40);
    input_define_keys();
    terminal_mouse(true);
    return true;
}

static void leave_screen(void)
{
    send(MOUSE_OFF);
    endwin();
}

static void return_to_screen(void)
{
    clearok(curscr, true);
    refresh();
    send(terminal.mouse ? MOUSE_ON : "");
    raise(SIGWINCH); /* the size may have changed meanwhile */
}

int terminal_close(void)
{
    if (terminal.screen) {
        leave_screen();
        delscreen(terminal.screen);
    }
    for (int i = 0; i < COUNT_OF(fatal_signals); i++)
        handle(fatal_signals[i], SIG_DFL, 0);
    sigprocmask(SIG_SETMASK, &terminal.usual_mask, NULL);
    if (terminal.input != stdin)
        fclose(terminal.input);
    free(terminal.restore);
    return terminal.ending;
}

void terminal_mouse(bool on)
{
    if (on != terminal.mouse)
        send(on ? MOUSE_ON : MOUSE_OFF);
    terminal.mouse = on;
}

void terminal_suspend(void)
{
    sigset_t held;
    leave_screen();
    handle(SIGTSTP, SIG_DFL, 0);
    sigprocmask(SIG_SETMASK, &terminal.usual_mask, &held);
    kill(terminal.stopping ? getpid() : 0, SIGTSTP); /* Ctrl-Z is for the whole job */
    sigprocmask(SIG_SETMASK, &held, NULL);
    handle(SIGTSTP, on_signal, 0);
    terminal.stopping = 0;
    return_to_screen();
}

int terminal_lend(char *const *arguments)
{
    leave_screen();
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &terminal.usual_mask, NULL);
        dup2(fileno(terminal.input), STDIN_FILENO);
        execvp(arguments[0], arguments);
        _exit(127);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    /* A Ctrl-C meant for the child has come here too; ignoring it once discards it. */
    handle(SIGINT, SIG_IGN, 0);
    handle(SIGINT, on_signal, 0);
    return_to_screen();
    return child > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void terminal_copy(const char *text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    Buffer out = {0};
    buffer_puts(&out, "\033]52;c;");
    for (size_t i = 0, length = strlen(text); i < length; i += 3) {
        unsigned char bytes[3] = {0};
        size_t count = MIN(3, length - i);
        memcpy(bytes, text + i, count);
        unsigned group = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
        for (size_t d = 0; d < 4; d++)
            buffer_putc(&out, d <= count ? digits[group >> (18 - 6 * d) & 63] : '=');
    }
    buffer_putc(&out, '\a');
    send(out.data);
    buffer_free(&out);
}

Event terminal_wait(int timeout_ms)
{
    struct pollfd input = {fileno(terminal.input), POLLIN};
    struct timespec limit = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    for (int empty_reads = 0;;) {
        if (terminal.ending)
            return (Event){EVENT_HANGUP};
        if (terminal.stopping)
            terminal_suspend();
        Event event = input_next();
        if (event.type != EVENT_NONE)
            return event;
        int ready = ppoll(&input, 1, timeout_ms < 0 ? NULL : &limit, &terminal.usual_mask);
        if (ready == 0)
            return event;
        /* Input that is always ready and never arrives is a terminal that has gone. */
        if (ready > 0 && (input.revents & (POLLHUP | POLLERR | POLLNVAL) || ++empty_reads > 100))
            terminal.ending = SIGHUP;
    }
}
