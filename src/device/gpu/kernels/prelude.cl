/* Comes before every kernel file, and makes the same text OpenCL C 1.2 and CUDA. Kernels keep to
 * what both have: C without the library, with the float functions under their plain names.
 *
 *     KERNEL(BLOCK) halve(GLOBAL float *values, int count) { ... values[GLOBAL_INDEX] ... }
 *
 * BLOCK is `block_size`. SIDE is the greatest of 16, 8, 4, 2 and 1 whose square that holds. */
/* clang-format off */
#if defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local __attribute__((aligned(32)))
#define IN_SHARED __local /* for a pointer into a SHARED array */
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_GLOBAL_MEM_FENCE) /* of a block, for what it wrote to buffers */
#define THREAD ((int)get_local_id(0))
#define BLOCK_X ((int)get_group_id(0))
#define BLOCK_Y ((int)get_group_id(1))
#define BLOCKS_X ((int)get_num_groups(0))
#define GLOBAL_INDEX ((int)get_global_id(0))
#define BITS_AS_FLOAT(bits) as_float(bits)
#define FLOAT_AS_BITS(value) as_uint(value)
#define LOAD_FP16(values, index) vload_half(index, (GLOBAL const half *)(values))
#define STORE_FP16(values, index, value) vstore_half_rte(value, index, (GLOBAL half *)(values))
typedef ulong uint64_t;
typedef long int64_t;
FUNCTION float float_from_fp16(ushort bits)
{
    return vload_half(0, (const __private half *)&bits);
}
FUNCTION ushort fp16_from_float(float value)
{
    ushort bits = 0;
    vstore_half_rte(value, 0, (__private half *)&bits);
    return bits;
}

#else

#define FUNCTION static __device__ __forceinline__
#ifdef __cplusplus
#ifdef NEEDS_REGISTERS /* the assembler would else spill a few, to fit one more block */
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)
#else
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#endif
#define HAS_PTX
/* In PTX, because cuda_fp16.h comes only with the toolkit. */
FUNCTION float float_from_fp16(unsigned short bits)
{
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
FUNCTION unsigned short fp16_from_float(float value)
{
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#else /* as C, whose compiler supplies the conversions */
#define KERNEL(threads) __global__ void __launch_bounds__(threads)
#endif
#define GLOBAL
#define SHARED __shared__ __align__(32)
#define IN_SHARED
#define BARRIER() __syncthreads()
#define GLOBAL_BARRIER() __syncthreads()
#define THREAD ((int)threadIdx.x)
#define BLOCK_X ((int)blockIdx.x)
#define BLOCK_Y ((int)blockIdx.y)
#define BLOCKS_X ((int)gridDim.x)
#define GLOBAL_INDEX ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define BITS_AS_FLOAT(bits) __uint_as_float(bits)
#define FLOAT_AS_BITS(value) __float_as_uint(value)
#define LOAD_FP16(values, index) float_from_fp16((values)[index])
#define STORE_FP16(values, index, value) ((values)[index] = fp16_from_float(value))
typedef unsigned long long uint64_t;
typedef long long int64_t;

#endif

typedef unsigned int uint32_t;
typedef unsigned char uint8_t;
#define UNROLL _Pragma("unroll")
#define KEEP_LOOP _Pragma("unroll 1")
/* clang-format on */
