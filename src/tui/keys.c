#include "tui/keys.h"

#include "base/alloc.h"
#include "base/text.h"

#include <curses.h>

/* clang-format off */
const Binding binding_table[] = {
    {"o", {'o'}, "optimize", "find the best cuts and replicas", "Plan"},
    {"B", {'B'}, "balance", "find the best cuts; ranks and replicas stay", "Plan"},
    {"O", {'O'}, "search", "search degrees, batch sizes and schedules too", "Plan"},
    {"a", {'a'}, "set auto", "optimize whenever a setting changes, or stop", "Plan"},
    {"J", {'J', KEY_SF}, "nudge down", "move the highlighted cut down", "Plan", COUNT_REPEATS},
    {"K", {'K', KEY_SR}, "nudge up", "move it up", "Plan", COUNT_REPEATS},
    {"]", {']'}, "cut next", "go to the next cut", "Plan", COUNT_REPEATS},
    {"[", {'['}, "cut previous", "go to the previous cut", "Plan", COUNT_REPEATS},
    {"s", {'s'}, "split", "split the stage after this layer", "Plan"},
    {"m", {'m'}, "merge", "merge the stages at the highlighted cut", "Plan"},
    {"+", {'+', '='}, "replicas +1", "add a replica to this stage", "Plan", COUNT_REPEATS},
    {"-", {'-'}, "replicas -1", "remove one", "Plan", COUNT_REPEATS},
    {">", {'>'}, "assign +1", "move this layer to the next stage, with what it feeds", "Plan", COUNT_REPEATS},
    {"<", {'<'}, "assign -1", "or to the one before, with what feeds it", "Plan", COUNT_REPEATS},
    {"p", {'p'}, "pin", "pin this cut, so that the optimizer keeps it", "Plan"},
    {"x", {'x'}, "forbid", "forbid the optimizer to cut here", "Plan"},
    {"c", {'c'}, "keep", "keep this plan for comparing", "Plan"},
    {"u", {'u'}, "undo", "undo", "Plan", COUNT_REPEATS},
    {"Ctrl-R", {CONTROL('R')}, "redo", "redo", "Plan", COUNT_REPEATS},

    {"r", {'r'}, "recompute", "change what this stage recomputes; 3r is its first 3 blocks", "What if", COUNT_IS_ARGUMENT},
    {"d", {'d'}, "prompt :gpu ", "give this stage its own kind of GPU", "What if"},
    {"D", {'D'}, "prompt :memory ", "give it its own memory", "What if"},
    {"L", {'L'}, "prompt :link ", "give the highlighted cut its own link", "What if"},
    {"f", {'f'}, "freeze", "freeze this layer, fold or part, or thaw it", "What if"},
    {"F", {'F'}, "freeze ..", "likewise, all layers down to here", "What if"},
    {"A", {'A'}, "calibrate", "calibrate the predictions to the log", "What if"},
    {"*", {'*'}, "prompt :scale ", "scale its time", "What if"},

    {"j Down", {'j', KEY_DOWN}, "cursor down", "down a row", "Moving", COUNT_MOVES},
    {"k Up", {'k', KEY_UP}, "cursor up", "up a row", "Moving", COUNT_MOVES},
    {"h Left", {'h', KEY_LEFT}, "cursor left", "move the cut up; in other views, see the footer", "Moving", COUNT_MOVES},
    {"l Right", {'l', KEY_RIGHT}, "cursor right", "move the cut down, likewise", "Moving", COUNT_MOVES},
    {"PgDn Space", {KEY_NPAGE, ' ', CONTROL('F')}, "cursor page-down", "down a page", "Moving", COUNT_MOVES},
    {"PgUp", {KEY_PPAGE, CONTROL('B')}, "cursor page-up", "up a page", "Moving", COUNT_MOVES},
    {"g Home", {'g', KEY_HOME}, "cursor first", "to the top", "Moving"},
    {"G End", {'G', KEY_END}, "cursor last", "to the bottom", "Moving"},
    {"t", {'t'}, "goto hottest", "to the layer that takes longest", "Moving"},
    {"b", {'b'}, "goto bottleneck", "to the bottleneck, or the GPU that does not fit", "Moving"},
    {"/", {'/'}, "prompt /", "find a layer or a line", "Moving"},
    {"n", {'n'}, "find", "find the next", "Moving", COUNT_MOVES},
    {"N", {'N'}, "find-back", "find the previous", "Moving", COUNT_MOVES},

    {"Tab", {'\t'}, "view next", "next view; a digit goes straight to one", "Views"},
    {"Shift-Tab", {KEY_BTAB}, "view previous", "previous view", "Views"},
    {"Enter", {'\r'}, "select", "inspect a layer or a cut, open a fold, or take this row", "Views"},
    {"Esc", {KEY_ESCAPE}, "view back", "back to the layers; stops long work", "Views"},
    {"M", {'M'}, "view map", "the map of the whole plan", "Views"},
    {"H", {'H'}, "shade", "shade map and strip by time, kept, weights or memory", "Views"},
    {"C", {'C'}, "frontier", "when serving: plot tokens/s per GPU against per user", "Views"},
    {"P", {'P'}, "phase", "when serving: show the heat of decoding, or of prefill", "Views"},
    {"i", {'i'}, "parts", "open this layer into its parts, or close it", "Views"},
    {"I", {'I'}, "parts all", "likewise, all layers", "Views"},
    {"z", {'z'}, "fold", "fold blocks, then repeats, then nothing", "Views"},
    {"+", {'+', '='}, "zoom in", "in the timeline: zoom in", "Views", .view = &timeline_view},
    {"-", {'-'}, "zoom out", "in the timeline: zoom out", "Views", .view = &timeline_view},
    {"!", {'!'}, "warnings", "read the warnings", "Views"},

    {":", {':'}, "prompt :", "type a command; Tab completes, Up recalls", "Other"},
    {"w", {'w'}, "prompt :write ", "save", "Other"},
    {"e", {'e'}, "prompt :export ", "export", "Other"},
    {"y", {'y'}, "copy", "copy the page, or the plan's flags, to the clipboard", "Other"},
    {"? F1", {'?', KEY_F(1)}, "help", "this help", "Other"},
    {"Ctrl-L", {CONTROL('L')}, "redraw", "draw the screen again", "Other"},
    {"Ctrl-Z", {CONTROL('Z')}, "suspend", "suspend", "Other"},
    {"q Ctrl-C", {'q', CONTROL('C')}, "quit", "quit; asks about unsaved changes", "Other"},
    {"q", {'q'}, "view back", "close a page", "Other", .view = &page_view},
    {NULL},
};
/* clang-format on */

