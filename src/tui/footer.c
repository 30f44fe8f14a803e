/* The tabs, and the last line: hints, a message or a question. */
#include "base/alloc.h"
#include "base/text.h"
#include "tui/page.h"
#include "tui/panels.h"

#include <string.h>

static int tab_start(ViewId view)
{
    int x = 1;
    for (ViewId before = 0; before < view; before++)
        x += (int)strlen(views[before]->name) + 2;
    return x;
}

ViewId tab_at(int x)
{
    ViewId view = 0;
    while (view < VIEW_TABS && x >= tab_start(view + 1))
        view++;
    return view;
}

void draw_tabs(const App *app, Rect area)
{
    const Scroll *scroll = &app->scrolls[app->view];
    Pen pen = pen_at(area, 0);
    pen_text(&pen, STYLE_DIM, "─");
    for (ViewId view = 0; view < VIEW_TABS; view++)
        pen_printf(&pen, view == app->view ? STYLE_CURSOR : STYLE_DIM, " %s ", views[view]->name);
    if (app->view >= VIEW_TABS)
        pen_printf(&pen, STYLE_CURSOR, " %s ",
                   app->view == VIEW_PAGE ? app->page.title : views[app->view]->name);
    int shown = MIN(scroll->count, scroll->top + scroll->height);
    if (scroll->count > scroll->height && pen.end - pen.x > 7)
        pen_right(&pen, STYLE_DIM, label_of(" %ld%% ─", 100L * shown / scroll->count).text);
    pen_fill(&pen, STYLE_DIM, "─");
}

/* The keys that this plan calls for: those of serving, or the search that can make it fit. */
static const char *timely_hints(const Session *session)
{
    if (prediction_decodes(&session->prediction))
        return ", P phase, C frontier";
    return !session->prediction.fits && session->setup->traits & CAN_SHARD ? ", O search" : "";
}

/* Those follow the first hint, where the view shows heat. */
static Strings hints_of(const App *app)
{
    const char *own = views[app->view]->hints;
    bool shows_heat = views[app->view]->shows_stages || app->view == VIEW_MAP;
    int first = (int)strcspn(own, ",");
    char *text = text_format("%.*s%s%s", first, own,
                             shows_heat ? timely_hints(&app->shell->session) : "", own + first);
    Strings items = strings_split(text, ",");
    free(text);
    return items;
}

static void draw_hints(const App *app, Pen pen)
{
    Strings items = hints_of(app);
    for (int i = 0; i < items.count && draw_width(items.items[i]) <= pen.end - pen.x; i++) {
        char *space = strchr(items.items[i], ' ');
        pen_printf(&pen, STYLE_ACCENT, "%.*s", (int)(space - items.items[i]), items.items[i]);
        pen_printf(&pen, STYLE_DIM, "%s  ", space);
    }
    strings_free(&items);
}

/* Its last line goes in that row. Returns the row above its first. */
static int draw_upwards(const char *text, Style style, Rect area, int y)
{
    enum { MOST_LINES = 6 };
    Strings lines = text_wrap(text, area.width, false);
    int count = MIN(lines.count, MOST_LINES);
    for (int i = 0; i < count; i++) {
        Pen pen = {y - count + 1 + i, area.x, area.x + area.width};
        pen_text(&pen, style, lines.items[i]);
        pen_fill(&pen, STYLE_PLAIN, " ");
    }
    strings_free(&lines);
    return y - count;
}

void draw_footer(const App *app, Rect area)
{
    int y = app->work.status ? draw_upwards(app->work.status, STYLE_ACCENT, area, area.y) : area.y;
    if (app->question.text)
        draw_upwards(app->question.text, STYLE_WARNING, area, y);
    else if (app->message)
        draw_upwards(app->message, app->message_style, area, y);
    else if (!app->work.status)
        draw_hints(app, pen_at(area, 0));
}
