/* Seeded random draws, and the parts of an op that cases.c puts together from them. */
#ifndef XARXA_CONFORMANCE_DRAW_H
#define XARXA_CONFORMANCE_DRAW_H

#include "device/operands.h"

typedef struct {
    uint64_t key, count;
    bool real_sizes; /* those of the built-in networks' layers, where most cases are small */
} generator;

int draw(generator *self, int low, int high); /* both included */
bool chance(generator *self, int percent);
/* From 1 to `most`, and often next to a multiple at which a tile or a vector ends. */
int draw_size(generator *self, int most);

/* Give the op an operand; or all that it cannot do without, as F32 wherever they may be. */
void give(op *self, op_slot slot, element_type type);
void give_required(op *self);

/* A batch, and an input and an output of one shape. */
void draw_image(op *self, generator *rng);
/* A window over the input, and so the output's height and width, which may be 0. */
void draw_window(op *self, generator *rng, bool is_pool);
/* All the shapes of a linear or a conv, at a real size. */
void draw_real_linear(op *self, generator *rng);
void draw_real_conv(op *self, generator *rng);
window usual_window(int kernel, int stride, int pad);

/* The fusions, each with the operands that it needs. */
activation draw_activation(generator *rng);
void draw_epilogue(op *self, generator *rng);
void draw_betas(op *self, generator *rng);
void draw_optimizer(op *self, generator *rng);
void draw_pooled(op *self, generator *rng);
/* Gives a backward op OUTPUT, WEIGHT_GRADIENT or both. */
void draw_gradients(op *self, generator *rng);

/* Whole ops, from the files that their comments name. */
typedef void case_drawer(op *self, generator *rng);
/* product_cases.c */
case_drawer draw_linear, draw_fields, draw_ramps, draw_conv, draw_separable, draw_norms;
/* image_cases.c */
case_drawer draw_pool, draw_norm, draw_elementwise, draw_resize, draw_group_norm;
/* sequence_cases.c */
case_drawer draw_embedding, draw_table_rows, draw_mask, draw_pick, draw_row_norm, draw_attention,
    draw_recurrent;
/* training_cases.c */
case_drawer draw_gather, draw_loss, draw_range, draw_update, draw_momentum, draw_weighted_sum,
    draw_loss_scale;

#endif
