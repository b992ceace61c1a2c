/* The weights and tables of exported C: their names, and their initialisers. */
#include "export/c/source.h"
#include "export/kernels/axis.h"
#include "export/kernels/levels.h"

#include <math.h>
#include <string.h>

enum { LONGEST_NAME = 36 };

static short_text literal_of(short_text digits, float number)
{
    if (!isfinite(number))
        return isnan(number) ? (short_text){"NAN"}
               : number > 0  ? (short_text){"INFINITY"}
                             : (short_text){"-INFINITY"};
    const size_t length = strlen(digits.text);
    snprintf(digits.text + length, sizeof digits.text - length, "%s",
             strpbrk(digits.text, ".e") ? "f" : ".0f");
    return digits;
}

short_text float_literal(float number)
{
    return literal_of(text_float(number), number);
}

static bool is_letter(char letter)
{
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

short_text identifier_from(const char *name, size_t length, const char *before)
{
    short_text result = {""};
    size_t end = (size_t)snprintf(result.text, LONGEST_NAME, "%s", is_letter(*name) ? "" : before);
    for (size_t i = 0; i < length && end < LONGEST_NAME; i++)
        if (is_letter(name[i]) || (name[i] >= '0' && name[i] <= '9'))
            result.text[end++] = name[i];
        else if (result.text[end - 1] != '_') /* C++ keeps names with two for itself */
            result.text[end++] = '_';
    result.text[end - (result.text[end - 1] == '_')] = '\0';
    return result;
}

/* Nine digits always read back as the same float, and need no search for the fewest. */
static void print_float(FILE *stream, const void *value)
{
    fputs(literal_of(text_real(*(const float *)value, 9), *(const float *)value).text, stream);
}

static void print_byte(FILE *stream, const void *value)
{
    fprintf(stream, "%d", *(const signed char *)value);
}

static void print_geometry(FILE *stream, const void *value)
{
    const geometry *self = value;
    const axis *const axes[] = {&self->y, &self->x};
    for (size_t i = 0; i < COUNT_OF(axes); i++)
        fprintf(stream, "{%d, %d, %d, %d, %d, %d, %d}, ", axes[i]->inputs, axes[i]->outputs,
                axes[i]->taps, axes[i]->stride, axes[i]->dilation, axes[i]->padding,
                axes[i]->divisor);
    fprintf(stream, "%d, %d, %d", self->in_channels, self->out_channels, self->groups);
}

static void print_levels(FILE *stream, const void *value)
{
    const levels *self = value;
    fprintf(stream, "%d, %d, %d, %d, %d, {%d, %d}, {%d, %d}", self->input_zero, self->other_zero,
            self->output_zero, self->low, self->high, self->input.multiplier, self->input.shift,
            self->other.multiplier, self->other.shift);
}

static void print_channel(FILE *stream, const void *value)
{
    const channel *self = value;
    fprintf(stream, "{%ld, {%d, %d}}", (long)self->bias, self->scale.multiplier, self->scale.shift);
}

/* A type without a count for a line is one struct. None has padding. */
static const struct {
    const char *name, *kernel;
    size_t size, on_a_line;
    void (*print)(FILE *stream, const void *value);
} types[] = {
    [CONSTANT_FLOATS] = {"float", "prelude", sizeof(float), 6, print_float},
    [CONSTANT_BYTES] = {"signed char", "prelude", 1, 16, print_byte},
    [CONSTANT_GEOMETRY] = {"geometry", "axis", sizeof(geometry), 0, print_geometry},
    [CONSTANT_LEVELS] = {"levels", "levels", sizeof(levels), 0, print_levels},
    [CONSTANT_CHANNELS] = {"channel", "levels", sizeof(channel), 4, print_channel},
};

static short_text unused_name(const c_source *self, const char *layer, const char *role)
{
    const short_text stem = identifier_from(layer, strlen(layer), "layer_");
    short_text name;
    snprintf(name.text, sizeof name.text, "%.36s_%s", stem.text, role);
    for (size_t i = 0; i < self->constant_count; i++)
        if (strcmp(self->constants[i].name.text, name.text) == 0) {
            snprintf(name.text, sizeof name.text, "%.36s_%s_%zu", stem.text, role,
                     self->constant_count);
            break;
        }
    return name;
}

size_t source_add_constant(c_source *self, const char *layer, const char *role, constant_type type,
                           const void *values, size_t count)
{
    if (self->status != XARXA_OK)
        return 0;
    const size_t bytes = count * types[type].size;
    for (size_t i = 0; i < self->constant_count; i++) {
        const source_constant *each = &self->constants[i];
        if (each->type == type && each->count == count && memcmp(each->values, values, bytes) == 0)
            return i;
    }
    source_need(self, types[type].kernel);
    if (!source_try(self,
                    RESERVE(self->constants, self->constant_capacity, self->constant_count + 1)))
        return 0;
    void *copy = memory_allocate(count, types[type].size);
    if (!copy) {
        self->status = XARXA_ERROR_MEMORY;
        return 0;
    }
    self->constants[self->constant_count] =
        (source_constant){unused_name(self, layer, role), type, count, memcpy(copy, values, bytes)};
    self->flash_bytes += bytes;
    return self->constant_count++;
}

void constant_print(FILE *stream, const source_constant *self)
{
    const size_t on_a_line = types[self->type].on_a_line;
    fprintf(stream, "static const %s %s", types[self->type].name, self->name.text);
    if (on_a_line == 0) {
        fputs(" = {", stream);
        types[self->type].print(stream, self->values);
        fputs("};\n", stream);
        return;
    }
    fprintf(stream, "[%zu] ALIGNED = {", self->count);
    for (size_t i = 0; i < self->count; i++) {
        fputs(i % on_a_line == 0 ? "\n    " : " ", stream);
        types[self->type].print(stream, (const char *)self->values + i * types[self->type].size);
        fputc(',', stream);
    }
    fputs("\n};\n", stream);
}
