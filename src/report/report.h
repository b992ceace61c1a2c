/* Report pages. A page is one HTML file with facts as JSON, and the script that draws them. */
#ifndef XARXA_REPORT_REPORT_H
#define XARXA_REPORT_REPORT_H

#include "base/json.h"

#define RUN_FACTS_NAME "run.json"
#define RUN_METRICS_NAME "metrics.jsonl"
#define RUN_PAGE_NAME "report.html"

/* What "stopped_by" says of each enum xarxa_stop; NULL for a run that goes on. */
extern const char *const report_stop_names[];

/* ---- run.c. After a failure the JSON is NULL ---- */

/* A run's facts; an empty object where the folder has none that can be read. */
xarxa_status report_read_facts(json_t **facts, const char *folder);

/* The same with its name and its metrics as they are now: a RUN of a page. */
xarxa_status report_read_run(json_t **run, const char *folder);

/* Writes a run's facts, and draws its page from them. */
xarxa_status report_save_run(const char *folder, json_t *facts);

/* ---- page.c ---- */

/* `facts` is {"runs": [RUN, ...]} or {"sweep": TABLE}. */
xarxa_status report_write_page(const char *path, const json_t *facts);

/* The same as a text, for the caller to free. */
xarxa_status report_draw_page(char **page, const json_t *facts);

/* NULL for a file that is not such a page. */
xarxa_status report_read_page(json_t **facts, const char *path);

/* The files of assets/, which the build compiles in. The table ends with a NULL name. */
typedef struct {
    const char *name, *text;
} report_asset;
extern const report_asset report_assets[];

#endif
