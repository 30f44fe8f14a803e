#include "read/job/sources.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "framework/option_names.h"
#include "launch/launch.h"
#include "launch/log.h"

#include <string.h>
#include <sys/stat.h>

Strings job_variables(const char *defined)
{
    Strings pieces = strings_split(defined ? defined : "", ","), pairs = {0};
    for (int i = 0; i < pieces.count; i++) {
        bool goes_on = pairs.count && !strchr(pieces.items[i], '='); /* a value may hold commas */
        char *pair = text_format("%s%s%s", goes_on ? pairs.items[pairs.count - 1] : "",
                                 goes_on ? "," : "", pieces.items[i]);
        if (goes_on)
            strings_remove(&pairs, pairs.count - 1);
        APPEND(pairs.items, pairs.count, pair);
    }
    strings_free(&pieces);
    return pairs;
}

bool job_sources_add_text(JobSources *job, const char *name, const char *text, const char *defined,
                          Error *error)
{
    if (!*text_skip_space(text))
        return fail(error, "%s: the file is empty", name);
    Strings variables = job_variables(defined);
    launch_free(&job->own);
    text_replace(&job->name, name);
    text_replace(&job->text, text);
    bool ok = launch_parse(name, text, &variables, &job->own, error);
    strings_free(&variables);
    return ok;
}

bool job_sources_add_log(JobSources *job, const char *name, const char *head, size_t length,
                         Source *rest, Error *error)
{
    LogReader *reader = log_reader_new();
    Buffer block = {0};
    bool ok = true;
    log_reader_feed(reader, head, length);
    while (ok && rest && !source_ended(rest)) {
        buffer_clear(&block);
        ok = source_read(rest, &block, error);
        log_reader_feed(reader, buffer_text(&block), block.length);
    }
    buffer_free(&block);
    launch_free(&job->logged);
    free(job->measured.ranks);
    log_reader_finish(reader, &job->logged, &job->measured);
    text_replace(&job->log_name, name);
    return ok && (job->measured.framework != LOG_UNKNOWN || job->measured.out_of_memory ||
                  fail(error,
                       "%s: no line of it is one that Megatron, torchtitan, DeepSpeed, vLLM or "
                       "SGLang logs",
                       name));
}

const char *job_sources_name(const JobSources *job)
{
    return job->name ? job->name : job->log_name;
}

