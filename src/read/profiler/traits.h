/* What a graph's layer and a profile's op can be compared by. NAN is unknown. */
#ifndef STAGECUT_PROFILER_TRAITS_H
#define STAGECUT_PROFILER_TRAITS_H

#include "read/profiler/profile.h"
#include "read/profiler/texts.h"

typedef struct {
    NameClass kind;
    int family;
    int alias;      /* for an op: the family under which a torchviz graph shows it; else `family` */
    double weights; /* elements; 0 for none */
    bool from_bytes; /* `weights` follows from the parameters' bytes, bias and all */
    double fan_in, fan_out;
    double input; /* elements of the largest, for the whole batch */
} Traits;

/* New arrays, by layer and by op. `families` numbers the families. */
Traits *traits_of_layers(const Model *graph, Texts *families);
Traits *traits_of_ops(const Profile *profile, Texts *families);
/* The family of a module's class, from a label such as GPT2Block_3 or a description. */
int families_add_class(Texts *families, const char *label);

/* Whether their weights could be the same. */
bool traits_agree(const Traits *layer, const Traits *op);
/* Whether it is a convolution, a product or an embedding with weights: what models differ by. */
bool traits_is_landmark(const Traits *traits);

#endif
