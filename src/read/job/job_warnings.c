#include "read/job/job_warnings.h"

#include "base/alloc.h"
#include "base/text.h"
#include "framework/option_names.h"

static void warn_of_unknowns(const Import *import, Strings *warnings)
{
    for (const Variable *variable = import->variables; variable < import->variables + import->count;
         variable++) {
        const LaunchOption *option = variable->option;
        SettingId id = SET_STAGES;
        if (!option || !option->unknown || variable->preset ||
            text_equal(variable->name, "tokenizer") || text_equal(variable->name, "model"))
            continue;
        bool is_setting =
            text_equal(variable->name, "ranks") || setting_find(variable->name, &id, NULL);
        const char *inner = option->unknown + (*option->unknown == '$');
        char *how = text_format("%s%s%s--define %s=VALUE", is_setting ? "--" : "",
                                is_setting ? setting_table[id].name : "", is_setting ? " or " : "",
                                *option->unknown == '$' && *inner != '(' ? inner : option->name);
        bool told = false;
        for (const Variable *other = import->variables; other < variable; other++)
            told |= other->option == option && !other->preset;
        if (!told)
            strings_add(warnings,
                        "line %d: %s depends on %.60s, so a default stands in; %s supplies it",
                        option->line, option->name, option->unknown, how);
        free(how);
    }
}

static void warn_of_requests(const JobSources *job, const Settings *given, Strings *warnings)
{
    if (!framework_of(job->target)->import->fills_gpus && !setting_given(given, SET_SEQ_LEN) &&
        !setting_given(given, SET_OUTPUT_LEN))
        strings_add(warnings, "a server's options do not say what requests it gets, so the longest "
                              "prompt is planned, with no answer; --seq-len and --output-len say");
}

static void warn_of_options(const JobSources *job, Strings *warnings)
{
    Strings names = {0};
    import_list_unmodeled(job->target, &job->all, &names);
    char *list = strings_join(&names, ", ");
    if (names.count)
        strings_add(warnings, "these options bear on time or memory, and are not modeled: %s",
                    list);
    strings_add_all(warnings, &job->all.warnings);
    free(list);
    strings_free(&names);
}

void job_warn(const JobSources *job, const Import *import, const Settings *given, Strings *warnings)
{
    warn_of_requests(job, given, warnings);
    warn_of_unknowns(import, warnings);
    warn_of_options(job, warnings);
}

void job_warn_of_other_log(const JobSources *job, const Import *alone, Strings *warnings)
{
    static const char *const names[] = {"tp",           "cp",     "ep", "ranks", "microbatch_size",
                                        "global_batch", "seq_len"};
    Import logged = {job->target, import_dialect(job->target, &job->logged)};
    import_read(&logged, &job->logged, NULL);
    for (int i = 0; i < COUNT_OF(names); i++) {
        const Variable *theirs = import_variable(&logged, names[i]);
        double ours = import_value(alone, names[i]);
        if (theirs && theirs->option && theirs->value > 0 && ours > 0 && theirs->value != ours)
            strings_add(warnings, "the log is of another run: its %s is %.0f, and the job's %.0f",
                        names[i], theirs->value, ours);
    }
    import_free(&logged);
}
