/* The nodes and GPUs that Slurm and the launchers are given. */
#include "launch/shell/shell.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { MAX_COUNT = 1 << 20 };

static const struct {
    const char *name;
    const char *flags[4];     /* by dialect */
    const char *variables[2]; /* that Slurm sets */
} kinds[COUNT_KINDS] = {
    [COUNT_NODES] = {"nodes",
                     {"", "-N --nodes", "--nnodes --num-nodes --num-machines", ""},
                     {"SLURM_NNODES", "SLURM_JOB_NUM_NODES"}},
    [COUNT_GPUS_PER_NODE] = {"gpus-per-node",
                             {"", "--gpus-per-node --gres", "--nproc-per-node --nproc --num-gpus",
                              ""},
                             {"SLURM_GPUS_PER_NODE", "SLURM_GPUS_ON_NODE"}},
    [COUNT_GPUS] = {"gpus", {"", "-G --gpus", "--num-processes", ""}, {"SLURM_GPUS"}},
    [COUNT_TASKS] = {"tasks",
                     {"", "-n --ntasks", "", "-n -np --np"},
                     {"SLURM_NTASKS", "SLURM_NPROCS"}},
    [COUNT_TASKS_PER_NODE] = {"tasks-per-node",
                              {"", "--ntasks-per-node --tasks-per-node", "",
                               "-N -npernode --npernode -ppn --ppn"},
                              {"SLURM_NTASKS_PER_NODE"}},
    [COUNT_GPUS_PER_TASK] = {"gpus-per-task",
                             {"", "--gpus-per-task", "", ""},
                             {"SLURM_GPUS_PER_TASK"}},
};

static Traced up_to(Traced text, char c)
{
    return traced_find(text, c) < 0 ? text : traced_slice(text, 0, traced_find(text, c));
}

/* [gpu:][type:]N */
static void split_resource(LauncherCount *count)
{
    count->value = up_to(count->value, ',');
    for (int colon; (colon = traced_find(count->value, ':')) >= 0;) {
        if (!traced_is(traced_slice(count->value, 0, colon), "gpu"))
            count->gpu_name = traced_slice(count->value, 0, colon);
        count->value = traced_from(count->value, colon + 1);
    }
}

void counts_note(Script *shell, CountDialect dialect, Traced flag, Traced value)
{
    if (traced_at(flag, 1) != '-' && isdigit((unsigned char)traced_at(flag, 2))) {
        value = traced_from(flag, 2);
        flag = traced_slice(flag, 0, 2);
    }
    const char *name = shell_string(shell, flag);
    if (!value.length || (!strcmp(name, "--gres") && !traced_is(up_to(value, ':'), "gpu")))
        return;
    for (int kind = 0; kind < COUNT_KINDS; kind++) {
        if (!launch_among(name, kinds[kind].flags[dialect]))
            continue;
        LauncherCount *count = pool_new(&shell->pool, sizeof *count);
        *count =
            (LauncherCount){.kind = kind, .flag = flag, .value = value, .earlier = shell->counts};
        /* Of a range of nodes, the least. */
        if (kind == COUNT_NODES)
            count->value = up_to(up_to(value, ':'), '-');
        else
            split_resource(count);
        shell->counts = count;
    }
}

static int number_of(Script *shell, const LauncherCount *count)
{
    char *end;
    long number = strtol(shell_string(shell, count->value), &end, 10);
    return *end || number < 0 || number > MAX_COUNT || traced_unknown(count->value) ? 0 : number;
}

static void read_directive(Script *shell, Traced line)
{
    Lexer lexer = parser_lexer(&shell->pool, line);
    for (Traced word = lexer_word(&lexer); word.length;) {
        Traced flag = up_to(word, '='), value = traced_from(word, flag.length + 1);
        word = lexer_word(&lexer);
        if (!value.length && !job_is_flag(word)) {
            value = word;
            word = lexer_word(&lexer);
        }
        if (traced_at(value, 0) == '"' || traced_at(value, 0) == '\'')
            value = traced_slice(value, 1, value.length - 1);
        counts_note(shell, COUNTS_SLURM, flag, value);
    }
}

