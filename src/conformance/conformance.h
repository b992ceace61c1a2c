/* The conformance suite: every kind of op on a device, held against `reference`. */
#ifndef XARXA_CONFORMANCE_CONFORMANCE_H
#define XARXA_CONFORMANCE_CONFORMANCE_H

#include "xarxa.h"

#include <jansson.h>

/* Holds a device against `reference` on seeded random ops. `on_result` is told of each kind of op
 * as it is finished. The status is of the run itself; failures are counted in the report. */
typedef struct {
    const xarxa_device_options *device;
    uint64_t seed;
    int cases;  /* of each kind of op; 0 for the default */
    bool large; /* at the sizes of real layers */
    /* The first words of the names of those to check, between commas; NULL for all. */
    const char *ops;
    void (*on_result)(const json_t *result, void *context);
    void *context;
} conformance_options;
xarxa_status conformance_run(json_t **report, const conformance_options *options);

#endif
