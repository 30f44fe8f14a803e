/* What-ifs for single layers: freezing, scaling and moving them. */
#include "base/text.h"
#include "command/commands.h"
#include "model/assign.h"
#include "model/selection.h"

#include <string.h>

/* The patterns that `argument` gives or, if it is empty, those for the row at the cursor. ".." is
 * all that is listed down to there. */
static Strings patterns_of(const Shell *shell, const char *argument, bool with_part)
{
    const State *now = &shell->session.now;
    bool from_top = text_equal(argument, "..");
    int first = from_top ? 0 : shell->row.end ? shell->row.first : shell->cursor;
    int end = shell->row.end ? shell->row.end : shell->cursor + !(from_top && shell->on_cut);
    char *text = *argument && !from_top
                     ? shell_unquoted(argument)
                     : selection_text(now->model, now->plan.order + first, end - first);
    Strings patterns = selection_split(text);
    free(text);
    if (*argument || !with_part || !shell->row.part || patterns.count != 1)
        return patterns;
    strings_add(&patterns, "%s.%s", patterns.items[0], shell->row.part);
    strings_remove(&patterns, 0);
    return patterns;
}

/* Parts "[LAYER] VALUE" or "LAYER=VALUE". Returns the layer's part, which the caller frees. */
static char *cut_last_word(const char *argument, const char **value)
{
    size_t length = strlen(argument);
    while (length && !strchr(" \t=", argument[length - 1]))
        length--;
    *value = argument + length;
    while (length && strchr(" \t=", argument[length - 1]))
        length--;
    return text_slice(argument, length);
}

/* Frees the entries. */
static bool commit_list(Shell *shell, SettingId id, Strings *entries, Error *error)
{
    State state = state_copy(&shell->session.now);
    char *text = strings_join(entries, ",");
    setting_unset(&state.settings, id);
    if (*text)
        setting_set(&state.settings, id, text, NULL);
    free(text);
    strings_free(entries);
    state.outcome.ran = false;
    return shell_commit(shell, &state, error);
}

/* The shortest list for all that `rewrites` freeze. */
static Strings frozen_entries(const Model *model, const Rewrite *rewrites)
{
    Counts whole = {0};
    Strings entries = {0};
    for (int i = 0; i < model->layer_count; i++) {
        const PartList *parts = parts_of_layer(model, i);
        bool all = rewrite_freezes_all(&rewrites[i], parts);
        if (all)
            APPEND(whole.items, whole.count, i);
        for (int slot = 0; !all && slot < parts->count; slot++) {
            char *id = rewrites[i].frozen[slot] ? selection_text(model, &i, 1) : NULL;
            if (id)
                strings_add(&entries, "%s.%s", id, parts_slot_name(parts, slot));
            free(id);
        }
    }
    if (whole.count)
        APPEND(entries.items, entries.count, selection_text(model, whole.items, whole.count));
    free(whole.items);
    return entries;
}

/* Freezes what the patterns name or, if all of that is frozen, thaws it. *thawed tells which. */
static bool toggle_frozen(const Setup *setup, const Strings *patterns, Rewrite *rewrites,
                          bool *thawed, Error *error)
{
    Slots slots = {0};
    bool ok = true;
    for (int i = 0; ok && i < patterns->count; i++)
        ok = slots_find(setup->model, patterns->items[i], &slots, error);
    *thawed = true;
    for (const Slot *slot = slots.items; slot < slots.items + slots.count; slot++)
        *thawed &= slot->slot == WHOLE_LAYER
                       ? rewrite_freezes_all(&rewrites[slot->layer],
                                             parts_of_layer(setup->model, slot->layer))
                       : rewrites[slot->layer].frozen[slot->slot];
    for (const Slot *slot = slots.items; slot < slots.items + slots.count; slot++)
        rewrite_freeze(&rewrites[slot->layer], slot->slot, !*thawed);
    free(slots.items);
    return ok;
}

/* For each layer, and without what LoRA freezes. The caller frees them. */
static Rewrite *frozen_by_setting(const Setup *setup)
{
    Workload without_adapters = setup->job.workload;
    without_adapters.lora_rank = 0;
    Rewrites own;
    rewrites_build(&own, setup->model, &setup->settings, &without_adapters, NULL);
    Rewrite *rewrites = NEW(Rewrite, setup->model->layer_count);
    for (int i = 0; i < setup->model->layer_count; i++)
        rewrites[i] = *rewrites_of(&own, i);
    rewrites_free(&own);
    return rewrites;
}

