/* Finds what a rule asks of a config.json. */
#ifndef STAGECUT_KEYS_H
#define STAGECUT_KEYS_H

#include "base/rule.h"
#include "read/config/family.h"

/* An object of the file, or NULL, and the family whose defaults fill its gaps. */
typedef struct {
    const Json *object;
    const Family *family;
} KeyScope;

typedef enum { KEY_GIVEN, KEY_DEFAULTED, KEY_NULL, KEY_ABSENT, KEY_BAD } KeyState;

typedef struct {
    double value; /* NAN unless it is given or defaulted */
    KeyState state;
} KeyAnswer;

/* `path` is the key's, from its last leading dot. KEY_BAD fills in `error`. */
KeyAnswer keys_answer(KeyScope scope, const char *path, const RuleKey *key, Error *error);
/* Unlike json_get(), it finds a null. */
const Json *keys_member(const Json *object, const char *name);

#endif
