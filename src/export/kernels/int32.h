#pragma once

#if defined(__INT_LEAST32_TYPE__)
typedef __INT_LEAST32_TYPE__ int32;
#else
typedef long int32;
#endif
typedef char int32_is_as_wide_as_a_float[sizeof(int32) == sizeof(float) ? 1 : -1];
