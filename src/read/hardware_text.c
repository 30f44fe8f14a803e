#include "read/hardware_text.h"

#include "base/data.h"
#include "base/text.h"
#include "launch/smi.h"
#include "read/smi_cluster.h"
#include "read/source.h"

#include <string.h>
#include <unistd.h>

bool read_hardware(Settings *settings, Error *error)
{
    const char *name = settings->hardware;
    bool is_name = access(name, F_OK) != 0 && !strpbrk(name, "/."),
         local = is_name && text_equal(name, "local");
    if (is_name && !local) {
        const char *text = data_require("clusters/", "cluster", name, error);
        return text && setting_set(settings, SET_HARDWARE_TEXT, text, error);
    }
    Buffer text = {0}, cluster = {0};
    bool ok = local ? smi_ask(&text, error) : source_read_file(name, &text, error);
    if (ok && (local || smi_recognises(text.data)))
        ok = smi_cluster(name, text.data, setting_given(settings, SET_GPU) ? settings->gpu : NULL,
                         &cluster, error);
    else
        buffer_puts(&cluster, text.length ? text.data : "\n");
    ok = ok && setting_set(settings, SET_HARDWARE_TEXT, buffer_text(&cluster), error);
    buffer_free(&text);
    buffer_free(&cluster);
    return ok;
}
