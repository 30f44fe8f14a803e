#include "export/export.h"

#include "base/text.h"

const Exporter export_table[] = {
    {"report", "the plan and its prediction, for people", export_report},
    {"json", "the same for programs", export_json},
    {"plan", "a saved plan, which stagecut opens again", export_plan},
    {NULL},
};

void export_names(Strings *names)
{
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        strings_add(names, "%s", exporter->name);
}

bool export_study(const char *format, const Study *study, Buffer *out, Error *error)
{
    for (const Exporter *exporter = export_table; exporter->name; exporter++)
        if (text_equal(exporter->name, format))
            return exporter->write(study, out, error);
    Strings names = {0};
    export_names(&names);
    text_unknown(error, STATUS_BAD_USAGE, "export format", format, &names);
    strings_free(&names);
    return false;
}
