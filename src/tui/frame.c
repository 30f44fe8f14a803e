#include "tui/frame.h"

#include "tui/panels.h"
#include "tui/prompt.h"

#include <curses.h>

static void draw_screen(App *app)
{
    const Layout *layout = &app->layout;
    draw_header(app, layout->header);
    views[app->view]->draw(app, &app->scrolls[app->view], layout->body);
    draw_tabs(app, layout->tabs);
    if (layout->strip.height) {
        draw_strip(app, layout->strip);
        draw_stages(app, layout->stages);
    }
    if (layout->side.height)
        draw_inspector(app, layout->side);
}

void frame_draw(App *app)
{
    app_update(app);
    erase();
    if (COLS < LEAST_COLUMNS || LINES < LEAST_ROWS) {
        Pen pen = {0, 0, COLS};
        pen_printf(&pen, STYLE_WARNING, "stagecut needs %dx%d", LEAST_COLUMNS, LEAST_ROWS);
    } else {
        draw_screen(app);
        if (prompt_is_open())
            prompt_draw(app->layout.footer);
        else
            draw_footer(app, app->layout.footer);
    }
    leaveok(stdscr, !prompt_is_open());
    curs_set(prompt_is_open());
    refresh();
    terminal_mouse(app->view != VIEW_PAGE || !app->page.verbatim);
}
