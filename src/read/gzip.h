/* The bytes of a file, with gzip members expanded. zlib's own gzread() drops whatever follows the
 * last member; here, as in `zcat -f`, that is more of the file. */
#ifndef STAGECUT_GZIP_H
#define STAGECUT_GZIP_H

#include "base/error.h"

#include <stddef.h>

typedef struct Gzip Gzip;

/* Takes the descriptor. */
Gzip *gzip_open(int descriptor);
void gzip_close(Gzip *gzip);
/* Returns fewer than `count` only at the end or on a failure, which gzip_check() tells. */
size_t gzip_read(Gzip *gzip, void *bytes, size_t count);
bool gzip_check(const Gzip *gzip, Error *error);
/* Whether anything that has been read was compressed. */
bool gzip_is_packed(const Gzip *gzip);
/* How many of the file's own bytes have been used. */
double gzip_offset(const Gzip *gzip);

#endif
