/* Text that was copied with the markup of a web page or a notebook. */
#ifndef STAGECUT_PROFILER_HTML_H
#define STAGECUT_PROFILER_HTML_H

/* The text as a browser would show it, with bars between a table's cells; NULL if it has no markup.
 * Only HTML's own tags go: a kernel's <float> and Python's <module> stay. The caller frees it. */
char *html_to_text(const char *html);

#endif
