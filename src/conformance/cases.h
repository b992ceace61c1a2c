/* The conformance suite's cases: seeded random ops, and values for their operands. */
#ifndef XARXA_CONFORMANCE_CASES_H
#define XARXA_CONFORMANCE_CASES_H

#include "device/operands.h"

/* A valid op of this kind, whose operands have types but no memory. Sizes cluster on both sides of
 * the multiples at which tiles and vectors end; fusions come and go at random. */
op case_op(op_kind kind, uint64_t key);

/* The same at the sizes of real layers. */
op case_real_op(op_kind kind, uint64_t key);

/* Gives such an op the types and the operands that a plan in a 16-bit precision could. */
void case_narrow(op *self, element_type precision, uint64_t key);

/* Fills an operand that the op reads with values that make sense there. */
void case_fill(const op *self, op_slot slot, uint64_t key, void *values);

/* The inputs that one of an op's `fields` stands for. */
int case_field_inputs(const op *self, int field);

#endif
