#include "command/commands.h"

/* clang-format off */
const Command command_table[] = {
    {"open", "FILE", "load another model or a saved plan", command_open, COMPLETE_FILE, true},
    {"profile", "FILE", "put a profiler table's or trace's times on the layers",
        command_profile, COMPLETE_FILE, true},
    {"write", "[FILE]", "save the model, settings and plan", command_write, COMPLETE_FILE},
    {"export", "FORMAT [FILE]", "show the plan in another format, or write it to a file",
        command_export, COMPLETE_FORMAT},
    {"set", "[NAME [VALUE]]", "change a setting, or show one or all",
        command_set, COMPLETE_SETTING, true},
    {"unset", "NAME", "give a setting its default again", command_unset, COMPLETE_SETTING, true},
    {"optimize", "", "find the best cuts and replicas", command_optimize},
    {"split", "[LAYER]", "cut after a layer", command_split, COMPLETE_LAYER},
    {"merge", "[CUT]", "remove a cut", command_merge},
    {"move", "[CUT] +N|-N", "move a cut down or up by N layers", command_move},
    {"replicas", "[STAGE] N|+N|-N", "change a stage's replicas", command_replicas},
    {"even", "[RANKS]", "cut into equal counts of layers", command_even},
    {"pin", "[LAYER]", "make the optimizer cut after a layer, or free it again",
        command_pin, COMPLETE_LAYER, true},
    {"forbid", "[LAYER]", "keep the optimizer from cutting after a layer, or allow it again",
        command_forbid, COMPLETE_LAYER, true},
    {"goto", "LAYER|hottest|bottleneck", "move the cursor", command_goto, COMPLETE_LAYER},
    {"undo", "", "take back the last change", command_undo},
    {"redo", "", "make it again", command_redo},
    {"quit", "", "leave; the explorer asks about unsaved changes", command_force_quit},
    {"quit!", "", "leave without saving", command_force_quit},
    {"wq", "[FILE]", "write, then leave", command_write_quit, COMPLETE_FILE},
    {NULL},
};
/* clang-format on */
