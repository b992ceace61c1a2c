/* The conformance suite: many cases of each kind of op, and their report. */
#include "conformance/conformance.h"
#include "base/json.h"
#include "base/message.h"
#include "base/precision.h"
#include "conformance/trial.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_CASES = 100, DEFAULT_LARGE_CASES = 3 };

typedef struct {
    device *tested, *reference;
    device *cpu; /* for large products; NULL where it would judge its own kernels */
} devices;

static bool is_listed(op_kind kind, const char *word, size_t length)
{
    return strcspn(op_name(kind), " ") == length && strncmp(op_name(kind), word, length) == 0;
}

static xarxa_status choose_kinds(bool chosen[OP_KIND_COUNT], const char *list)
{
    for (op_kind kind = 0; kind < OP_KIND_COUNT; kind++)
        chosen[kind] = !list;
    for (const char *word = list; word;) {
        const size_t length = strcspn(word, ",");
        bool is_known = false;
        for (op_kind kind = 0; kind < OP_KIND_COUNT; kind++)
            if (is_listed(kind, word, length))
                chosen[kind] = is_known = true;
        if (!is_known)
            return FAIL(
                XARXA_ERROR_USAGE,
                "`ops`: no op's name begins with the word '%.*s'; give such as conv,linear,norm",
                (int)length, word);
        word = word[length] ? word + length + 1 : NULL;
    }
    return XARXA_OK;
}

static xarxa_status run_case(case_result *result, const devices *on, op_kind kind, int index,
                             const conformance_options *options)
{
    const uint64_t key = random_at(random_at(options->seed, kind), (uint64_t)index);
    const xarxa_status status =
        options->large ? case_run_large(result, on->tested, on->reference, on->cpu, kind, key)
                       : case_run(result, on->tested, on->reference, kind, key);
    if (status != XARXA_OK)
        error_prefix("%s, case %d", op_name(kind), index);
    return status;
}

static xarxa_status check_kind(json_t *result, op_kind kind, const devices *on,
                               const conformance_options *options)
{
    json_t *kernels = json_object();
    TRY(json_put(result, "kernels", kernels));
    const int wanted = options->cases > 0 ? options->cases
                       : options->large   ? DEFAULT_LARGE_CASES
                                          : DEFAULT_CASES;
    int cases = 0, failed = 0;
    double worst = 0;
    /* A fusion that the device declines is drawn again. */
    for (int i = 0; cases < wanted && i / 100 < wanted; i++) {
        case_result current;
        TRY(run_case(&current, on, kind, i, options));
        if (current.declined)
            continue;
        cases++;
        worst = fmax(worst, current.worst);
        const json_int_t uses = json_integer_value(json_object_get(kernels, current.kernel));
        TRY(json_put(kernels, current.kernel, json_integer(uses + 1)));
        if (current.failure[0] && failed++ == 0)
            TRY(json_put(result, "failure", json_sprintf("case %d, by %s", i, current.failure)));
    }
    if (cases == 0 && !op_definitions[kind].is_optional)
        return FAIL(XARXA_ERROR_DEVICE, "device %s runs no %s", on->tested->name, op_name(kind));
    TRY(json_put(result, "cases", json_integer(cases)));
    TRY(json_put(result, "failed", json_integer(failed)));
    return json_put(result, "worst", json_figure(worst));
}

static xarxa_status check_all(json_t **report, const devices *on, const bool *chosen,
                              const conformance_options *options)
{
    const device *tested = on->tested;
    json_t *results = json_array();
    *report = json_pack("{ss ss? ss}", "device", tested->name, "isa", tested->isa, "precision",
                        precision_name(tested->precision));
    TRY(json_put(*report, "ops", results));
    json_int_t cases = 0, failed = 0;
    for (op_kind kind = 0; kind < OP_KIND_COUNT; kind++) {
        if (!chosen[kind])
            continue;
        json_t *result = json_pack("{ss sn}", "op", op_name(kind), "failure");
        TRY(json_push(results, result));
        TRY(check_kind(result, kind, on, options));
        cases += json_integer_value(json_object_get(result, "cases"));
        failed += json_integer_value(json_object_get(result, "failed"));
        if (options->on_result)
            options->on_result(result, options->context);
    }
    TRY(json_put(*report, "passed", json_integer(cases - failed)));
    return json_put(*report, "failed", json_integer(failed));
}

xarxa_status conformance_run(json_t **report, const conformance_options *options)
{
    *report = NULL;
    call_notes_start();
    bool chosen[OP_KIND_COUNT];
    TRY(choose_kinds(chosen, options->ops));
    devices on = {0};
    xarxa_status status = device_open(&on.tested, options->device);
    if (status == XARXA_OK)
        status = device_open(&on.reference,
                             &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .name = "reference"});
    if (status == XARXA_OK && options->large && !on.tested->isa)
        status = device_open(&on.cpu, NULL);
    if (status == XARXA_OK)
        on.tested->skips_trials = true;
    if (status == XARXA_OK)
        status = check_all(report, &on, chosen, options);
    device_close(on.tested);
    device_close(on.reference);
    device_close(on.cpu);
    return status;
}
