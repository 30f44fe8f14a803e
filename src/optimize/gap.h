/* The search in full of the shapes that their bounds do not rule out. */
#ifndef STAGECUT_GAP_H
#define STAGECUT_GAP_H

#include "optimize/contenders.h"

/* Until a plan fits, or none can, or time runs out. */
void gap_find_any_fit(Contenders *all);
/* Until the best plan meets the bound, or time runs out. Some plan must fit. */
void gap_close(Contenders *all);

#endif
