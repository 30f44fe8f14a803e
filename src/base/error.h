/* Failure with a message. A function that can fail returns false or NULL and fills an Error.
 * Messages are one line, without a final stop, and may quote a file's text: whoever shows one
 * passes it through text_printable(). A NULL Error discards the message. */
#ifndef STAGECUT_ERROR_H
#define STAGECUT_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* The values are the program's exit statuses. */
typedef enum { STATUS_OK, STATUS_BAD_INPUT, STATUS_BAD_USAGE, STATUS_NO_FIT } Status;

typedef struct {
    Status status;
    char message[1024];
} Error;

/* Both are false, for `return fail(...)`. */
#define fail(error, ...) (error_set(error, STATUS_BAD_INPUT, __VA_ARGS__), false)
#define fail_usage(error, ...) (error_set(error, STATUS_BAD_USAGE, __VA_ARGS__), false)
/* Puts a place and ": " before the message that is already there. */
#define fail_at(error, ...) (error_prefix(error, __VA_ARGS__), false)

void error_set(Error *error, Status status, const char *format, ...) PRINTF_LIKE(3);
void error_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2);

#endif
