// Hopper's instructions, each behind a name. Local memory is addressed by 32-bit numbers, as PTX does.
//
// OpenCL's compiler targets sm_90, but some instructions need sm_90a. Those stand behind ONLY_90A, a comment mark that
// the host removes from the compiled PTX when it changes the target.

#define ONLY_90A "//90a "

// Keeps the compiler from moving sums across this point while the tensor cores own them.
// SUM_OPERAND comes with MULTIPLY.
#define PIN_SUMS(sums, count) \
  _Pragma("unroll") for (int pinned = 0; pinned < (count); ++pinned) asm volatile("" : SUM_OPERAND(sums[pinned])::"memory")
#define PIN_WORDS(words, count) \
  _Pragma("unroll") for (int pinned = 0; pinned < (count); ++pinned) asm volatile("" : "+r"(words[pinned])::"memory")
#define CLEAR_SUMS(sums, count)                                                    \
  _Pragma("unroll") for (int cleared = 0; cleared < (count); ++cleared) sums[cleared] = 0; \
  PIN_SUMS(sums, count)

// True in one lane of the warp. The compiler knows as much, and gives that lane's code the uniform registers.
INLINE bool is_elected() {
  uint elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

// A value that all lanes have. Unlike `uniform`, it arrives in a uniform register, which is where the tensor cores take
// their addresses from. The assembler may otherwise move it there anew for each instruction.
INLINE uint agreed(uint value) {
  asm volatile("redux.sync.or.b32 %0, %0, -1;" : "+r"(value));
  return value;
}

// Moves registers to the warps that hold sums. Four neighbouring warps do the same.
INLINE void give_up_registers() { asm volatile(ONLY_90A "setmaxnreg.dec.sync.aligned.u32 56;"); }
INLINE void take_more_registers() { asm volatile(ONLY_90A "setmaxnreg.inc.sync.aligned.u32 224;"); }

// Barriers in local memory. One completes a phase when its arrivals, and the bytes that they announced, are all in.

INLINE void init_barrier(uint barrier, uint arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void arrive(uint barrier) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory"); }

// Once for the warp, unless the barrier is 0. Without a branch here, the assembler keeps the rings' places in uniform
// registers, and attention needs the others that this frees.
INLINE void arrive_as_warp(uint barrier) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(barrier),
               "r"((uint)((lane_number() == 0) & (barrier != 0)))
               : "memory");
}

INLINE void arrive_expecting(uint barrier, uint bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

INLINE bool is_complete(uint barrier, uint parity) {
  uint answer;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
               : "=r"(answer)
               : "r"(barrier), "r"(parity)
               : "memory");
  return answer;
}

// Returns once the phase with this parity is complete. A group's warps wait only for each other and for a leader whose
// own waits end far sooner, so reaching the bound is a bug, and stops the kernel.
INLINE void await(uint barrier, uint parity) {
  asm volatile(
      "{ .reg .pred p; .reg .u32 tries; mov.u32 tries, 0;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @p bra.uni done;\n"
      "add.u32 tries, tries, 1; setp.lt.u32 p, tries, 0x2000000; @p bra.uni again; trap;\n"
      "done: }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

// The same for two barriers, which it tests at once.
INLINE void await_both(uint first, uint first_parity, uint second, uint second_parity) {
  asm volatile(
      "{ .reg .pred p, q; .reg .u32 tries; mov.u32 tries, 0;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; mbarrier.try_wait.parity.shared::cta.b64 q, [%2], %3;\n"
      "and.pred p, p, q; @p bra.uni done;\n"
      "add.u32 tries, tries, 1; setp.lt.u32 p, tries, 0x2000000; @p bra.uni again; trap;\n"
      "done: }" ::"r"(first),
      "r"(first_parity), "r"(second), "r"(second_parity)
      : "memory");
}

// The copy engine. What lies outside the tensor reads as zero, and is not written.

INLINE void copy_bytes(uint to, ulong from, uint bytes, uint barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

INLINE void load_box(uint to, __global const TensorMap* map, Place place, uint barrier) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5, %6}], [%7];" ::
          "r"(to),
      "l"(map), "r"(place.channel), "r"(place.x), "r"(place.image), "r"(place.y), "r"(place.origin), "r"(barrier)
      : "memory");
}

INLINE void store_box(uint from, __global const TensorMap* map, Place place) {
  asm volatile(
      "cp.async.bulk.tensor.5d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5, %6}], [%0];"
      "cp.async.bulk.commit_group;" ::"r"(from),
      "l"(map), "r"(place.channel), "r"(place.x), "r"(place.image), "r"(place.y), "r"(place.origin)
      : "memory");
}

INLINE void await_stores_read() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
INLINE void await_stores_written() { asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); }

// Makes a map that another kernel wrote visible to the copy engine.
INLINE void acquire_map(__global const TensorMap* map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(map) : "memory");
}

INLINE void prefetch_map(__global const TensorMap* map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }
INLINE void prefetch_bytes(ulong from, uint bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

// Unlike a plain load, it is not moved past a wait, however much later its word is used.
INLINE uint fetch_word(__global const void* from) {
  uint word;
  asm volatile("ld.global.b32 %0, [%1];" : "=r"(word) : "l"(from) : "memory");
  return word;
}

// Order ordinary accesses with those of the copy engine and the tensor cores.
INLINE void fence_engines_local() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
INLINE void fence_engines_global() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

// The tensor cores. The instruction that multiplies lists every sum's register, so the host writes it: MULTIPLY.

// The low word of a matrix's descriptor, which counts in units of 16 bytes.
INLINE uint matrix_at(uint address) { return address / 16; }

INLINE void begin_products() { asm volatile(ONLY_90A "wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void commit_products() { asm volatile(ONLY_90A "wgmma.commit_group.sync.aligned;" ::: "memory"); }
INLINE void await_all_but_last_products() { asm volatile(ONLY_90A "wgmma.wait_group.sync.aligned 1;" ::: "memory"); }
INLINE void await_all_products() { asm volatile(ONLY_90A "wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

// The greater of each two halves, or of each two 16-bit integers.
INLINE uint greater_halves(uint first, uint second) {
  asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(first) : "r"(second));
  return first;
}

INLINE uint greater_shorts(uint first, uint second, const bool are_signed) {
  if (are_signed) {
    asm("max.s16x2 %0, %0, %1;" : "+r"(first) : "r"(second));
  } else {
    asm("max.u16x2 %0, %0, %1;" : "+r"(first) : "r"(second));
  }
  return first;
}

// The reverse of `load_matrices`.
INLINE void store_matrices(uint row, const uint pairs[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0, %1, %2, %3};" ::"r"(pairs[0]), "r"(pairs[1]),
               "r"(pairs[2]), "r"(pairs[3]), "r"(row));
}
