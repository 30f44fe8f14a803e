#include "tui/count.h"

#include "base/alloc.h"
#include "base/text.h"
#include "tui/keys.h"

/* A view comes soon, but not so soon as to flash between a count and its key. A slower key still
 * gets the count, and the view is taken back. */
static const double SHOW_AFTER_S = 0.25, COUNTS_FOR_S = 1;
enum { LARGEST_COUNT = 99999 };

/* VIEW_TABS if the last digit is no view's. */
static ViewId numbered_view(const Count *count)
{
    int digit = count->value % 10;
    return digit >= 1 && digit <= VIEW_TABS ? (ViewId)(digit - 1) : VIEW_TABS;
}

int count_wait_ms(const App *app)
{
    if (!app->count.digits || app->count.shown)
        return -1;
    return 1 + (int)(1000 * MAX(0, app->count.typed_s + SHOW_AFTER_S - clock_seconds()));
}

void count_settle(App *app, bool ended)
{
    Count *count = &app->count;
    bool due = ended || clock_seconds() >= count->typed_s + SHOW_AFTER_S;
    if (count->digits && !count->shown && due) {
        count->shown = true;
        if (numbered_view(count) < VIEW_TABS)
            app_show(app, numbered_view(count));
    }
    if (ended)
        *count = (Count){0};
}

static void take_back_view(App *app)
{
    app->view = app->count.view;
    app->view_before = app->count.view_before;
}

static void add_digit(App *app, int digit)
{
    Count *count = &app->count;
    /* Who has seen another view come up, and types a view's number, means that view. */
    bool anew = count->shown && app->view != count->view && digit >= 1 && digit <= VIEW_TABS;
    if (!count->digits || anew)
        *count = (Count){.view = app->view, .view_before = app->view_before};
    count->digits++;
    count->value = 10 * MIN(count->value, LARGEST_COUNT / 10) + digit;
    count->typed_s = clock_seconds();
    count->shown = false;
}

/* The binding that takes the count, or NULL. */
static const Binding *counted_binding(const Count *count, int key)
{
    const Binding *binding = count->digits ? keys_binding(views[count->view], key) : NULL;
    if (!binding || binding->count == COUNT_IGNORED)
        return NULL;
    bool names_view = count->digits == 1 && numbered_view(count) < VIEW_TABS;
    bool means_more_there =
        names_view && (binding->count == COUNT_MOVES ||
                       binding != keys_binding(views[numbered_view(count)], key));
    return means_more_there ? NULL : binding;
}

void count_press(App *app, int key)
{
    /* Digits that name no view wait for their key however long it takes. */
    bool is_digit = key >= '0' && key <= '9';
    if (numbered_view(&app->count) < VIEW_TABS && app->count.shown &&
        clock_seconds() > app->count.typed_s + COUNTS_FOR_S)
        count_settle(app, true);
    if (is_digit) {
        add_digit(app, key - '0');
        return;
    }
    int value = app->count.value;
    const Binding *binding = counted_binding(&app->count, key);
    if (!binding) {
        count_settle(app, true);
        binding = keys_binding(views[app->view], key);
        if (binding)
            app_run(app, binding->command);
        return;
    }
    take_back_view(app);
    app->count = (Count){0};
    if (binding->count == COUNT_IS_ARGUMENT)
        app_run(app, label_of("%s %d", binding->command, value).text);
    else
        app_repeat(app, binding->command, MAX(1, value));
}
