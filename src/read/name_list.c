#include "read/name_list.h"

bool name_list_has(const char *list, const char *name)
{
    for (const char *entry = list; *entry; entry += *entry == ' ') {
        const char *rest = name;
        while (*rest && *rest != ' ' && *rest == *entry)
            rest++, entry++;
        if (*entry == '*' || (!*rest && (*entry == ' ' || !*entry)))
            return true;
        while (*entry && *entry != ' ')
            entry++;
    }
    return false;
}
