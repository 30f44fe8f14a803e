/* The commands that only the explorer has. */
#include "base/alloc.h"
#include "base/text.h"
#include "command/commands.h"
#include "export/in_force.h"
#include "tui/keys.h"
#include "tui/manual.h"
#include "tui/panels.h"
#include "tui/prompt.h"
#include "tui/recovery.h"
#include "tui/timeline_view.h"

#include <curses.h>
#include <string.h>

/* Which of the words between the bars of `choices` this is. */
static bool choose(const char *word, const char *choices, int *index, Error *error)
{
    Strings words = strings_split(choices, "[|]");
    for (*index = 0; *index < words.count && !text_equal(words.items[*index], word);)
        ++*index;
    bool found = *index < words.count;
    if (!found)
        text_unknown(error, STATUS_BAD_USAGE, "word", word, &words);
    strings_free(&words);
    return found;
}

#define CURSOR_WORDS "left|right|up|down|page-up|page-down|first|last"

static bool move_cursor(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    const View *view = views[app->view];
    Scroll *scroll = &app->scrolls[app->view];
    int way;
    if (!choose(argument, CURSOR_WORDS, &way, error))
        return false;
    int direction = way % 2 ? 1 : -1, from = view->has_cursor ? scroll->cursor : scroll->top;
    int distances[] = {0, 1, MAX(1, scroll->height - 1), scroll->count},
        rows = direction * distances[way / 2];
    if (!rows)
        return !view->sideways || view->sideways(app, scroll->cursor, direction, error);
    if (abs(rows) > 1)
        scroll_window(scroll, rows, 0);
    app_move_to(app, from + rows);
    return true;
}

static bool select_row(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    const View *view = views[app->view];
    return !view->select || view->select(app, app->scrolls[app->view].cursor, error);
}

static bool go_to_cut(Shell *shell, const char *argument, Error *error)
{
    const Plan *plan = &shell->session.now.plan;
    int next, stage = plan_stage_at(plan, shell->cursor);
    if (!choose(argument, "previous|next", &next, error))
        return false;
    int cut = next ? stage + 1 : stage - shell->on_cut;
    if (cut < 1 || cut >= plan->stage_count)
        return fail_usage(error, "there is no %s cut", argument);
    shell->cursor = plan->first[cut];
    shell->on_cut = true;
    return true;
}

/* By a row of the list, which may be a whole fold. */
static bool nudge_cut(Shell *shell, const char *argument, Error *error)
{
    const App *app = shell->context;
    int down, position = shell->session.now.plan.first[shell_active_cut(shell)];
    if (!choose(argument, "up|down", &down, error))
        return false;
    ListRow row = app->listing.items[listing_find(&app->listing, MAX(0, position - !down), false)];
    int layers = app->view == VIEW_MAP ? 1 : row.end - row.first;
    return shell_run(shell, label_of("move %c%d", down ? '+' : '-', layers).text, error);
}

static bool find_towards(App *app, const char *pattern, int direction, Error *error)
{
    const View *view = views[app->view];
    const Scroll *scroll = &app->scrolls[app->view];
    if (*pattern)
        text_replace(&app->pattern, pattern);
    if (!app->pattern)
        return fail_usage(error, "nothing to find yet: press /");
    int from = view->has_cursor ? scroll->cursor : scroll->top;
    for (int step = 1; view->matches && step <= scroll->count; step++) {
        int row = (from + scroll->count + direction * step) % scroll->count;
        if (view->matches(app, row, app->pattern)) {
            app_move_to(app, row);
            return true;
        }
    }
    return fail_usage(error, "not found: %s", app->pattern);
}

static bool find(Shell *shell, const char *argument, Error *error)
{
    return find_towards(shell->context, argument, 1, error);
}

static bool find_back(Shell *shell, const char *argument, Error *error)
{
    return find_towards(shell->context, argument, -1, error);
}

