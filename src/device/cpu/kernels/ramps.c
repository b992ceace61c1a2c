/* Writes out a batch's ramps: first each one's input, and then all their levels as vectors. */
#include "device/cpu/kernels/ramps.h"

static void find_staircases(const job *self, size_t first, size_t end, workspace space)
{
    (void)first;
    (void)end;
    list_staircases(self->op, (staircase *)space.shared);
}

INLINE vec ramp_levels(const ramp_table *ramps, size_t i, vec x)
{
    const vec start = vec_load(ramps->starts + i), end = vec_load(ramps->ends + i);
    const vec zero = vec_zero(), one = vec_splat(1);
    const vec_mask rises = vec_greater(end, start);
    const vec ramp = vec_clamp((bounds){0, 1}, (x - start) / vec_select(rises, end - start, one));
    const vec box = vec_select(vec_greater(x, start) | vec_greater(end, x), zero, one);
    return vec_fma(vec_select(rises, ramp, box), vec_load(ramps->heights + i),
                   vec_load(ramps->shifts + i));
}

static void climb_samples(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const ramp_table ramps = ramp_table_of(op);
    for (size_t sample = first; sample < end; sample++) {
        const float *fields = floats_of(op, SLOT_INPUT) + sample * (size_t)op->fields;
        const array levels = array_at(op, SLOT_OUTPUT, sample * ramps.count);
        for (const staircase *each = (const staircase *)space.shared; each->end > 0; each++) {
            const float x = staircase_input(each, fields);
            for (size_t i = each->first; i < each->end; i += LANES)
                vec_store(space.own + i, vec_splat(x));
        }
        FOR_VECTORS(i, n, ramps.count, {
            array_store(levels, i, ramp_levels(&ramps, i, vec_load_n(space.own + i, n)), n);
        });
    }
}

void prepare_ramps(job *self)
{
    const size_t count = (size_t)self->op->input.channels;
    job_reserve_shared(self, (count + 1) * STAIRCASE_FLOATS);
    job_reserve_own(self, count + LANES);
    job_add_phase(self, find_staircases, 1, 0);
    job_add_phase(self, climb_samples, (size_t)self->op->batch,
                  (double)self->op->batch * (double)count);
}
