/* Activations, their gradients and the weights of products are `stored` values, of the type that
 * PRECISION names. LOAD widens one to a float, and STORE rounds to the nearest, ties to even.
 * WIDEN is for one that has been loaded as it is. */

#define IS_NARROW (PRECISION != TYPE_F32)

#if !IS_NARROW

typedef float stored;
#define LOAD(values, index) ((values)[index])
#define WIDEN(value) (value)
#define STORE(values, index, value) ((values)[index] = (value))

#elif PRECISION == TYPE_F16

typedef unsigned short stored;
#define LOAD LOAD_FP16
#define WIDEN float_from_fp16
#define STORE STORE_FP16

/* Two neighbours as one word. */
FUNCTION void widen_two(float *to, uint32_t bits)
{
    to[0] = float_from_fp16((stored)bits);
    to[1] = float_from_fp16((stored)(bits >> 16));
}

FUNCTION uint32_t narrow_two(const float *from)
{
    return (uint32_t)fp16_from_float(from[1]) << 16 | fp16_from_float(from[0]);
}

#else

typedef unsigned short stored;
#define LOAD(values, index) WIDEN((values)[index])
#define WIDEN(value) BITS_AS_FLOAT((uint32_t)(value) << 16)
#define STORE(values, index, value) ((values)[index] = bf16_from_float(value))

/* In integers, since neither OpenCL nor a card before sm_80 has an instruction for it. */
FUNCTION stored bf16_from_float(float value)
{
    const uint32_t bits = FLOAT_AS_BITS(value);
    if ((bits & 0x7FFFFFFFu) > 0x7F800000u) /* a NaN, which rounding could turn into infinity */
        return (stored)(bits >> 16 | 0x40u);
    return (stored)((bits + 0x7FFFu + (bits >> 16 & 1)) >> 16);
}

FUNCTION void widen_two(float *to, uint32_t bits)
{
    to[0] = BITS_AS_FLOAT(bits << 16);
    to[1] = BITS_AS_FLOAT(bits & 0xFFFF0000u);
}

FUNCTION uint32_t narrow_two(const float *from)
{
#if defined(HAS_PTX) && __CUDA_ARCH__ >= 800
    uint32_t bits;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(bits) : "f"(from[1]), "f"(from[0]));
    return bits;
#else
    return (uint32_t)bf16_from_float(from[1]) << 16 | bf16_from_float(from[0]);
#endif
}

#endif
