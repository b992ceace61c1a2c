/* Whether pictures look like their own mirror images, as photos of animals do and digits do not. */
#ifndef XARXA_MODEL_DEFAULTS_SYMMETRY_H
#define XARXA_MODEL_DEFAULTS_SYMMETRY_H

#include "data/data.h"

typedef enum { SYMMETRY_UNKNOWN, SYMMETRY_FOUND, SYMMETRY_LACKING } symmetry_verdict;

typedef struct {
    symmetry_verdict verdict;
    /* Of the pictures, those whose likest in their class is not a mirrored one: a half, where a
     * mirror makes no difference. It is that of all of them, or of the class which decided. */
    double share;
    int label; /* that class, or -1 */
} symmetry;

/* The part's samples are pictures with a class each. */
xarxa_status symmetry_measure(symmetry *result, const data_part *part);

#endif
