#include "accuracy/served.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>

const char *const served_names[SERVED_FIGURES] = {[SERVED_TPOT] = "tpot_ms",
                                                  [SERVED_TTFT] = "ttft_ms",
                                                  [SERVED_THROUGHPUT] = "output_tokens_per_s",
                                                  [SERVED_KV_TOKENS] = "kv_tokens",
                                                  [SERVED_WEIGHTS] = "weights_bytes"};

static void take_prediction(ServedRun *run)
{
    const Prediction *prediction = &run->session->prediction;
    run->predicted[SERVED_TPOT] = prediction->serving.tpot_ms;
    run->predicted[SERVED_TTFT] = prediction->serving.ttft_ms;
    run->predicted[SERVED_THROUGHPUT] = prediction->serving.output_tokens_per_s;
    run->predicted[SERVED_KV_TOKENS] = prediction->kv_tokens;
    run->predicted[SERVED_WEIGHTS] = prediction->ranks[0].memory.bytes[MEMORY_WEIGHTS];
    run->fits = prediction->fits;
}

static bool add_run(const char *folder, const Table *row, ServedRuns *runs, Error *error)
{
    const char *set = table_text(row, "set");
    APPEND(runs->items, runs->count,
           (ServedRun){.set = label_of("%s", *set ? set : "capacity"),
                       .id = text_copy(table_text(row, "id")),
                       .model = text_copy(table_text(row, "model")),
                       .session = NEW(Session, 1),
                       .out_of_memory = text_equal(table_text(row, "outcome"), "oom")});
    ServedRun *run = &runs->items[runs->count - 1];
    strings_add_once(&runs->sets, "%s", run->set.text);
    for (ServedFigure figure = 0; figure < SERVED_FIGURES; figure++)
        run->measured[figure] = table_number(row, served_names[figure]);
    if (!run_open(run->session, folder, row, error))
        return false;
    char *like = catalog_value("gpus", run->session->setup->settings.gpu, "like");
    run->like = label_of("%s", like ? like : "");
    free(like);
    take_prediction(run);
    return true;
}

bool served_read(const char *folder, ServedRuns *runs, Error *error)
{
    static const char *const files[] = {"runs.csv", "capacity.csv"};
    char *serving = text_format("%s/serving", folder);
    bool ok = true;
    for (int f = 0; ok && f < COUNT_OF(files); f++) {
        Table table;
        ok = table_open(&table, serving, files[f], error);
        while (ok && table_next(&table))
            ok = add_run(serving, &table, runs, error) ||
                 fail_at(error, "%s:%d", table.path, table.line);
        table_close(&table);
    }
    free(serving);
    return ok;
}

void served_free(ServedRuns *runs)
{
    for (ServedRun *run = runs->items; run < runs->items + runs->count; run++) {
        free(run->id);
        free(run->model);
        session_free(run->session);
        free(run->session);
    }
    free(runs->items);
    strings_free(&runs->sets);
}

void served_predict(ServedRun *run, const Constants *constants)
{
    constants_apply(constants, "server", engine_figures, &run->session->setup->job.workload.engine);
    run_predict_again(run->session, run->like.text, constants);
    take_prediction(run);
}

Score served_score(const ServedRuns *runs, const char *set, ServedFigure figure)
{
    double *errors = NEW(double, runs->count);
    int count = 0;
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++)
        if (text_equal(run->set.text, set) && run->measured[figure] > 0)
            errors[count++] = 100 * fabs(run->predicted[figure] / run->measured[figure] - 1);
    Score score = score_of(errors, count);
    free(errors);
    return score;
}

int served_misjudged(const ServedRuns *runs, bool out_of_memory)
{
    int count = 0;
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++)
        count += run->out_of_memory == out_of_memory && run->fits == out_of_memory;
    return count;
}

void served_print(const ServedRuns *runs, const char *title)
{
    printf("\n%s\n%-17s %-20s %5s %8s %8s %8s\n", title, "set", "figure", "runs", "mean", "median",
           "worst");
    for (int s = 0; s < runs->sets.count; s++)
        for (ServedFigure figure = 0; figure < SERVED_FIGURES; figure++) {
            Score score = served_score(runs, runs->sets.items[s], figure);
            if (score.count)
                printf("%-17s %-20s %5d %7.1f%% %7.1f%% %7.1f%%\n", runs->sets.items[s],
                       served_names[figure], score.count, score.mean, score.median, score.worst);
        }
    printf("of %d runs, %d that ran are refused, and %d that ran out of memory are accepted\n",
           runs->count, served_misjudged(runs, false), served_misjudged(runs, true));
}

void served_print_rows(const ServedRuns *runs)
{
    puts("set,id,figure,measured,predicted,fits");
    for (const ServedRun *run = runs->items; run < runs->items + runs->count; run++)
        for (ServedFigure figure = 0; figure < SERVED_FIGURES; figure++)
            if (run->measured[figure] > 0)
                printf("%s,%s,%s,%g,%g,%d\n", run->set.text, run->id, served_names[figure],
                       run->measured[figure], run->predicted[figure], run->fits);
}
