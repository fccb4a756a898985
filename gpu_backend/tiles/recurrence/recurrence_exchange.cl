// How a team's tiles hand each other the outputs of a step. The outputs are their own flags: each is first set to a NaN
// that no arithmetic gives, and its readers poll until it is something else. So a step waits for memory once.

#define NOT_YET ((ushort)0xFFFF)

INLINE void publish(__global half* to, ushort bits) {
  asm volatile("st.relaxed.gpu.global.b16 [%0], %1;" ::"l"(to), "h"(bits) : "memory");
}

INLINE uint4 peek(__global const half* from) {
  uint a, b, c, d;
  asm volatile("ld.relaxed.gpu.global.v4.b32 {%0, %1, %2, %3}, [%4];" : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(from) : "memory");
  return (uint4)(a, b, c, d);
}

INLINE bool is_published(uint4 pairs) {
  const uint4 greatest = max(pairs, pairs << 16);
  return max(max(greatest.x, greatest.y), max(greatest.z, greatest.w)) < (uint)NOT_YET << 16;
}

// Returns once all the workers of the team have come here, with what they wrote before.
INLINE void meet_team(const Progress* progress, __local const Tile* tile, const RecurrenceTile* own) {
  sync_workers();
  if (get_local_id(0) == 0) {
    __global uint* counter = progress->meetings + tile->flag - own->member;
    fence_release();
    increment(counter);
    await_word(progress, counter, progress->epoch * own->team);
  }
  sync_workers();
}
