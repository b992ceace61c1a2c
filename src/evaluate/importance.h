/* The importance of columns, for the library's own use. */
#ifndef XARXA_EVALUATE_IMPORTANCE_H
#define XARXA_EVALUATE_IMPORTANCE_H

#include "evaluate/evaluator.h"

/* As xarxa_measure_importance(), with complete options, and adding to the call's notes. */
xarxa_status importance_measure(xarxa_importance **result, const xarxa_model *model,
                                const xarxa_data *data, const xarxa_importance_options *options);

#endif
