/* A growing list of ops, whose intermediate tensors have numbers but no memory yet. */
#ifndef XARXA_NET_PROGRAM_H
#define XARXA_NET_PROGRAM_H

#include "device/operands.h"

/* Starts zeroed; its owner frees `ops`. A failure to grow is kept in `status`, so that those who
 * emit ops need not check each one. */
typedef struct {
    op *ops;
    size_t count, capacity;
    int tensor_count; /* the numbers 1 to this are in use */
    xarxa_status status;
    op discarded; /* what is written to after a failure */
} program;

/* Appends a copy of `added`. The pointer is valid until the next op is added. */
static inline op *program_add(program *self, op added)
{
    if (self->status == XARXA_OK)
        self->status = RESERVE(self->ops, self->capacity, self->count + 1);
    op *slot = self->status == XARXA_OK ? &self->ops[self->count++] : &self->discarded;
    *slot = added;
    return slot;
}

/* A new intermediate tensor. Exactly one op writes it, and that op determines its size. */
static inline tensor program_tensor(program *self, element_type type)
{
    return (tensor){.type = type, .id = ++self->tensor_count};
}

static inline bool tensor_present(tensor self)
{
    return self.type != TYPE_NONE;
}

/* The part of a tensor from element `first` on. */
static inline tensor tensor_from(tensor self, size_t first)
{
    self.offset += first * type_size(self.type);
    return self;
}

#endif
