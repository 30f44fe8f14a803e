#include "export/launch_line.h"

#include "base/file.h"
#include "base/text.h"
#include "export/as_launch.h"
#include "export/left_out.h"
#include "export/quoted.h"
#include "framework/options.h"
#include "framework/target.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

/* The setting; or without one, the framework whose engine serves. */
static int launch_target(const Study *study)
{
    const Setup *setup = study->setup;
    for (int target = 0; setup->traits & SERVES && !setup->settings.target && target < TARGET_COUNT;
         target++)
        if (framework_of(target)->engine == setup->settings.engine)
            return target;
    return setup->settings.target;
}

/* Of the servers, those that one node holds. */
static int servers_in_node(const Launch *launch)
{
    int servers = launch->plan->replicas[0] / launch->server_replicas;
    return CLAMP(launch->host_gpus / launch->server_gpus, 1, servers);
}

/* What an engine would load: a folder, a GGUF, or a model's name on the Hub. NULL if the file does
 * not tell, or if its name would act on a terminal. The caller frees it. */
static char *find_checkpoint(const char *path, const FrameworkCommand *command)
{
    struct stat status;
    char *printable = text_printable(path);
    bool plain =
        text_equal(printable, path) && !text_equal(path, "-") && !text_starts(path, "example:");
    free(printable);
    if (!plain || (command->only_gguf && !text_ends(path, ".gguf")))
        return NULL;
    const char *name = file_base_name(path), *lead = *path == '-' ? "./" : "";
    if (stat(path, &status) != 0 || S_ISDIR(status.st_mode) || text_ends(name, ".gguf"))
        return text_format("%s%s", lead, path);
    if (!text_equal(name, "config.json") && !strstr(name, ".safetensors"))
        return NULL;
    return name == path ? text_copy(".")
                        : text_format("%s%.*s", lead, MAX(1, (int)(name - path) - 1), path);
}

static void put_checkpoint(const Study *study, const FrameworkCommand *command, Buffer *out)
{
    char *checkpoint = find_checkpoint(study->path, command);
    buffer_putc(out, ' ');
    if (checkpoint)
        put_quoted(out, checkpoint);
    else
        buffer_puts(out, "\"$MODEL\"");
    free(checkpoint);
}

static bool put_line(const Study *study, const Framework *framework, const Launch *launch,
                     Buffer *out, Error *error)
{
    static const OptionSyntax variables = {"", "=", " "}, flags = {"--", " ", " "};
    const FrameworkCommand *command = framework->command;
    size_t start = out->length;
    bool ok = framework_write_table(command->environment, &variables, launch, out, error);
    buffer_printf(out, "%s%s", out->length > start ? " " : "", command->program);
    if (command->takes_checkpoint)
        put_checkpoint(study, command, out);
    buffer_putc(out, ' ');
    ok = ok && framework_write_table(command->flags, &flags, launch, out, error);
    if (!command->script)
        return ok;
    buffer_printf(out, "%s%s ", *command->script ? " " : "", command->script);
    return ok && framework_write_options(framework, launch, out, error);
}

/* Servers that share a node each get their own GPUs and port. */
static bool put_servers(const Study *study, const Framework *framework, const Launch *launch,
                        Buffer *out, Error *error)
{
    bool ok = true;
    for (int server = 0; ok && server < servers_in_node(launch); server++) {
        buffer_puts(out, "CUDA_VISIBLE_DEVICES=");
        for (int gpu = 0; gpu < launch->server_gpus; gpu++)
            buffer_printf(out, "%s%d", gpu ? "," : "", server * launch->server_gpus + gpu);
        buffer_putc(out, ' ');
        ok = put_line(study, framework, launch, out, error);
        buffer_printf(out, " --port %d &\n", framework->command->first_port + server);
    }
    buffer_puts(out, "wait");
    return ok;
}

static bool fail_commandless(const Study *study, Error *error)
{
    Buffer names = {0};
    for (int target = 0; target < TARGET_COUNT; target++)
        if (framework_of(target)->command)
            buffer_printf(&names, "%s%s", names.length ? ", " : "",
                          setting_choice(SET_TARGET, target));
    int target = study->setup->settings.target;
    error_set(error, STATUS_BAD_USAGE, "export command needs one of the targets %s%s",
              buffer_text(&names),
              target ? label_of(", not %s", setting_choice(SET_TARGET, target)).text : "");
    buffer_free(&names);
    return false;
}

/* What the user must do beside running the command. */
static void list_notes(const Study *study, const FrameworkCommand *command, const Launch *launch,
                       Strings *notes)
{
    int servers = study->plan->replicas[0] / launch->server_replicas;
    char *checkpoint = find_checkpoint(study->path, command);
    if (command->takes_checkpoint && !checkpoint)
        strings_add(notes, "set MODEL to the %s",
                    command->only_gguf ? "model's GGUF file" : "checkpoint's folder or name");
    free(checkpoint);
    if (launch->nodes > 1)
        strings_add(notes, "run it on each of %d nodes, with NODE_RANK and MASTER_ADDR set",
                    launch->nodes);
    if (servers > servers_in_node(launch))
        strings_add(notes, "it starts %d of the plan's %d servers: start the others likewise",
                    servers_in_node(launch), servers);
    if (servers > 1)
        strings_add(notes, "the servers need a router in front");
    if (command->list_notes)
        command->list_notes(launch, notes);
}

bool export_command(const Study *study, Buffer *out, Strings *notes, Error *error)
{
    int target = launch_target(study);
    const Framework *framework = framework_of(target);
    const FrameworkCommand *command = framework->command;
    Launch launch = launch_of(study);
    if (!command)
        return fail_commandless(study, error);
    if (study->setup->traits & SERVES && launch.settings->engine != framework->engine &&
        engine_serves(framework->engine))
        return fail_usage(error,
                          "the prediction is for engine %s, and the command for %s: unset engine",
                          setting_choice(SET_ENGINE, launch.settings->engine), framework->name);
    if (!target_check(target, launch.model, launch.settings, launch.plan, launch.microbatches,
                      error) ||
        (command->check && !command->check(&launch, error)))
        return false;
    launch = launch_of_server(study, target);
    bool ok = (servers_in_node(&launch) > 1 ? put_servers : put_line)(study, framework, &launch,
                                                                      out, error);
    buffer_putc(out, '\n');
    list_notes(study, command, &launch, notes);
    left_out_of_command(target, study, notes);
    return ok;
}
