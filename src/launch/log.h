/* Reads the log of a training run or a server as a stream, in constant memory. */
#ifndef STAGECUT_LAUNCH_LOG_H
#define STAGECUT_LAUNCH_LOG_H

#include "launch/launch_file.h"
#include "launch/measured.h"

typedef struct LogReader LogReader;

/* Whether a file that begins with `head` is a log; the more of it, the surer. */
bool log_recognises(const char *head);

LogReader *log_reader_new(void);
/* Blocks may end anywhere, and hold any bytes. */
void log_reader_feed(LogReader *reader, const char *bytes, size_t length);
/* Frees the reader. Options have the framework's own names, and `file->gpus` is the world's size.
 * The framework is LOG_UNKNOWN if no line showed one. */
void log_reader_finish(LogReader *reader, LaunchFile *file, Measured *measured);

#endif
