// The innermost step of a product, as product_functions.hpp describes it.

#ifdef LEFT_BYTES

INLINE int OWN(add_dot_product)(int sum, uint left, uint right) {
#if HAS_PTX
  asm(DP4A " %0, %1, %2, %0;" : "+r"(sum) : "r"(left), "r"(right));
  return sum;
#elif defined(cl_khr_integer_dot_product) && defined(__opencl_c_integer_dot_product_input_4x8bit)
  return sum + dot(LEFT_BYTES(left), RIGHT_BYTES(right));
#else
  const int4 products = convert_int4(LEFT_BYTES(left)) * convert_int4(RIGHT_BYTES(right));
  return sum + products.x + products.y + products.z + products.w;
#endif
}

INLINE int4 OWN(multiply_add)(int4 sums, uint left, uint4 right) {
  return (int4)(OWN(add_dot_product)(sums.x, left, right.x), OWN(add_dot_product)(sums.y, left, right.y),
                OWN(add_dot_product)(sums.z, left, right.z), OWN(add_dot_product)(sums.w, left, right.w));
}

#elif defined(HAS_HALF_FACTORS)

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// A product of halves is exact as a float. As a half it would overflow from 256 x 256 on.
INLINE float4 OWN(multiply_add)(float4 sums, half left, half4 right) { return sums + (float)left * convert_float4(right); }

#else

INLINE float4 OWN(multiply_add)(float4 sums, float left, float4 right) { return sums + left * right; }

#endif