bool command_freeze(Shell *shell, const char *argument, Error *error)
{
    const Setup *setup = shell->session.setup;
    const Model *model = setup->model;
    if (!(setup->traits & TRAINS))
        return fail_usage(error, "serving trains nothing, so there is nothing to freeze");
    Rewrite *rewrites = frozen_by_setting(setup);
    Strings patterns = patterns_of(shell, argument, true);
    bool thawed, ok = toggle_frozen(setup, &patterns, rewrites, &thawed, error);
    /* What the user typed stays as it was typed. */
    bool typed = !thawed && *argument && !text_equal(argument, "..");
    Strings entries =
        typed ? selection_split(setup->settings.freeze) : frozen_entries(model, rewrites);
    if (typed)
        strings_add_all(&entries, &patterns);
    free(rewrites);
    strings_free(&patterns);
    ok = ok && commit_list(shell, SET_FREEZE, &entries, error);
    strings_free(&entries);
    if (!ok)
        return false;
    setup = shell->session.setup;
    shell_say(shell, "%s: %s of %s parameters are trained", thawed ? "thawed" : "frozen",
              format_scaled(setup->trained_parameters).text, format_scaled(setup->parameters).text);
    shell_after_setting(shell);
    return true;
}

static void drop_scale(Strings *entries, const char *pattern)
{
    for (int i = entries->count - 1; i >= 0; i--) {
        char *own = text_copy(entries->items[i]);
        selection_cut_value(own);
        if (text_equal(own, pattern))
            strings_remove(entries, i);
        free(own);
    }
}

bool command_scale(Shell *shell, const char *argument, Error *error)
{
    const char *value;
    char *names = cut_last_word(argument, &value);
    Strings patterns = patterns_of(shell, names, true);
    Strings entries = selection_split(shell->session.now.settings.scale);
    free(names);
    double factor;
    Error cause;
    bool ok = parse_number(value, &factor, &cause) ||
              fail_usage(error, "%s; 0.5 is twice as fast", cause.message);
    Slots slots = {0};
    for (int i = 0; ok && i < patterns.count; i++) {
        ok = slots_find(shell->session.now.model, patterns.items[i], &slots, error);
        drop_scale(&entries, patterns.items[i]);
        if (factor != 1 || entries.count) /* 1 takes back what another entry gives it */
            strings_add(&entries, "%s=%s", patterns.items[i], value);
    }
    ok = ok && commit_list(shell, SET_SCALE, &entries, error);
    if (ok) {
        shell_say(shell, "%d %s%s take%s %g times the time", slots.count,
                  slots.count && slots.items[0].slot != WHOLE_LAYER ? "part" : "layer",
                  text_plural(slots.count), slots.count == 1 ? "s" : "", factor);
        shell_after_setting(shell);
    }
    free(slots.items);
    strings_free(&entries);
    strings_free(&patterns);
    return ok;
}

static bool find_layers(const Shell *shell, const char *names, Counts *layers, Error *error)
{
    Strings patterns = patterns_of(shell, names, false);
    bool ok = patterns.count || fail_usage(error, "no layer is called '%.80s'", names);
    for (int p = 0; ok && p < patterns.count; p++) {
        Counts found;
        ok = selection_require(shell->session.now.model, patterns.items[p], &found, error);
        for (int i = 0; i < found.count; i++)
            APPEND(layers->items, layers->count, found.items[i]);
        free(found.items);
    }
    strings_free(&patterns);
    return ok;
}

/* A number, or one relative to the stage of `layer`. */
static bool parse_stage(const Plan *plan, int layer, const char *text, int *stage, Error *error)
{
    bool relative = *text == '+' || *text == '-';
    if (!parse_count(text + relative, 0, MAX_LAYERS, stage, NULL))
        return fail_usage(error, "'%.40s' is no stage: give its number, or +N or -N", text);
    int from = plan_stage_at(plan, plan_position_of(plan, layer));
    if (relative)
        *stage = *text == '+' ? from + *stage : from - *stage;
    return true;
}

bool command_assign(Shell *shell, const char *argument, Error *error)
{
    const char *value;
    char *names = cut_last_word(argument, &value);
    State state = state_copy(&shell->session.now);
    Counts layers = {0};
    int stage, moved;
    bool ok = find_layers(shell, names, &layers, error) && layers.count &&
              parse_stage(&state.plan, layers.items[0], value, &stage, error) &&
              plan_assign(&state.plan, state.model, layers, stage, &moved, error);
    state.outcome.ran = false;
    ok = ok && shell_commit(shell, &state, error);
    if (ok) {
        shell->cursor = plan_position_of(&shell->session.now.plan, layers.items[layers.count - 1]);
        shell->on_cut = false;
        shell_say(shell, "moved %d layer%s to stage %d", moved, text_plural(moved), stage);
    }
    state_free(&state);
    free(layers.items);
    free(names);
    return ok;
}
