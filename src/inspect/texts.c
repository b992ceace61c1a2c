/* The same facts as texts, for the callers of xarxa.h. */
#include "base/traps.h"
#include "inspect/inspect.h"
#include "model/model.h"
#include "report/report.h"
#include "train/folds/folds.h"

/* Takes `facts` over. `status` is what became of gathering them. */
static xarxa_status give(char **json, json_t *facts, xarxa_status status)
{
    *json = NULL;
    if (status == XARXA_OK)
        status = json_serialize(json, facts);
    json_decref(facts);
    return status;
}

static xarxa_status describe_model(json_t **facts, const xarxa_model *model, int batch,
                                   const char *precision)
{
    if (batch < 0)
        return FAIL(XARXA_ERROR_USAGE, "`batch` must be a number of samples");
    TRY(inspect_model(facts, model, batch, precision));
    json_t *reader = model->schema.reader;
    TRY(json_put(*facts, "reader", reader ? json_incref(reader) : json_null()));
    TRY(json_put(*facts, "segmentation", json_boolean(model->schema.has_pixels)));
    return json_put(*facts, "task_is_guess", json_boolean(model->task_is_guess));
}

xarxa_status xarxa_model_describe(char **json, const xarxa_model *model, int batch,
                                  const char *precision)
{
    HOLD_TRAPS();
    json_t *facts = NULL;
    const xarxa_status status = describe_model(&facts, model, batch, precision);
    return give(json, facts, status);
}

static xarxa_status describe_data(json_t **facts, const xarxa_data *data)
{
    TRY(inspect_data(facts, data));
    json_t *series;
    const xarxa_status status = inspect_series(&series, data);
    TRY(json_put(*facts, "series", series ? series : json_null()));
    return status;
}

xarxa_status xarxa_data_describe(char **json, const xarxa_data *data)
{
    HOLD_TRAPS();
    json_t *facts = NULL;
    const xarxa_status status = describe_data(&facts, data);
    return give(json, facts, status);
}

xarxa_status xarxa_evaluation_describe(char **json, const xarxa_evaluation *evaluation,
                                       const xarxa_importance *importance, const xarxa_model *model)
{
    HOLD_TRAPS();
    json_t *facts = NULL;
    xarxa_status status = inspect_evaluation(&facts, evaluation, model);
    if (status == XARXA_OK && importance)
        status = inspect_add_importance(facts, importance);
    return give(json, facts, status);
}

xarxa_status xarxa_folds_describe(char **json, const xarxa_folds *folds)
{
    HOLD_TRAPS();
    json_t *facts = json_object();
    const xarxa_status status = folds_write(facts, folds);
    json_t *own = json_incref(json_object_get(facts, "folds"));
    json_decref(facts);
    return give(json, own, status);
}

xarxa_status xarxa_devices_describe(char **json)
{
    HOLD_TRAPS();
    json_t *facts = NULL;
    const xarxa_status status = inspect_devices(&facts);
    return give(json, facts, status);
}

xarxa_status xarxa_report_draw(char **html, const char *facts)
{
    HOLD_TRAPS();
    *html = NULL;
    json_t *parsed = facts ? json_loads(facts, 0, NULL) : NULL;
    const xarxa_status status =
        json_array_size(json_object_get(parsed, "runs")) > 0
            ? report_draw_page(html, parsed)
            : FAIL(XARXA_ERROR_INPUT, "a report's facts are a JSON object with a list of runs");
    json_decref(parsed);
    return status;
}
