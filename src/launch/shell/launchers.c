/* Launchers and wrappers: programs that start another. */
#include "launch/shell/shell.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

#include <string.h>

typedef enum {
    THEN_PROGRAM,
    THEN_SCRIPT, /* a file of commands, or the input */
    THEN_TEXT,   /* the words are joined, and read by a shell */
} Then;

typedef struct {
    const char *names;
    const char *verbs;     /* one of which must follow the name */
    const char *bare;      /* flags without a value; any other takes the next word */
    const char *variables; /* flags whose value is NAME=VALUE */
    const char *commands;  /* flags whose value is a text of commands */
    CountDialect counts;
    int operands; /* such as an image, before the program */
    Then then;
    bool starts_ranks;
    bool isolates; /* the program sees only the variables that it is passed */
} Launcher;

static const Launcher launchers[] = {
    {.names = "torchrun torch.distributed.run torch.distributed.launch ft_launcher",
     .bare = "-m --module --standalone --no-python --use-env --run-path",
     .counts = COUNTS_TORCH,
     .starts_ranks = true},
    {.names = "deepspeed ds deepspeed.launcher.runner deepspeed.launcher.launch",
     .bare = "--module --no-python --no-local-rank --force-multi --no-ssh --no-ssh-check "
             "--bind-cores-to-rank",
     .counts = COUNTS_TORCH,
     .starts_ranks = true},
    {.names = "accelerate",
     .verbs = "launch",
     .bare = "-m --module --multi-gpu --use-deepspeed --use-fsdp --use-megatron-lm",
     .counts = COUNTS_TORCH,
     .starts_ranks = true},
    {.names = "srun",
     .bare = "-l --label -u --unbuffered -K -v --overlap --exclusive --exact --pty "
             "--no-container-mount-home --container-writable --container-remap-root "
             "--kill-on-bad-exit",
     .variables = "--export",
     .counts = COUNTS_SLURM},
    {.names = "sbatch",
     .bare = "--parsable --exclusive --requeue -W --wait",
     .variables = "--export",
     .commands = "--wrap",
     .counts = COUNTS_SLURM,
     .then = THEN_SCRIPT},
    {.names = "mpirun mpiexec horovodrun",
     .bare = "--allow-run-as-root --oversubscribe --tag-output -l",
     .variables = "-x",
     .counts = COUNTS_MPI},
    {.names = "python python3 pypy", .bare = "-u -m -O -OO -B -E -s -I"},
    {.names = "bash sh zsh dash ksh",
     .bare = "-x -e -l -i -u -v -s -ex -xe -eu -eux --login --norc --noprofile",
     .commands = "-c -lc -xc -ec -ic -cx -exc -euc -euxc -lic",
     .then = THEN_SCRIPT},
    {.names = "ssh",
     .bare = "-t -tt -T -n -f -q -A",
     .operands = 1,
     .then = THEN_TEXT,
     .isolates = true},
    {.names = "pdsh", .bare = "-S", .then = THEN_TEXT},
    {.names = "docker podman nerdctl",
     .verbs = "run exec",
     .bare = "--rm -d -i -t -it -ti -itd -dit --detach --privileged --init --interactive --tty",
     .variables = "-e --env",
     .operands = 1,
     .isolates = true},
    {.names = "singularity apptainer",
     .verbs = "exec run",
     .bare = "--nv --rocm -e --cleanenv -c -C --contain --containall --no-home --writable-tmpfs "
             "--fakeroot",
     .variables = "--env",
     .operands = 1},
    {.names = "enroot",
     .verbs = "start",
     .bare = "--rw --root",
     .variables = "-e --env",
     .operands = 1},
    {.names = "nsys rocprof", .verbs = "profile launch"},
    {.names = "uv conda mamba micromamba poetry pixi coverage",
     .verbs = "run",
     .bare = "--active --no-sync --frozen --locked --no-capture-output -m --parallel-mode"},
    {.names = "timeout taskset", .bare = "-c --foreground --preserve-status", .operands = 1},
    /* The last two are prompts, pasted with their command. */
    {.names = "env nohup exec time setsid stdbuf nice numactl sudo ncu shifter $ +",
     .bare = "-i -E -p -v -oL -eL -l"},
};

static const char *program_name(Script *shell, Traced word)
{
    const char *name = file_base_name(shell_string(shell, word));
    return text_starts(name, "python3.") ? "python" : name;
}

static const Launcher *find_launcher(Script *shell, Fields words)
{
    const char *name = program_name(shell, words.items[0]);
    const char *verb = words.count > 1 ? shell_string(shell, words.items[1]) : "";
    pool_spend(&shell->pool, 256);
    for (int i = 0; i < COUNT_OF(launchers); i++)
        if (launch_among(name, launchers[i].names) &&
            (!launchers[i].verbs || launch_among(verb, launchers[i].verbs)))
            return &launchers[i];
    return NULL;
}

static bool begins_program(Script *shell, Fields words)
{
    const char *name = program_name(shell, words.items[0]);
    return (find_launcher(shell, words) && !launch_among(name, "ds sh ssh time env $ +")) ||
           text_ends(name, ".py") || text_ends(name, ".sh") ||
           (words.count > 1 && job_names_program(name) && traced_is(words.items[1], "serve"));
}

static bool program_follows(Script *shell, Fields words)
{
    for (int i = 1; i < words.count && shell_alive(shell); i++)
        if (traced_is(words.items[i], "-m") || begins_program(shell, fields_from(words, i)))
            return true;
    return false;
}

