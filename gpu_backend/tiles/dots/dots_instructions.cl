// What all tiles of products with a few rows share.

// Weights are read once, so they pass the multiprocessor's cache by, and are the first to leave L2. That keeps the
// small things there, for which a layer waits. The compiler may not move the load.
INLINE uint4 stream_in(__global const void* from) {
  uint a, b, c, d;
#if CAPABILITY >= 80
  ulong policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "l"(from), "l"(policy));
#else
  asm volatile("ld.global.nc.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(b), "=r"(c), "=r"(d)
               : "l"(from));
#endif
  return (uint4)(a, b, c, d);
}
