#include "export/left_out.h"

#include "base/text.h"
#include "export/as_launch.h"
#include "framework/import.h"
#include "framework/options.h"
#include "framework/read_back.h"
#include "predict/warnings.h"

#include <math.h>

/* A framework may have a setting, and yet not each of its choices. *said is then the choice that
 * the export comes to, or NAN. */
static bool says_other(int target, const Launch *launch, SettingId id, double *said)
{
    const Framework *framework = framework_of(target);
    if (!framework->describes_job || !framework->import || launch->settings->lists[id] ||
        !(setting_table[id].choices || setting_table[id].is_mode))
        return false;
    *said = import_read_back(target, launch, setting_key(id).text);
    return *said != setting_number(launch->settings, id);
}

static void note_settings(int target, const Study *study, bool whole_command, Strings *notes)
{
    const Setup *setup = study->setup;
    Launch launch = launch_of(study);
    const Framework *framework = framework_of(target);
    Strings lost = {0}, in_command = {0};
    for (int id = 0; id < SETTING_COUNT; id++) {
        const Setting *setting = &setting_table[id];
        if (!setting->of_job || !setting_changed(&setup->settings, id) ||
            setup_no_effect(setup, id))
            continue;
        bool bound = framework_binds(framework, id, whole_command);
        double said = NAN;
        bool in_line =
            framework_binds(framework, id, true) && !says_other(target, &launch, id, &said);
        if (bound && in_line)
            continue;
        if (setting->of_checkpoint)
            strings_add(notes, "%s %s needs a checkpoint that is stored so", setting->name,
                        setting_label(id, setting_number(&setup->settings, id)).text);
        else if (bound && !isnan(said))
            strings_add(notes, "%s cannot be told %s %s, so the export means %s %s",
                        framework->name, setting->name,
                        setting_label(id, setting_number(&setup->settings, id)).text, setting->name,
                        setting_label(id, said).text);
        else
            strings_add(in_line ? &in_command : &lost, "%s", setting->name);
    }
    char *lost_list = strings_join(&lost, ", "), *command_list = strings_join(&in_command, ", ");
    if (lost.count)
        strings_add(notes, "the export does not carry %s: tell %s yourself", lost_list,
                    framework->name);
    if (in_command.count)
        strings_add(notes, "export command also carries %s", command_list);
    free(lost_list);
    free(command_list);
    strings_free(&lost);
    strings_free(&in_command);
}

static void note_features(const Framework *framework, const Model *model, Strings *notes)
{
    Strings features = {0};
    if (framework->list_unsaid)
        framework->list_unsaid(model, &features);
    char *list = strings_join(&features, ", ");
    if (features.count)
        strings_add(notes,
                    "these flags describe a plain GPT, not this model, which has %s: keep the "
                    "layout and the degrees, and take the model's flags from its own recipe",
                    list);
    free(list);
    strings_free(&features);
}

void left_out_of_options(int target, const Study *study, Strings *notes)
{
    const Framework *framework = framework_of(target);
    Launch launch = launch_of(study);
    if (framework->describes_job)
        note_settings(target, study, false, notes);
    if (framework->list_notes)
        framework->list_notes(&launch, notes);
    note_features(framework, launch.model, notes);
}

void left_out_of_command(int target, const Study *study, Strings *notes)
{
    note_settings(target, study, true, notes);
    note_features(framework_of(target), study->setup->model, notes);
}
