/* The facts and the metrics in a run's folder, and the page that is drawn from them. */
#include "base/file.h"
#include "base/memory.h"
#include "report/report.h"

enum { MAX_RECORDS = 1000, MAX_FACTS_BYTES = 1 << 28 };

const char *const report_stop_names[] = {NULL,          "epochs", "target-loss", "patience",
                                         "interrupted", "steps",  "time"};

/* Release 0.1 kept a run's facts in its page alone. */
static xarxa_status read_released_facts(json_t **facts, const char *path)
{
    json_t *page;
    TRY(report_read_page(&page, path));
    *facts = json_incref(json_array_get(json_object_get(page, "runs"), 0));
    json_object_del(*facts, "metrics");
    json_decref(page);
    return XARXA_OK;
}

xarxa_status report_read_facts(json_t **facts, const char *folder)
{
    *facts = NULL;
    const path_text own = path_in(folder, RUN_FACTS_NAME), page = path_in(folder, RUN_PAGE_NAME);
    if (file_exists(own.text))
        TRY(json_read_file(facts, own.text, MAX_FACTS_BYTES));
    if (!*facts && file_exists(page.text))
        TRY(read_released_facts(facts, page.text));
    if (!json_is_object(*facts)) {
        json_decref(*facts);
        *facts = json_object();
    }
    return json_check(*facts != NULL);
}

/* Adds every `stride`th line, counted from the last of `count`, and the first. */
static xarxa_status add_records(json_t *records, FILE *stream, size_t count)
{
    const size_t stride = MAX(DIVIDE_UP(count, (size_t)MAX_RECORDS), 1);
    char *line = NULL;
    size_t capacity = 0;
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && getline(&line, &capacity, stream) > 0; i++) {
        if (i > 0 && i + 1 < count && (count - 1 - i) % stride != 0)
            continue;
        json_t *record = json_loads(line, 0, NULL);
        if (json_is_number(json_object_get(record, "epoch")))
            status = json_push(records, record);
        else
            json_decref(record);
    }
    free(line);
    return status;
}

/* The records, evenly thinned to what a chart can show. The last is always there, and a line that
 * was cut off never is. */
static xarxa_status add_metrics(json_t *facts, const char *folder)
{
    json_t *records = json_array();
    TRY(json_put(facts, "metrics", records));
    const path_text path = path_in(folder, RUN_METRICS_NAME);
    FILE *stream = fopen(path.text, "re");
    if (!stream)
        return FAIL_SYSTEM(path.text, "open");
    size_t count = 0;
    char block[1 << 14];
    for (size_t size; (size = fread(block, 1, sizeof block, stream)) > 0;)
        for (size_t i = 0; i < size; i++)
            count += block[i] == '\n';
    const xarxa_status status = ferror(stream) || fseek(stream, 0, SEEK_SET) != 0
                                    ? FAIL_SYSTEM(path.text, "read")
                                    : add_records(records, stream, count);
    fclose(stream);
    return status;
}

xarxa_status report_read_run(json_t **run, const char *folder)
{
    xarxa_status status = report_read_facts(run, folder);
    if (status == XARXA_OK)
        status = add_metrics(*run, folder);
    if (status == XARXA_OK)
        status = json_put(*run, "name", json_text(folder));
    if (status != XARXA_OK) {
        json_decref(*run);
        *run = NULL;
    }
    return status;
}

xarxa_status report_save_run(const char *folder, json_t *facts)
{
    TRY(json_write_file(path_in(folder, RUN_FACTS_NAME).text, facts, 0));
    json_t *page = json_pack("{s[O]}", "runs", facts);
    xarxa_status status = json_check(page != NULL);
    if (status == XARXA_OK)
        status = add_metrics(facts, folder);
    if (status == XARXA_OK)
        status = report_write_page(path_in(folder, RUN_PAGE_NAME).text, page);
    json_object_del(facts, "metrics");
    json_decref(page);
    return status;
}