static bool fold(Shell *shell, const char *argument, Error *error)
{
    static const char *const names[] = {"off", "blocks", "repeats"};
    App *app = shell->context;
    Listing *listing = &app->listing;
    int named = listing->fold_level > 0 ? 0 : (1 - listing->fold_level) % 3, depth = 0;
    if (*argument && !parse_count(argument, 1, 100, &depth, NULL) &&
        !choose(argument, "off|blocks|repeats", &named, error))
        return false;
    listing_fold(listing, depth ? depth : -named);
    listing_update(listing, &shell->session);
    if (app->view != VIEW_COSTS)
        app_show(app, VIEW_LAYERS);
    shell_say(shell, "fold %s: %d row%s", depth ? argument : names[named], listing->groups.count,
              text_plural(listing->groups.count));
    return true;
}

static bool show_parts(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    int all = 0;
    if (*argument && !choose(argument, "here|all", &all, error))
        return false;
    int first = all ? 0 : shell->cursor,
        end = all ? shell->session.now.plan.layer_count : first + 1;
    if (!listing_expand(&app->listing, &shell->session, first, end))
        return fail_usage(
            error, "these layers were recorded whole, and have no parts; z folds them into blocks");
    if (!all)
        listing_open_group(&app->listing,
                           app->listing.items[listing_find(&app->listing, first, false)].group);
    app_show(app, VIEW_LAYERS);
    return true;
}

static bool shade(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    int chosen = (int)(app->shade + 1) % SHADE_COUNT;
    if (*argument && !choose(argument, SHADE_WORDS, &chosen, error))
        return false;
    app->shade = chosen;
    if (app->view != VIEW_MAP) /* whose heading says it */
        shell_say(shell, "the strip and the map show %s", shade_meaning(&shell->session, chosen));
    return true;
}

static bool choose_phase(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    Session *session = &shell->session;
    int prefill = !session->shows_prefill;
    if (*argument && !choose(argument, "decode|prefill", &prefill, error))
        return false;
    if (!prediction_decodes(&session->prediction))
        return fail_usage(error,
                          "there is one phase: decoding needs schedule serve and output-len");
    session->shows_prefill = prefill;
    app->listing.listing_revision = app->costs.revision = 0;
    if (prefill)
        shell_say(shell, "times are for the prefill of one prompt");
    else
        shell_say(shell, "times are for a step of decoding, with a batch of %s",
                  format_exact(round(10 * session->prediction.serving.batch) / 10).text);
    return true;
}

static bool zoom(Shell *shell, const char *argument, Error *error)
{
    int in;
    if (!choose(argument, "out|in", &in, error))
        return false;
    timeline_zoom(shell->context, in ? 1 : -1);
    app_show(shell->context, VIEW_TIMELINE);
    return true;
}

static bool show_view(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    ViewId from = app->view < VIEW_TABS ? app->view : app->view_before;
    ViewId relative[] = {(from + 1) % VIEW_TABS, (from + VIEW_TABS - 1) % VIEW_TABS,
                         app->view < VIEW_TABS ? VIEW_LAYERS : from};
    Buffer names = {0};
    for (ViewId view = 0; view < VIEW_TABS; view++)
        buffer_printf(&names, "%s|", views[view]->name);
    buffer_puts(&names, "next|previous|back");
    int index;
    bool ok = choose(argument, names.data, &index, error);
    if (ok)
        app_show(app, index < VIEW_TABS ? (ViewId)index : relative[index - VIEW_TABS]);
    buffer_free(&names);
    return ok;
}

static bool inspect(Shell *shell, const char *argument, Error *error)
{
    if (*argument && !command_goto(shell, argument, error))
        return false;
    shell->page_title = "inspect";
    inspector_text(shell, &shell->page);
    return true;
}

static bool list_warnings(Shell *shell, const char *argument, Error *error)
{
    const Strings *warnings = &shell->session.warnings;
    shell->page_title = "warnings";
    for (int i = 0; i < warnings->count; i++) {
        char *line = text_printable(warnings->items[i]);
        buffer_printf(&shell->page, "%2d.  %s\n", i + 1, line);
        free(line);
    }
    if (!warnings->count)
        shell_say(shell, "no warnings");
    return true;
}

static bool help(Shell *shell, const char *argument, Error *error)
{
    shell->page_title = "help";
    keys_help(&shell->page);
    return true;
}