char *job_sources_locate(const JobSources *job, const char *path)
{
    const char *name = job_sources_name(job);
    char *beside =
        text_format("%.*s%s", *path == '/' ? 0 : (int)(file_base_name(name) - name), name, path);
    const char *places[] = {beside, path};
    char *found = NULL;
    struct stat status;
    for (int i = 0; *path && !found && i < COUNT_OF(places); i++)
        if (stat(places[i], &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
            found = text_copy(places[i]);
    free(beside);
    return found;
}

/* Outside a script, an option without a value is a null. */
static void take_options(LaunchFile *all, const LaunchFile *file, bool keep_lines)
{
    for (const LaunchOption *option = file->options;
         option && option < file->options + file->option_count; option++) {
        bool is_null =
            option->value ? text_equal(option->value, "None") : file->syntax != SYNTAX_SHELL;
        launch_add(all, option->kind, option->name, is_null ? NULL_VALUE : option->value,
                   keep_lines ? option->line : 0)
            ->unknown = text_copy(option->unknown);
    }
    if (file->gpus || (file->gpus_per_node && !(file->gpus_unknown && all->gpus))) {
        all->gpus = file->gpus;
        all->nodes = file->nodes;
        all->gpus_per_node = file->gpus_per_node;
    }
    if (!all->gpus && file->gpus_unknown)
        text_replace(&all->gpus_unknown, file->gpus_unknown);
    if (file->gpu_name)
        text_replace(&all->gpu_name, file->gpu_name);
}

static int logged_target(const JobSources *job)
{
    static const int targets[] = {
        [LOG_MEGATRON] = TARGET_MEGATRON,   [LOG_BRIDGE] = TARGET_MEGATRON,
        [LOG_NEMO] = TARGET_MEGATRON,       [LOG_TORCHTITAN] = TARGET_TORCHTITAN,
        [LOG_DEEPSPEED] = TARGET_DEEPSPEED, [LOG_VLLM] = TARGET_VLLM,
        [LOG_SGLANG] = TARGET_SGLANG};
    return job->log_name ? targets[job->measured.framework] : TARGET_NONE;
}

static bool take_named_config(JobSources *job, Error *error)
{
    static const FrameworkOption naming = {
        "config-file", .also = "config job.config_file deepspeed deepspeed-config"};
    const LaunchOption *option =
        import_find_option(framework_of(job->target), &naming, OPTION_FLAG, &job->own);
    if (!option || !option->value || !strchr(file_base_name(option->value), '.'))
        return true;
    char *path = option->unknown ? NULL : job_sources_locate(job, option->value);
    if (!path) {
        strings_add(&job->all.warnings,
                    "line %d: %.100s is not at hand, so what it sets is not known", option->line,
                    option->value);
        return true;
    }
    Buffer text = {0};
    LaunchFile config = {0};
    bool ok =
        source_read_file(path, &text, error) && launch_parse(path, text.data, NULL, &config, error);
    take_options(&job->all, &config, false);
    strings_add(&job->files, "%s", path);
    launch_free(&config);
    buffer_free(&text);
    free(path);
    return ok;
}

/* A pair whose name is an option's gives that option. */
static void take_defined(JobSources *job, const char *defined)
{
    Strings pairs = job_variables(defined);
    for (int i = 0; i < pairs.count; i++) {
        char *name = pairs.items[i] + strspn(pairs.items[i], "-"), *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        if (import_knows(job->target, &(LaunchOption){.name = name}))
            launch_add(&job->all, OPTION_FLAG, name, value, 0);
    }
    strings_free(&pairs);
}

/* Its options would fill the launch file's gaps with the dimensions of that model. */
static bool log_is_of_other_model(JobSources *job)
{
    static const char *const names[] = {"blocks", "hidden", "heads"};
    Import own = {job->target, import_dialect(job->target, &job->own)};
    Import logged = {job->target, import_dialect(job->target, &job->logged)};
    import_read(&own, &job->own, NULL);
    import_read(&logged, &job->logged, NULL);
    bool other = false;
    for (int i = 0; !other && i < COUNT_OF(names); i++) {
        double said = import_value(&own, names[i]), seen = import_value(&logged, names[i]);
        other = said > 0 && seen > 0 && said != seen;
        if (other)
            strings_add(&job->all.warnings,
                        "%.200s is the log of another model (%s %.0f, not %.0f), so its options "
                        "are left out",
                        job->log_name, names[i], seen, said);
    }
    import_free(&own);
    import_free(&logged);
    return other;
}

bool job_sources_join(JobSources *job, const char *defined, Error *error)
{
    job->target = job->name ? import_detect(&job->own) : TARGET_NONE;
    job->target = job->target ? job->target : logged_target(job);
    if (!job->target)
        return fail(error,
                    "%s: it has no option of Megatron, NeMo, torchtitan, DeepSpeed, vLLM, SGLang "
                    "or llama.cpp",
                    job_sources_name(job));
    if (!job->name || !job->log_name || !log_is_of_other_model(job))
        take_options(&job->all, &job->logged, false);
    if (!take_named_config(job, error))
        return false;
    take_options(&job->all, &job->own, true);
    take_defined(job, defined);
    strings_add_all(&job->all.warnings, &job->own.warnings);
    job->dialect = import_dialect(
        job->target, job->name && job->target == TARGET_MEGATRON ? &job->own : &job->all);
    return true;
}

void job_sources_free(JobSources *job)
{
    free(job->name);
    free(job->text);
    free(job->log_name);
    launch_free(&job->own);
    launch_free(&job->logged);
    launch_free(&job->all);
    free(job->measured.ranks);
    strings_free(&job->files);
}
