/* A routine: one function of exported C, as a list of calls of kernels. It is printed, and if it is
 * of integers it can also be run (int8/interpret.c). */
#ifndef XARXA_EXPORT_C_ROUTINE_H
#define XARXA_EXPORT_C_ROUTINE_H

#include "export/c/source.h"
#include "plan/arena.h"

typedef struct {
    enum {
        ARGUMENT_NULL,
        ARGUMENT_NUMBER,
        ARGUMENT_REAL,
        ARGUMENT_TEXT,     /* an expression, which can only be printed */
        ARGUMENT_CONSTANT, /* the source's, by its number */
        ARGUMENT_TENSOR,   /* in the workspace, likewise */
        ARGUMENT_INPUTS,   /* the function's parameters */
        ARGUMENT_OUTPUTS,
    } kind;
    long long number;
    float real;
    size_t element, offset; /* of an array: the size of one, and those that are skipped */
    char text[80];
} argument;

typedef struct {
    short_text kernel, comment;
    size_t first, count; /* among the routine's arguments */
} call;

/* It starts zeroed but for `source`, which keeps any failure. */
typedef struct {
    c_source *source;
    short_text name;    /* once it is finished */
    const char *layer;  /* that the next calls and constants belong to */
    short_text comment; /* for the next call */
    call *calls;
    argument *arguments;
    lifetime *tensors;
    size_t call_count, argument_count, tensor_count;
    size_t call_capacity, argument_capacity, tensor_capacity;
    size_t alignment, workspace_bytes; /* once it is finished; the bytes leave room for aligning */
} routine;

#define NO_ARRAY ((argument){.kind = ARGUMENT_NULL})
#define NUMBER(value) ((argument){ARGUMENT_NUMBER, .number = (long long)(value)})
#define REAL(value) ((argument){ARGUMENT_REAL, .real = (float)(value)})
#define INPUTS(type) ((argument){ARGUMENT_INPUTS, .element = sizeof(type)})
#define OUTPUTS(type) ((argument){ARGUMENT_OUTPUTS, .element = sizeof(type)})

static inline argument argument_from(argument array, size_t first)
{
    array.offset += first;
    return array;
}

/* Brings in the kernels that it calls. */
argument routine_expression(routine *self, const char *format, ...) PRINTF_LIKE(2, 3);
argument routine_constant(routine *self, const char *role, constant_type type, const void *values,
                          size_t count);

/* NO_ARRAY if `values` is NULL. */
argument routine_floats(routine *self, const char *role, const float *values, size_t count);

/* Room for `count` elements of this size, from its first call to its last. */
argument routine_tensor(routine *self, size_t count, size_t element);

/* The next calls are for this layer, and give this shape. */
void routine_begin_layer(routine *self, const char *layer, shape output);

void routine_call(routine *self, const char *kernel, const argument *arguments, size_t count);

/* C leaves open in which order the arguments are evaluated. So that every build writes the same
 * file, at most one of them may add a constant, a tensor or a kernel. */
#define CALL(self, kernel, ...)                                 \
    routine_call(self, kernel, (const argument[]){__VA_ARGS__}, \
                 COUNT_OF(((const argument[]){__VA_ARGS__})))

/* Calls a finished one, with a workspace for it. */
void routine_call_other(routine *self, const routine *other, argument outputs, argument inputs);

/* Has all calls so far use the parameter `outputs` in the place of this tensor. */
argument routine_expose(routine *self, argument tensor);

/* The text of a function, around its calls. */
typedef struct {
    const char *name;       /* after the prefix */
    const char *parameters; /* between its brackets */
    const char *result;     /* NULL for void */
    const char *before, *after;
} function_text;

/* Places the tensors, and declares and defines the function. Its comment must be declared first. */
void routine_finish(routine *self, const function_text *text);
void routine_free(routine *self);

/* ---- routine_text.c ---- */

void routine_print(const routine *self, const function_text *text);

#endif
