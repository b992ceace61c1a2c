#pragma once
#include "int32.h"
#include "prelude.h"

/* e^x - `less`, for x between -87 and 87; beyond, as at those, and NaN for NaN. It is within two
 * roundings of expf(), or with a `less` of 1 of expm1f(), and unlike them it is vectorised. x is n
 * ln 2 + r, the power of two is put together from its bits, and e^r - 1 is a short series. */
KERNEL float exponential(float x, float less)
{
    const int32 limit = 0x42AE0000, infinity = 0x7F800000; /* the bits of 87, and of that */
    int32 bits;
    float power;
    memcpy(&bits, &x, sizeof x);
    const int32 excess = (bits & 0x7FFFFFFF) - limit;
    bits -= excess > 0 ? excess : 0;
    memcpy(&x, &bits, sizeof x);
    const int32 exponent = (int32)(x * 1.44269504f + 127.5f);
    const float n = (float)(exponent - 127);
    const float r = x - n * 0.693359375f + n * 2.12194440e-4f;
    const float tail = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720 + r * (1.f / 5040)));
    const float series = r + r * r * (1.f / 2 + r * (1.f / 6 + r * tail));
    const int32 nan_bits = (infinity - limit - excess) >> 31 & 0x7FC00000; /* no branch, for GCC */
    bits = exponent << 23 | nan_bits;
    memcpy(&power, &bits, sizeof power);
    return power * series + (power - less);
}
