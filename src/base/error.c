#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_set(Error *error, Status status, const char *format, ...)
{
    if (!error)
        return;
    Error made = {.status = status}; /* an argument may point into *error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    *error = made;
}

void error_prefix(Error *error, const char *format, ...)
{
    if (!error)
        return;
    char place[sizeof error->message / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    error_set(error, error->status, "%s: %s", place, error->message);
}
