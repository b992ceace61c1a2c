/* What the two files of plan_emit() share. */
#ifndef XARXA_PLAN_EMITTER_H
#define XARXA_PLAN_EMITTER_H

#include "plan/plan.h"

/* A layer as this plan runs it. */
typedef struct {
    layer layer;
    layer_pass pass;
    int readers;         /* 0 for a layer that the result does not depend on */
    bool needs_gradient; /* it, or something before it, is trained */
} node;

typedef struct {
    const plan_setting *setting;
    plan_request request;
    program *program;
    node *nodes;     /* nodes[NETWORK_INPUT] stands for the batch */
    int first, last; /* before `first`, a kept body's output is the batch */
    tensor lengths;
    tensor mirrored; /* the second input of a layer that `mirrors` */
    tensor exact;    /* the batch in F32, or its fields, where a layer reads it so */
} emitter;

static inline bool emitter_streams(const emitter *self)
{
    return tensor_present(self->request.data->stream_state);
}

/* ---- emit_data.c ---- */

/* An autoencoder's. */
void emit_own_targets(emitter *self);

/* The batch, gathered and scaled. It also sets `exact`. */
tensor emit_input(emitter *self);

/* Those of the batch's sequences; absent where all fill their room. */
tensor emit_lengths(emitter *self);

tensor emit_cleared_padding(emitter *self, tensor batch);
tensor emit_mirrored_input(emitter *self, tensor batch);

/* Of the last node's output. It gives that node its gradient, if it needs one. */
void emit_loss(emitter *self);

#endif