const Binding *keys_binding(const View *view, int key)
{
    const Binding *found = NULL;
    for (const Binding *binding = binding_table; key && binding->label; binding++)
        for (int k = 0; k < COUNT_OF(binding->keys); k++)
            if (binding->keys[k] == key && (binding->view == view || (!binding->view && !found)))
                found = binding;
    return found;
}

static void list_commands(Buffer *out, const char *heading, const Command *command)
{
    buffer_printf(out, "\n%s\n", heading);
    for (; command->name; command++) {
        char *usage = text_format("%s %s", command->name, command->usage);
        buffer_printf(out, draw_width(usage) > 26 ? "  :%s\n%31s%s\n" : "  :%-26s%2s%s\n", usage,
                      "", command->help);
        free(usage);
    }
}

void keys_help(Buffer *out)
{
    buffer_puts(out,
                "Mouse\n"
                "  drag        a 'cut' row, or its mark in the strip or map, to move the cut;\n"
                "              a layer to another stage, to move it there\n"
                "  click       a row, a tab, a stage or the strip; the wheel scrolls\n");
    const char *group = NULL;
    for (const Binding *binding = binding_table; binding->label; binding++) {
        if (!text_equal(group, binding->group))
            buffer_printf(out, "\n%s\n", binding->group);
        group = binding->group;
        buffer_printf(out, "  %-10s  %s\n", binding->label, binding->help);
    }
    buffer_puts(out,
                "\nCounts\n"
                "  5J 12j 03j  digits repeat a key. To move the cursor by 1 to 8, put 0 first:\n"
                "              alone, such a digit is a view\n"
                "\nColumns\n"
                "  time        forward and backward, for one micro-batch\n"
                "  kept        activations saved for backward, for one micro-batch\n"
                "  decode      when serving, one step of a batch; prefill is one prompt\n"
                "  cache       what the running requests hold\n"
                "  weights     parameters\n"
                "  send        what a cut after this layer would cost; ? is unknown\n");
    list_commands(out, "Commands", command_table);
    list_commands(out, "Commands of the explorer alone", explorer_commands);
    buffer_puts(out, "\n:man opens the manual.\n");
}
