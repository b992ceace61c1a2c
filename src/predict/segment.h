/* Runs a predictor over a picture of any size, a row of tiles at a time. */
#ifndef XARXA_PREDICT_SEGMENT_H
#define XARXA_PREDICT_SEGMENT_H

#include "data/masks/tiles.h"
#include "model/model.h"

/* The comment in a PNG file that xarxa_segment_to_file() has written. */
#define PREDICTED_MASK_COMMENT "a mask that xarxa predicted"

/* What one tile gives. Tiles come row by row, and from left to right. */
typedef struct {
    const xarxa_model *model;
    shape whole; /* of the picture's result */
    tile place;
    const float *values; /* of all that it sees, in C,H,W order */
} tile_result;

typedef struct {
    xarxa_status (*take)(const tile_result *result, void *context);
    void *context;
    bool wants_values; /* as the predictor gives them; otherwise only for tile_classes() */
} tile_sink;

/* Of sample `index` of the training part. A file that is not held is read as it is needed. */
xarxa_status segment_sample(xarxa_predictor *predictor, const xarxa_data *data, size_t index,
                            const tile_sink *sink);

/* Writes the classes of what the tile gives of the picture's row `y`. */
void tile_classes(int32_t *classes, const tile_result *self, int y);

#endif
