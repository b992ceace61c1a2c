/* Where a layer's ramps lie: by the quantiles and the categories of the training rows. */
#ifndef XARXA_MODEL_CREATE_RAMPS_H
#define XARXA_MODEL_CREATE_RAMPS_H

#include "model/model.h"

/* What the training rows show of their inputs, as they are stored. It starts zeroed, and is freed
 * whether or not making it worked. */
typedef struct {
    const data_part *part;
    scaling moments; /* of every row */
    size_t rows;     /* that are looked at: an even choice */
    float *sorted;   /* [field][rows] */
    size_t numbers;  /* the fields that are numbers, and vary */
} input_survey;

xarxa_status survey_inputs(input_survey *self, const data_part *training);
void survey_free(input_survey *self);

/* The training rows that have the category of this input. */
double survey_category_rows(const input_survey *self, size_t input);

/* The ramps that a layer with these options has a use for, on inputs that are standardised. */
xarxa_status ramps_count(int *count, const input_survey *survey, int bins, int least);

/* Sets the layer's tensors, in the units of the model's scaled inputs. Without `training`, they are
 * spread evenly over inputs with a deviation of 1. */
xarxa_status ramps_place(xarxa_model *model, const layer *ramps, const data_part *training);

#endif
