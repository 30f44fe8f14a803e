/* Writes DeepSpeed's JSON, in which a dotted name is a key within an object. */
#include "base/json_writer.h"
#include "base/text.h"
#include "export/as_launch.h"
#include "export/export.h"
#include "framework/options.h"

#include <ctype.h>
#include <string.h>

bool export_deepspeed(const Study *study, Buffer *out, Error *error)
{
    Launch launch = launch_of(study);
    JsonWriter json = {out};
    Label open = NO_LABEL;
    Buffer value = {0};
    json_open_object(&json, NULL);
    for (const FrameworkOption *row = deepspeed_framework.options; row->name; row++) {
        buffer_clear(&value);
        if (!framework_option_value(row, &launch, &value))
            continue;
        const char *dot = strchr(row->name, '.'), *key = dot ? dot + 1 : row->name;
        Label object = label_of("%.*s", dot ? (int)(dot - row->name) : 0, row->name);
        if (*open.text && !text_equal(object.text, open.text))
            json_close_object(&json);
        if (*object.text && !text_equal(object.text, open.text))
            json_open_object(&json, object.text);
        open = object;
        if (isdigit((unsigned char)*value.data))
            json_put_number(&json, key, strtod(value.data, NULL));
        else
            json_put_flag(&json, key, text_equal(value.data, "true"));
    }
    if (*open.text)
        json_close_object(&json);
    json_close_object(&json);
    buffer_free(&value);
    return true;
}
