#include "read/timing.h"

#include "read/formats.h"
#include "read/profiler/captured.h"
#include "read/profiler/onto.h"
#include "read/profiler/profile.h"

static bool read_profile(Reading *reading, Profile *profile, Error *error)
{
    const Reader *reader = formats_detect(reading->name, reading->text, NULL);
    if (reader == &trace_reader)
        return trace_profile(reading, profile, error);
    if (reader == &table_reader)
        return table_profile(reading, profile, error);
    return fail(error, "%s: %s; --profile takes a %s, a %s or a capture", reading->name,
                reader ? label_of("this is a %s", reader->description).text
                       : formats_trouble(reading->text),
                table_reader.description, trace_reader.description);
}

static Model *put_onto(Profile *profile, const Reading *reading, const Model *graph, Error *error)
{
    if (setting_given(reading->settings, SET_PROFILE_BATCH))
        profile->batch_size = reading->settings->profile_batch;
    return profile_onto(profile, reading->name, graph, error);
}

static Model *capture_reading_onto(Reading *reading, const Model *graph, Error *error)
{
    Document capture;
    if (!formats_read(reading, &capture, error))
        return NULL;
    Profile profile = profile_of_capture(capture.model, graph);
    Model *timed = NULL;
    if (!(profile_total_ms(&profile) > 0))
        error_set(error, STATUS_BAD_INPUT, "%s: it has no measured times; open it alone",
                  reading->name);
    else if (profile_has_same_layers(capture.model, graph))
        timed = profile_in_place_of(capture.model, reading->name, graph);
    else
        timed = put_onto(&profile, reading, graph, error);
    profile_free(&profile);
    document_free(&capture);
    return timed;
}

static Model *profile_reading_onto(Reading *reading, const Model *graph, Error *error)
{
    if (formats_detect(reading->name, reading->text, NULL) == &saved_reader)
        return capture_reading_onto(reading, graph, error);
    Profile profile = {0};
    Model *timed = NULL;
    if (read_profile(reading, &profile, error)) {
        reading_report_skipped(reading, &profile.warnings);
        timed = put_onto(&profile, reading, graph, error);
    }
    profile_free(&profile);
    return timed;
}

Model *read_profile_text_onto(const Model *graph, const char *name, const char *text,
                              const Settings *settings, Error *error)
{
    return profile_reading_onto(&(Reading){.name = name, .text = text, .settings = settings}, graph,
                                error);
}

Model *read_profile_onto(const Model *graph, const Settings *settings, const Progress *progress,
                         Error *error)
{
    if (!(graph->traits & HAS_RECORDS)) {
        error_set(error, STATUS_BAD_INPUT,
                  "%s: a profile cannot be put on a config.json, whose times follow from its "
                  "settings; open the profile alone, or calibrate with --time-factor",
                  settings->profile);
        return NULL;
    }
    Reading reading = {.settings = settings, .progress = progress};
    Buffer text = {0};
    Model *timed = formats_load(settings->profile, &reading, &text, error)
                       ? profile_reading_onto(&reading, graph, error)
                       : NULL;
    formats_unload(&reading, &text);
    return timed;
}
