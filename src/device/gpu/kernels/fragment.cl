/* The tensor cores: a warp multiplies 16 x FRAGMENT_K by FRAGMENT_K x 16 values from shared memory,
 * and keeps the sums in FP32. How a fragment lies among the warp's registers is not known, so it is
 * only ever loaded, multiplied and stored. Without PTX, or on a card that lacks the type, the same is
 * done by plain loops, so that all around it can be tested anywhere.
 *
 * Each row or column in shared memory must start at a multiple of the fragment's bytes a thread, and
 * the first at a multiple of 32 bytes. All 32 threads must make each call, with the same arguments. */
#if TENSOR_CORES

#define FRAGMENT_K (IS_NARROW ? 16 : 8)
#define FRAGMENT_BYTES (PRECISION == TYPE_F16 ? 32 : 16)

#if defined(HAS_PTX) && __CUDA_ARCH__ >= (PRECISION == TYPE_F16 ? 700 : 800)

typedef struct {
    uint32_t words[FRAGMENT_BYTES / 4];
    bool along_k; /* a constant, like all that chooses an instruction here */
} fragment;

#if PRECISION == TYPE_F16
#define SHAPE "m16n16k16"
#define OPERAND_TYPE "f16"
#define PRODUCT_TYPES "f32.f32"
#elif PRECISION == TYPE_BF16
#define SHAPE "m16n16k16"
#define OPERAND_TYPE "bf16"
#define PRODUCT_TYPES "f32.bf16.bf16.f32"
#else
#define SHAPE "m16n16k8"
#define OPERAND_TYPE "tf32"
#define PRODUCT_TYPES "f32.tf32.tf32.f32"
#endif

#define FOUR(kind, values, i) \
    kind((values)[i]), kind((values)[i + 1]), kind((values)[i + 2]), kind((values)[i + 3])
#define EIGHT(kind, values) FOUR(kind, values, 0), FOUR(kind, values, 4)
#define SUMS "{%0, %1, %2, %3, %4, %5, %6, %7}"
#if PRECISION == TYPE_F16
#define WORDS(kind, values) EIGHT(kind, values)
#define LOADED SUMS ", [%8], %9;"
#define FACTORS "{%8, %9, %10, %11, %12, %13, %14, %15}, {%16, %17, %18, %19, %20, %21, %22, %23}"
#else
#define WORDS(kind, values) FOUR(kind, values, 0)
#define LOADED "{%0, %1, %2, %3}, [%4], %5;"
#define FACTORS "{%8, %9, %10, %11}, {%12, %13, %14, %15}"
#endif

#define SHARED_ADDRESS(pointer) ((uint32_t)__cvta_generic_to_shared(pointer))
#define LOAD_FRAGMENT(matrix, layout)                                                        \
    asm volatile("wmma.load." matrix ".sync.aligned." layout "." SHAPE ".shared." OPERAND_TYPE \
                 " " LOADED                                                                  \
                 : WORDS("=r", result.words)                                                 \
                 : "r"(SHARED_ADDRESS(from)), "r"(pitch)                                     \
                 : "memory")

FUNCTION fragment load_fragment(const stored *from, int pitch, bool is_a, bool along_k)
{
    fragment result;
    result.along_k = along_k;
    if (is_a && along_k)
        LOAD_FRAGMENT("a", "row");
    else if (is_a)
        LOAD_FRAGMENT("a", "col");
    else if (along_k)
        LOAD_FRAGMENT("b", "col");
    else
        LOAD_FRAGMENT("b", "row");
    return result;
}

#define MULTIPLY(layouts)                                                                      \
    asm volatile("wmma.mma.sync.aligned." layouts "." SHAPE "." PRODUCT_TYPES " " SUMS ", " FACTORS \
                 ", " SUMS ";"                                                                 \
                 : EIGHT("+f", sums)                                                           \
                 : WORDS("r", a.words), WORDS("r", b.words))

/* `sums` are eight. */
FUNCTION void multiply_fragments(float *sums, fragment a, fragment b)
{
    if (a.along_k && b.along_k)
        MULTIPLY("row.col");
    else if (a.along_k)
        MULTIPLY("row.row");
    else if (b.along_k)
        MULTIPLY("col.col");
    else
        MULTIPLY("col.row");
}

FUNCTION void store_fragment(float *to, int pitch, const float *sums)
{
    asm volatile("wmma.store.d.sync.aligned.row." SHAPE ".shared.f32 [%8], " SUMS ", %9;"
                 :
                 : EIGHT("f", sums), "r"(SHARED_ADDRESS(to)), "r"(pitch)
                 : "memory");
}

FUNCTION float tf32_from_float(float value)
{
#if IS_NARROW
    return value;
#else
    uint32_t bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
    return BITS_AS_FLOAT(bits);
#endif
}

#else

#ifndef CHECK_FRAGMENT
#define CHECK_FRAGMENT(address, pitch_bytes, fragment_bytes) /* a simulator may define it */
#endif

typedef struct {
    IN_SHARED const stored *values;
    int pitch;
    bool along_k;
} fragment;

FUNCTION fragment load_fragment(IN_SHARED const stored *from, int pitch, bool is_a, bool along_k)
{
    CHECK_FRAGMENT(from, pitch * sizeof *from, FRAGMENT_BYTES);
    const fragment result = {from, pitch, along_k};
    return result;
}

FUNCTION float fragment_at(fragment self, int line, int k)
{
    const stored value = self.values[self.along_k ? line * self.pitch + k : k * self.pitch + line];
#if PRECISION == TYPE_F16
    return float_from_fp16(value);
#elif PRECISION == TYPE_BF16
    return BITS_AS_FLOAT((uint32_t)value << 16);
#else
    return BITS_AS_FLOAT(FLOAT_AS_BITS(value) & 0xFFFFE000u);
#endif
}

/* A thread has half of a row. */
FUNCTION void multiply_fragments(float *sums, fragment a, fragment b)
{
    KEEP_LOOP
    for (int k = 0; k < FRAGMENT_K; k++) {
        const float factor = fragment_at(a, THREAD % 32 / 2, k);
        for (int i = 0; i < 8; i++)
            sums[i] += factor * fragment_at(b, THREAD % 2 * 8 + i, k);
    }
}

FUNCTION void store_fragment(IN_SHARED float *to, int pitch, const float *sums)
{
    CHECK_FRAGMENT(to, pitch * sizeof *to, 8 * sizeof *sums);
    for (int i = 0; i < 8; i++)
        to[THREAD % 32 / 2 * pitch + THREAD % 2 * 8 + i] = sums[i];
}

FUNCTION float tf32_from_float(float value)
{
    return value != value ? value : BITS_AS_FLOAT((FLOAT_AS_BITS(value) + 0x1000u) & 0xFFFFE000u);
}

#endif
#endif
