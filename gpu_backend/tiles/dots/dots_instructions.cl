// What all tiles of products with a few rows share.

// Weights are read once, so they pass the multiprocessor's cache by, and are the first to leave L2. That keeps the
// small things there, for which a layer waits. The compiler may not move the load. It gives zeros unless the
// condition holds, and has no branch.
INLINE uint4 stream_in_if(bool condition, __global const void* from) {
  uint a = 0, b = 0, c = 0, d = 0;
#define IF_CONDITION(load) "{ .reg .pred p; setp.ne.u32 p, %4, 0; @p " load "; }"
#if CAPABILITY >= 80
  ulong policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  asm volatile(IF_CONDITION("ld.global.nc.L1::no_allocate.L2::cache_hint.v4.b32 {%0, %1, %2, %3}, [%5], %6")
               : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
               : "r"((uint)condition), "l"(from), "l"(policy));
#else
  asm volatile(IF_CONDITION("ld.global.nc.L1::no_allocate.v4.b32 {%0, %1, %2, %3}, [%5]")
               : "+r"(a), "+r"(b), "+r"(c), "+r"(d)
               : "r"((uint)condition), "l"(from));
#endif
  return (uint4)(a, b, c, d);
}

INLINE uint cycles() {
  uint now;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(now));
  return now;
}

// A tile starts when the group's last one ends, and so just as another layer needs flags and inputs. A burst of weights
// would hold those up. So while a tile has to wait anyway, its loads come at about its share of the memory's rate.
#define CYCLES_FOR_PIECE 120
INLINE void pace_weights(const Pipeline* pipeline, uint start, uint piece) {
  while (cycles() - start < piece * CYCLES_FOR_PIECE && is_known_to_wait(pipeline)) {
  }
}
