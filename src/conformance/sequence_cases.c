/* Draws the shapes and options of the ops on sequences. */
#include "conformance/draw.h"

/* A batch, and an input and an output of one shape. Real sizes are a small transformer's. */
static void draw_sequences(op *self, generator *rng)
{
    self->batch = rng->real_sizes ? draw(rng, 12, 32) : draw_size(rng, 9);
    const int steps = rng->real_sizes ? 64 * draw(rng, 1, 4) : draw_size(rng, 70);
    self->input = shape_sequence(steps, rng->real_sizes ? 128 : draw_size(rng, 130));
    self->output = self->input;
}

static void draw_lengths(op *self, generator *rng, int percent)
{
    if (!chance(rng, percent))
        return;
    give(self, SLOT_LENGTHS, TYPE_F32);
    self->length_rule =
        chance(rng, 60) ? (length_rule){0, 1} : (length_rule){draw(rng, -2, 2), draw(rng, 1, 3)};
}

void draw_embedding(op *self, generator *rng)
{
    draw_sequences(self, rng);
    self->input = shape_flat(self->output.width);
    self->table = (table_setting){.rows = draw_size(rng, 300), .by_columns = chance(rng, 40)};
    if (self->kind == OP_EMBEDDING_BACKWARD && chance(rng, 50))
        self->table.padding = draw(rng, 1, self->table.rows);
}

void draw_table_rows(op *self, generator *rng)
{
    draw_sequences(self, rng);
    const int form = draw(rng, 0, 3); /* 0 is a class token, 1 a bias, and the others positions */
    self->output.width += form == 0;
    self->table = (table_setting){.rows = form < 2 ? 1 : self->input.width + draw(rng, 0, 9),
                                  .broadcast = form == 1};
    if (form == 3 && self->kind == OP_ADD_ROWS) {
        self->table.rows += 60;
        give(self, SLOT_STEP, TYPE_U8);
    }
}

void draw_mask(op *self, generator *rng)
{
    draw_sequences(self, rng);
    draw_lengths(self, rng, 100);
    self->repeats_last = chance(rng, 40);
}

void draw_pick(op *self, generator *rng)
{
    draw_sequences(self, rng);
    draw_lengths(self, rng, 60);
    self->pick = (pick_kind)draw(rng, PICK_FIRST, PICK_SUM);
    self->output = shape_flat(self->input.channels);
}

void draw_row_norm(op *self, generator *rng)
{
    draw_sequences(self, rng);
    if (!rng->real_sizes && chance(rng, 15)) /* longer than a GPU's block */
        self->input = self->output = shape_flat(draw(rng, 500, 2100));
    /* The gradient of a very short row is a difference that the inverse deviation magnifies. */
    const float epsilon = self->input.channels > 8 && chance(rng, 50) ? 1e-5f : 0.1f;
    self->row_norm = (row_norm_setting){epsilon, chance(rng, 65)};
    self->has_bias = chance(rng, 60);
    if (self->kind == OP_ROW_NORM_BACKWARD)
        draw_gradients(self, rng);
}

void draw_attention(op *self, generator *rng)
{
    const bool is_cached = self->kind == OP_CACHED_ATTENTION, is_real = rng->real_sizes;
    const int heads = is_real ? 4 : draw(rng, 1, 4);
    const int size = is_real ? 32 * draw(rng, 1, 2) : draw_size(rng, chance(rng, 10) ? 130 : 40);
    int steps = is_real ? 64 * draw(rng, 1, 4) : draw_size(rng, chance(rng, 30) ? 300 : 70);
    self->batch = is_cached ? 1 : is_real ? draw(rng, 8, 12) : draw(rng, 1, 3);
    self->attention = (attention_setting){.heads = heads, .causal = is_cached || chance(rng, 50)};
    if (is_cached) {
        self->attention.capacity = steps;
        steps = chance(rng, 50) ? 1 : draw(rng, 1, MIN(steps, 33));
    }
    self->input = shape_sequence(steps, 3 * heads * size);
    self->output = shape_sequence(steps, heads * size);
    if (is_cached)
        return;
    draw_lengths(self, rng, 40);
    if (chance(rng, 70))
        give(self, SLOT_LOG_SUMS, TYPE_F32);
    if (chance(rng, 25)) {
        self->attention.dropout = 0.1f * (float)draw(rng, 1, 5);
        self->epilogue.dropout_layer = draw(rng, 0, 99);
        give(self, SLOT_STEP, TYPE_U8);
    }
}

void draw_recurrent(op *self, generator *rng)
{
    const bool is_real = rng->real_sizes, is_forward = self->kind == OP_RECURRENT;
    const int units = is_real ? 32 << draw(rng, 0, 2) : draw_size(rng, chance(rng, 15) ? 300 : 70);
    const int steps = is_real ? 100 : draw_size(rng, 40);
    self->batch = is_real ? 32 : draw_size(rng, chance(rng, 25) ? 60 : 9);
    self->has_bias = true;
    self->recurrent = (recurrent_setting){(cell_kind)draw(rng, 0, 1), chance(rng, 35)};
    self->input = shape_sequence(steps, cell_gates(self->recurrent.cell) * units);
    self->output = shape_sequence(steps, units);
    if (is_forward && !is_real && chance(rng, 25)) {
        self->batch = 1;
        self->recurrent.reverse = false;
        give(self, SLOT_STATE, TYPE_F32);
        return;
    }
    draw_lengths(self, rng, 50);
    if (chance(rng, 75))
        give(self, is_forward ? SLOT_GATES : SLOT_WEIGHT_GRADIENT, TYPE_F32);
}