static void set_variables(Script *shell, CountKind kind, Traced value)
{
    for (int i = 0; i < 2 && kinds[kind].variables[i]; i++)
        if (!variable_named(shell, kinds[kind].variables[i])->set) {
            variable_set(shell, kinds[kind].variables[i], value);
            variable_named(shell, kinds[kind].variables[i])->exported = true;
        }
}

/* The latest of each kind that is a number. */
static void gather(Script *shell, const LauncherCount *count, int numbers[COUNT_KINDS])
{
    for (; count && shell_alive(shell); count = count->earlier)
        if (!numbers[count->kind])
            numbers[count->kind] = number_of(shell, count);
}

void counts_read_directives(Script *shell, Traced text)
{
    const LauncherCount *before = shell->counts;
    while (text.length && shell_alive(shell)) {
        Traced line = up_to(text, '\n');
        text = traced_from(text, line.length + 1);
        if (traced_is(traced_slice(line, 0, 7), "#SBATCH"))
            read_directive(shell, traced_from(line, 7));
    }
    if (shell->counts == before)
        return;
    for (const LauncherCount *count = shell->counts; count != before; count = count->earlier)
        if (number_of(shell, count))
            set_variables(shell, count->kind, count->value);
    int numbers[COUNT_KINDS] = {0};
    gather(shell, shell->counts, numbers);
    long long tasks = (long long)numbers[COUNT_NODES] * numbers[COUNT_TASKS_PER_NODE];
    if (tasks)
        set_variables(shell, COUNT_TASKS, shell_number(shell, tasks, 0));
}

static int product(int a, int b)
{
    return (long long)a * b > MAX_COUNT ? 0 : a * b;
}

static void report_unknown(Script *shell, const LauncherCount *count, LaunchFile *file)
{
    bool needed = count->kind == COUNT_NODES ? !file->nodes && !file->gpus
                                             : !file->gpus_per_node && !file->gpus;
    if (needed && !file->gpus_unknown && !number_of(shell, count)) {
        int unknown = traced_unknown(count->value);
        file->gpus_unknown = text_copy(unknown ? shell->unknowns.items[unknown - 1]
                                               : shell_show(shell, count->value));
    }
}

void counts_report(Script *shell, const LauncherCount *counts, LaunchFile *file)
{
    int numbers[COUNT_KINDS] = {0};
    gather(shell, counts, numbers);
    int per_task = MAX(numbers[COUNT_GPUS_PER_TASK], 1);
    file->nodes = numbers[COUNT_NODES];
    file->gpus_per_node = numbers[COUNT_GPUS_PER_NODE];
    /* A lone task for each node is a launcher, unless it is given its GPUs. */
    if (!file->gpus_per_node && (numbers[COUNT_TASKS_PER_NODE] > 1 || numbers[COUNT_GPUS_PER_TASK]))
        file->gpus_per_node = product(numbers[COUNT_TASKS_PER_NODE], per_task);
    if (!file->nodes || !file->gpus_per_node)
        file->gpus = numbers[COUNT_GPUS];
    if (!file->gpus && !(file->nodes && file->gpus_per_node) &&
        numbers[COUNT_TASKS] > MAX(file->nodes, 1))
        file->gpus = product(numbers[COUNT_TASKS], per_task);
    for (const LauncherCount *count = counts; count && file->option_count < LAUNCH_MAX_OPTIONS;
         count = count->earlier) {
        report_unknown(shell, count, file);
        if (count->gpu_name.length && !file->gpu_name)
            file->gpu_name = text_copy(shell_show(shell, count->gpu_name));
        LaunchOption *option = arguments_add(shell, file, OPTION_COUNT, count->flag, &count->value);
        text_replace(&option->name, kinds[count->kind].name);
    }
    if (file->gpus_per_node && !file->nodes && !file->gpus && !file->gpus_unknown)
        file->nodes = 1;
}