static bool copy(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    char *split = plan_split_text(&shell->session.now.plan);
    Study study = shell_study(shell);
    char *replicas = in_force_text(&study, SET_REPLICAS);
    char *flags = text_format("--split %s --replicas %s", split, replicas);
    bool page = app->view == VIEW_PAGE;
    terminal_copy(page ? app->page.text : flags);
    shell_say(shell, "sent %s to the clipboard", page ? "this page" : flags);
    free(split);
    free(replicas);
    free(flags);
    return true;
}

static bool open_prompt(Shell *shell, const char *argument, Error *error)
{
    if (*argument != ':' && *argument != '/')
        return fail_usage(error, "a prompt starts with : or /");
    bool known_path = text_equal(argument, ":write") && shell_save_path(shell);
    char *text = text_format("%s%s%s", argument, argument[1] ? " " : "",
                             known_path ? shell_save_path(shell) : "");
    prompt_open(text);
    free(text);
    return true;
}

static bool quit(Shell *shell, const char *argument, Error *error)
{
    App *app = shell->context;
    shell->quit = !shell_unsaved(shell) && !shell->left_unsaved;
    if (shell->quit)
        return true;
    app->question = (Question){
        .text = text_format("Unsaved changes%s. Quit anyway?  y yes  w write first  n no",
                            shell_unsaved(shell) ? "" : " before :open"),
        .keys = "yw",
        .commands = {"quit!", shell_save_path(shell) ? "wq" : "prompt :wq"},
        .insists = true};
    return true;
}

static bool redraw(Shell *shell, const char *argument, Error *error)
{
    clearok(curscr, true);
    return true;
}

static bool suspend(Shell *shell, const char *argument, Error *error)
{
    terminal_suspend();
    return true;
}

/* clang-format off */
const Command explorer_commands[] = {
    {"view", "layers|costs|timeline|explain|compare|sweep|settings|map|next|previous|back",
        "show another view", show_view, COMPLETE_WORDS},
    {"inspect", "[LAYER]", "show all about a layer or a cut", inspect, COMPLETE_LAYER},
    {"warnings", "", "show what was assumed or skipped", list_warnings},
    {"fold", "[off|blocks|repeats|DEPTH]", "show groups of layers as one row", fold, COMPLETE_WORDS},
    {"parts", "[here|all]", "give a layer's parts rows of their own, or close them",
        show_parts, COMPLETE_WORDS, .since = 1},
    {"shade", "[" SHADE_WORDS "]", "choose what the map and the strip show",
        shade, COMPLETE_WORDS, .since = 1},
    {"phase", "[decode|prefill]", "choose which phase of serving the heat shows",
        choose_phase, COMPLETE_WORDS, .since = 1},
    {"zoom", "in|out", "show less or more of the timeline", zoom, COMPLETE_WORDS},
    {"find", "[TEXT]", "go to the next row that holds the text", find},
    {"find-back", "[TEXT]", "go to the previous one", find_back},
    {"cursor", CURSOR_WORDS, "move the cursor", move_cursor, COMPLETE_WORDS},
    {"cut", "previous|next", "go to a cut", go_to_cut, COMPLETE_WORDS},
    {"nudge", "up|down", "move the highlighted cut by a row", nudge_cut, COMPLETE_WORDS},
    {"select", "", "act on the row at the cursor", select_row},
    {"copy", "", "copy the page, or the plan's flags, through OSC 52", copy},
    {"recover", "[discard]", "open the plan kept from a lost connection", command_recover, COMPLETE_WORDS},
    {"prompt", ":[TEXT]|/[TEXT]", "open a prompt", open_prompt},
    {"help", "", "list the keys and commands", help},
    {"man", "[tutorial|explorer|jobs|families|weights|formats|capture|hardware| "
        "exports|plans|json|model|serving|optimizer|accuracy]", "open the manual", command_man, COMPLETE_WORDS},
    {"redraw", "", "draw the screen again", redraw},
    {"suspend", "", "return to the shell until fg", suspend},
    {"quit", "", "leave, asking about unsaved changes", quit},
    {NULL},
};
/* clang-format on */
