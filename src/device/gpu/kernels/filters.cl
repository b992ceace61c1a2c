/* Transposes convs' weights for a library, and their gradients back. A team moves one square, and the
 * layers' squares follow each other. */

typedef struct {
    filter_layer layer;
    int place, filter; /* where it begins */
} square;

/* A macro, since a pointer to the list would have each thread copy it. */
#define FIND_SQUARE(own)                                                                  \
    square own;                                                                           \
    KEEP_LOOP                                                                             \
    for (int i = 0, number = BLOCK_X; number >= 0; i++) {                                 \
        own.layer = list.layers[i];                                                       \
        const int across = (own.layer.filters + SIDE - 1) / SIDE;                         \
        const int squares = across * ((own.layer.length + SIDE - 1) / SIDE);              \
        if (number < squares) {                                                           \
            own.place = number / across * SIDE;                                           \
            own.filter = number % across * SIDE;                                          \
        }                                                                                 \
        number -= squares;                                                                \
    }

/* Our row for a place in a filter, or -1 in the padding and beyond the end. */
FUNCTION int row_of(filter_layer layer, int place)
{
    const int tap = place / layer.padded_inputs, input = place - tap * layer.padded_inputs;
    return place < layer.length && input < layer.inputs ? tap * layer.inputs + input : -1;
}

KERNEL(TEAM) pack_filters(GLOBAL char *weights, GLOBAL char *scratch, const filter_list list)
{
    SHARED stored shared[SIDE][SIDE + 1];
    FIND_SQUARE(own);
    GLOBAL const stored *const from = (GLOBAL const stored *)(weights + own.layer.ours);
    GLOBAL stored *const to = (GLOBAL stored *)(scratch + own.layer.theirs);
    const int row = row_of(own.layer, own.place + LINE), column = own.filter + LANE;
    shared[LINE][LANE] = row >= 0 && column < own.layer.outputs ? from[row * own.layer.stride + column] : 0;
    BARRIER();
    if (own.place + LANE < own.layer.length && own.filter + LINE < own.layer.filters)
        to[(own.filter + LINE) * own.layer.length + own.place + LANE] = shared[LANE][LINE];
}

/* Whoever has a row's last column also writes its padding. */
KERNEL(TEAM) unpack_filters(GLOBAL char *gradient, GLOBAL char *scratch, const filter_list list)
{
    SHARED float shared[SIDE][SIDE + 1];
    FIND_SQUARE(own);
    GLOBAL const stored *const from = (GLOBAL const stored *)(scratch + own.layer.theirs);
    GLOBAL float *const to = (GLOBAL float *)(gradient + own.layer.ours);
    if (own.place + LANE < own.layer.length && own.filter + LINE < own.layer.filters)
        shared[LANE][LINE] = LOAD(from, (own.filter + LINE) * own.layer.length + own.place + LANE);
    BARRIER();
    const int row = row_of(own.layer, own.place + LINE), column = own.filter + LANE;
    if (row < 0 || column >= own.layer.outputs)
        return;
    to[row * own.layer.stride + column] = shared[LINE][LANE];
    for (int i = column + 1; column == own.layer.outputs - 1 && i < own.layer.stride; i++)
        to[row * own.layer.stride + i] = 0;
}