static bool is_among(const char *flag, const char *flags)
{
    return flags && launch_among(flag, flags);
}

static void export_pairs(Script *shell, Traced value, bool listed)
{
    while (value.length) {
        int comma = listed ? traced_find(value, ',') : -1, end = comma < 0 ? value.length : comma;
        if (assignment_sign(traced_slice(value, 0, end)))
            variable_assign(shell, traced_slice(value, 0, end), true)->exported = true;
        else if (name_length(value) == end)
            variable_keyed(shell, "", traced_slice(value, 0, end), "")->exported = true;
        value = traced_from(value, end + 1);
    }
}

/* Takes one flag and its value from `words`. *commands gets a text that the flag has to run. */
static Fields take_flag(Script *shell, const Launcher *launcher, Fields words, Traced *commands)
{
    Traced word = words.items[0], value = {0};
    int sign = traced_find(word, '=');
    Traced flag = sign < 0 ? word : traced_slice(word, 0, sign);
    const char *name = shell_string(shell, flag);
    bool runs = is_among(name, launcher->commands);
    words = fields_from(words, 1);
    if (sign >= 0) {
        value = traced_from(word, sign + 1);
    } else if (words.count && !is_among(name, launcher->bare) && !job_is_flag(words.items[0]) &&
               (runs || launch_among(name, "--launcher --entrypoint --name -n") ||
                !begins_program(shell, words))) {
        value = words.items[0];
        words = fields_from(words, launch_among(name, "-mca --mca -genv -env") ? 2 : 1);
    }
    if (runs)
        *commands = value;
    if (is_among(name, launcher->variables))
        export_pairs(shell, value, launcher->counts == COUNTS_SLURM);
    counts_note(shell, launcher->counts, flag, value);
    return words;
}

/* An image that serves a model is its own program. */
static bool is_serving_image(Script *shell, Fields words)
{
    return launch_mentions(shell_string(shell, words.items[0]), "vllm sglang llama.cpp") &&
           words.count > 1 && !begins_program(shell, fields_from(words, 1));
}

static Fields take_own_words(Script *shell, const Launcher *launcher, Fields words,
                             Traced *commands)
{
    int operands = launcher->operands;
    words = fields_from(words, launcher->verbs ? 2 : 1);
    while (words.count && !commands->length && shell_alive(shell)) {
        Traced word = words.items[0];
        if (job_is_flag(word)) {
            words = take_flag(shell, launcher, words, commands);
            continue;
        }
        bool stands_for_flags = traced_is_hole(word) && words.count > 1 &&
                                (!job_is_flag(words.items[1]) || program_follows(shell, words));
        if (assignment_sign(word) && launcher->then == THEN_PROGRAM)
            export_pairs(shell, word, false);
        else if (operands && !is_serving_image(shell, words))
            operands--;
        else if (!traced_is(word, "--") && !stands_for_flags)
            break;
        words = fields_from(words, 1);
    }
    return words;
}

static bool run_written_file(Script *shell, Fields words)
{
    Traced path = words.items[0];
    const ShellVariable *file = variable_keyed(shell, ">", path, "");
    if (!file->set && traced_is(traced_slice(path, 0, 2), "./"))
        file = variable_keyed(shell, ">", traced_from(path, 2), "");
    if (!file->set || text_ends(file->name, ".py"))
        return false;
    run_child(shell, file->value, fields_from(words, 1));
    return true;
}

static void run_launcher(Script *shell, const Launcher *launcher, Fields words)
{
    Scope saved = scope_save(shell);
    const LauncherCount *counts = shell->counts;
    const Traced *input = shell->input;
    bool launched = shell->launched;
    Traced commands = {0};
    for (int i = 0; launcher->isolates && i < saved.count; i++)
        shell->scope.items[i].exported = false;
    words = take_own_words(shell, launcher, words, &commands);
    shell->launched |= launcher->starts_ranks;
    shell->input = NULL;
    if (commands.length)
        run_child(shell, commands, fields_from(words, 1));
    else if (words.count && launcher->then == THEN_TEXT)
        run_child(shell, fields_join(&shell->pool, words), (Fields){0});
    else if (words.count)
        launcher_run(shell, words);
    else if (input && launcher->then != THEN_PROGRAM)
        run_child(shell, *input, (Fields){0});
    shell->input = input;
    shell->launched = launched;
    shell->counts = counts;
    scope_restore(shell, saved);
}

/* The words after a wrapper that is not in the table, or after an unknown one. */
static Fields unwrapped(Script *shell, Fields words)
{
    if (traced_is_hole(words.items[0]) && words.count > 1 && !job_is_flag(words.items[1]))
        return fields_from(words, 1);
    if (job_is_flag(words.items[0]) || job_names_program(program_name(shell, words.items[0])))
        return (Fields){0};
    for (int i = 1; i + 1 < words.count && shell_alive(shell); i++) {
        Fields rest = fields_from(words, i);
        if (!job_is_flag(words.items[i - 1]) && begins_program(shell, rest) &&
            !text_ends(shell_string(shell, words.items[i]), ".sh"))
            return rest;
    }
    return (Fields){0};
}

void launcher_run(Script *shell, Fields words)
{
    if (shell_descend(shell) && !run_written_file(shell, words)) {
        const Launcher *launcher = find_launcher(shell, words);
        Fields inner = launcher ? (Fields){0} : unwrapped(shell, words);
        if (launcher)
            run_launcher(shell, launcher, words);
        else if (inner.count)
            launcher_run(shell, inner);
        else
            job_consider(shell, words);
    }
    shell->depth--;
}
