/* The functions behind command_table. */
#ifndef STAGECUT_COMMANDS_H
#define STAGECUT_COMMANDS_H

#include "command/advice.h"

/* file_commands.c */
CommandFunction command_open, command_profile, command_write, command_write_quit, command_export,
    command_force_quit;
/* plan_commands.c */
CommandFunction command_split, command_merge, command_move, command_replicas, command_even,
    command_pin, command_forbid, command_goto, command_undo, command_redo;
/* optimize_commands.c */
CommandFunction command_optimize, command_balance;
/* Optimizes again if the setting auto asks for it, within the same step of undo. */
void shell_after_setting(Shell *shell);
/* stage_commands.c */
CommandFunction command_gpu, command_memory, command_recompute, command_link;
/* layer_commands.c */
CommandFunction command_freeze, command_scale, command_assign;
/* trial_commands.c */
CommandFunction command_search, command_adopt, command_keep, command_restore, command_compare,
    command_sweep, command_frontier, command_explain;
/* calibrate.c */
CommandFunction command_calibrate;
/* setting_commands.c */
CommandFunction command_set, command_unset;
/* For another number of stages: gives all the first one's settings, and says so. */
void shell_drop_per_stage(Shell *shell, State *state);

#endif
