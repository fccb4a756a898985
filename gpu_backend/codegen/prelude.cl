// What every program starts with. CAPABILITY says which of NVIDIA's instructions may be used: 0 for none.

#define HAS_PTX (CAPABILITY != 0)

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))

// Before LLVM 17, PoCL misreads vectors of conditions that it has kept across a barrier. It keeps none that depend on
// a volatile index.
#if defined(POCL_DEVICE_ADDRESS_BITS) && __clang_major__ < 17
#define ACROSS_BARRIERS volatile
#else
#define ACROSS_BARRIERS const
#endif

// What kernels report in the status buffer, as bits.
#define STATUS_TIMED_OUT 1u
#define STATUS_BAD_INDEX 2u
#define STATUS_OVERFLOW 4u
#define STATUS_MOVED 8u

// NVIDIA's compiler makes of atomic_or the instruction that answers. One of those in the tiles' loop is enough for its
// assembler to doubt that warps stay together, and all products then take up to a quarter longer.
INLINE void set_status(__global uint* status, uint bit) {
#if HAS_PTX
  asm volatile("red.global.or.b32 [%0], %1;" ::"l"(status), "r"(bit) : "memory");
#else
  atomic_or(status, bit);
#endif
}

#define LARGEST_HALF 65504.0f

// Halves are only ever loaded and stored, which needs no extension. Vectors are aligned to their size.
INLINE float load_half(__global const half* from) {
#ifdef POCL_DEVICE_ADDRESS_BITS
  // PoCL converts only vectors in hardware.
  const ushort4 codes = *(__global const ushort*)from;
  return vload_half4(0, (const half*)&codes).x;
#else
  return vload_half(0, from);
#endif
}
INLINE void store_half(float value, __global half* to) { vstore_half(value, 0, to); }

// Whatever narrows floats to halves calls this with their largest magnitude. The host then discards the run.
INLINE void note_overflow(float magnitude, __global uint* status) {
  if (magnitude > LARGEST_HALF) set_status(status, STATUS_OVERFLOW);
}

// The largest magnitude in a vector. NaNs do not count.
INLINE float peak1(float value) { return fabs(value); }
INLINE float peak2(float2 values) { return fmax(fabs(values.x), fabs(values.y)); }
INLINE float peak4(float4 values) { return peak2(fmax(fabs(values.lo), fabs(values.hi))); }
INLINE float peak8(float8 values) { return peak4(fmax(fabs(values.lo), fabs(values.hi))); }

// The value of the work-item whose number differs from ours in the bits of `mask`. The whole group calls this.
INLINE float exchange_xor(float value, uint mask, uint lane, __local float* scratch) {
  barrier(CLK_LOCAL_MEM_FENCE);
  scratch[lane] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  return scratch[lane ^ mask];
}

// Bytes move as words. These keep NVIDIA's compiler from seeing through that, and moving them four at a time.
INLINE uint whole_uint(uint word) {
#if HAS_PTX
  asm("mov.b32 %0, %0;" : "+r"(word));
#endif
  return word;
}
INLINE uint2 whole_uint2(uint2 words) { return (uint2)(whole_uint(words.x), whole_uint(words.y)); }
INLINE uint4 whole_uint4(uint4 words) { return (uint4)(whole_uint2(words.lo), whole_uint2(words.hi)); }

#if HAS_PTX

INLINE float2 unpack_halves(uint pair) {
  float low, high;
  asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
      : "=f"(low), "=f"(high)
      : "r"(pair));
  return (float2)(low, high);
}

INLINE uint pack_halves(float2 values) {
  uint pair;
#if CAPABILITY >= 80
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(values.y), "f"(values.x));
#else
  asm("{ .reg .f16 low, high; cvt.rn.f16.f32 low, %1; cvt.rn.f16.f32 high, %2; mov.b32 %0, {low, high}; }"
      : "=r"(pair)
      : "f"(values.x), "f"(values.y));
#endif
  return pair;
}

INLINE float2 load_half2(__global const half* from) { return unpack_halves(*(__global const uint*)from); }

