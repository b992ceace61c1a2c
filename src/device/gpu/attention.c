/* The launches of attention. */
#include "device/gpu/routine.h"

static size_t head_size(const op *self)
{
    return (size_t)(self->output.channels / self->attention.heads);
}

static size_t count_queries(const op *self)
{
    return (size_t)self->batch * self->attention.heads * self->input.width;
}

xarxa_status lower_cached_attention(lowering *self)
{
    return launch_teams(self, "cached_attention",
                        count_queries(self->op) * teams_for(self, head_size(self->op)), 1);
}

xarxa_status lower_attention(lowering *self)
{
    const op *attention = self->op;
    const bool backward = attention->kind == OP_ATTENTION_BACKWARD;
    const size_t queries = count_queries(attention);
    if (backward) {
        need_scratch(self, queries * sizeof(float));
        self->arguments.count = (int)queries;
        TRY(launch_teams(self, "attention_means", teams_for(self, queries), 1));
        self->algorithm = NULL;
    }
    return launch_elements(self, backward ? "attention_backward" : "attention",
                           queries * DIVIDE_UP(head_size(attention), HEAD_STRIP), 1 + backward);
}
