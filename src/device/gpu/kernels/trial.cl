/* Makes the operands of a trial, and compares its results. `type` is an element_type. */

FUNCTION float load_any(GLOBAL const char *values, int type, int index)
{
    GLOBAL const unsigned short *const halves = (GLOBAL const unsigned short *)values;
    return type == TYPE_F32    ? ((GLOBAL const float *)values)[index]
           : type == TYPE_F16  ? LOAD_FP16(halves, index)
           : type == TYPE_BF16 ? BITS_AS_FLOAT((uint32_t)halves[index] << 16)
                               : (float)((GLOBAL const uint8_t *)values)[index];
}

/* With `least` and one of `levels` multiples of `step`, which a 16-bit type must hold exactly. */
KERNEL(BLOCK) fill(GLOBAL char *buffer, uint64_t offset, int type, int count, uint32_t key, float least, float step, uint32_t levels)
{
    GLOBAL char *const values = buffer + offset;
    const int i = GLOBAL_INDEX;
    if (i >= count)
        return;
    uint32_t bits = (uint32_t)i + key * 0x9E3779B9u;
    bits = (bits ^ bits >> 16) * 0x7FEB352Du;
    bits = (bits ^ bits >> 15) * 0x846CA68Bu;
    const float value = least + step * (float)((bits ^ bits >> 16) % levels);
    GLOBAL unsigned short *const halves = (GLOBAL unsigned short *)values;
    if (type == TYPE_F32)
        ((GLOBAL float *)values)[i] = value;
    else if (type == TYPE_F16)
        STORE_FP16(halves, i, value);
    else if (type == TYPE_BF16)
        halves[i] = (unsigned short)(FLOAT_AS_BITS(value) >> 16);
    else if (type == TYPE_I32)
        ((GLOBAL int *)values)[i] = (int)value;
    else
        ((GLOBAL uint8_t *)values)[i] = (uint8_t)value;
}

/* Each thread gives three numbers for its values: the greatest that was expected, the greatest
 * error beyond `rounding` times the value, and how many differ. A NaN is a huge error. */
KERNEL(BLOCK) compare(GLOBAL float *results, GLOBAL const char *expected, GLOBAL const char *actual,
                      uint64_t offset, int type, int count, float rounding)
{
    float greatest = 0, worst = 0, different = 0;
    for (int i = GLOBAL_INDEX; i < count; i += BLOCKS_X * BLOCK) {
        const float wanted = load_any(expected + offset, type, i);
        const float error = fabs(load_any(actual + offset, type, i) - wanted);
        greatest = fmax(greatest, fabs(wanted));
        worst = error == error ? fmax(worst, error - rounding * fabs(wanted)) : 3e38f;
        different += error != 0;
    }
    results[3 * GLOBAL_INDEX] = greatest;
    results[3 * GLOBAL_INDEX + 1] = worst;
    results[3 * GLOBAL_INDEX + 2] = different;
}