INLINE float4 load_half4(__global const half* from) {
  const uint2 pairs = *(__global const uint2*)from;
  return (float4)(unpack_halves(pairs.x), unpack_halves(pairs.y));
}

INLINE float8 load_half8(__global const half* from) {
  const uint4 pairs = *(__global const uint4*)from;
  return (float8)(unpack_halves(pairs.x), unpack_halves(pairs.y), unpack_halves(pairs.z), unpack_halves(pairs.w));
}

INLINE void store_half2(float2 values, __global half* to) { *(__global uint*)to = pack_halves(values); }

INLINE void store_half4(float4 values, __global half* to) {
  *(__global uint2*)to = (uint2)(pack_halves(values.lo), pack_halves(values.hi));
}

INLINE void store_half8(float8 values, __global half* to) {
  *(__global uint4*)to =
      (uint4)(pack_halves(values.s01), pack_halves(values.s23), pack_halves(values.s45), pack_halves(values.s67));
}

// Quicker functions, as accurate as a half.

INLINE float approximate_exp(float value) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(value) : "f"(value * M_LOG2E_F));
  return value;
}

INLINE float approximate_divide(float dividend, float divisor) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(divisor));
  return dividend * divisor;
}

INLINE float approximate_sqrt(float value) {
  asm("sqrt.approx.f32 %0, %0;" : "+f"(value));
  return value;
}

INLINE float approximate_tanh(float value) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(value));
  return value;
}

// One special function instead of a sigmoid's two. Like a GELU by the erf below, it is within 3e-4 of its operand's size.
INLINE float approximate_silu(float value) {
  value *= 0.5f;
  return fma(value, approximate_tanh(value), value);
}

INLINE float approximate_sigmoid(float value) { return approximate_divide(1, 1 + approximate_exp(-value)); }

// The polynomial is a minimax fit of atanh(erf(x)), which leaves erf within 4e-5. The hardware's tanh adds 5e-4.
INLINE float approximate_erf(float value) {
  // Squares beyond 8 count as 8. The assembler makes one instruction of both products and the limit.
  float eighth;
  asm("mul.sat.f32 %0, %1, 0f3E000000;" : "=f"(eighth) : "f"(value * value));
  return approximate_tanh(value * (1.12814336f + eighth * (0.10408123f * 8 - eighth * (0.00178649f * 64))));
}

// The value of the lane whose number differs from ours in the bits of `mask`.
INLINE float shuffle_xor(float value, int mask) {
  asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+f"(value) : "r"(mask));
  return value;
}

INLINE long shuffle_integer_xor(long value, int mask) {
  const float2 words = as_float2(value);
  return as_long((float2)(shuffle_xor(words.x, mask), shuffle_xor(words.y, mask)));
}

#else

INLINE float2 load_half2(__global const half* from) { return vloada_half2(0, from); }
INLINE float4 load_half4(__global const half* from) { return vloada_half4(0, from); }
INLINE float8 load_half8(__global const half* from) { return vloada_half8(0, from); }
INLINE void store_half2(float2 values, __global half* to) { vstorea_half2(values, 0, to); }
INLINE void store_half4(float4 values, __global half* to) { vstorea_half4(values, 0, to); }
INLINE void store_half8(float8 values, __global half* to) { vstorea_half8(values, 0, to); }

#endif

#if CAPABILITY >= 80

// Unlike fmax and fmin, these keep a NaN.
INLINE float float_maximum(float left, float right) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(left) : "f"(right));
  return left;
}

INLINE float float_minimum(float left, float right) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(left) : "f"(right));
  return left;
}

INLINE float round_to_tf32(float value) {
  uint bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return as_float(bits);
}

#else

INLINE float float_maximum(float left, float right) { return left > right || left != left ? left : right; }
INLINE float float_minimum(float left, float right) { return left < right || left != left ? left : right; }

INLINE float round_to_tf32(float value) { return isfinite(value) ? as_float((as_uint(value) + 0x1000) & ~0x1FFFu) : value; }

#endif
