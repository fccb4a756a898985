// Hopper's instructions, each behind a name. Local memory is addressed by 32-bit numbers, as PTX does.
//
// OpenCL's compiler targets sm_90, but some instructions need sm_90a. Those stand behind ONLY_90A, a comment mark that
// the host removes from the compiled PTX when it changes the target.

#define ONLY_90A "//90a "
#define ADDRESS_OF(local_pointer) ((uint)(size_t)(local_pointer))

// Keeps the compiler from moving sums across this point while the tensor cores own them.
// SUM_OPERAND comes with MULTIPLY.
#define PIN_SUMS(sums, count) \
  _Pragma("unroll") for (int pinned = 0; pinned < (count); ++pinned) asm volatile("" : SUM_OPERAND(sums[pinned])::"memory")
#define CLEAR_SUMS(sums, count)                                                    \
  _Pragma("unroll") for (int cleared = 0; cleared < (count); ++cleared) sums[cleared] = 0; \
  PIN_SUMS(sums, count)

INLINE uint lane_number() { return get_local_id(0) % 32; }
INLINE void sync_warp() { asm volatile("bar.warp.sync -1;" ::: "memory"); }

// Lane 0's value. It also tells the compiler that the warp agrees, without which it serialises the tensor cores.
INLINE int uniform(int value) {
  asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
  return value;
}

// True in one lane of the warp. The compiler knows as much, and gives that lane's code the uniform registers.
INLINE bool is_elected() {
  uint elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
}

// Moves registers to the warps that hold sums. Four neighbouring warps do the same.
INLINE void give_up_registers() { asm volatile(ONLY_90A "setmaxnreg.dec.sync.aligned.u32 56;"); }
INLINE void take_more_registers() { asm volatile(ONLY_90A "setmaxnreg.inc.sync.aligned.u32 224;"); }

// Barriers in local memory. One completes a phase when its arrivals, and the bytes that they announced, are all in.

INLINE void init_barrier(uint barrier, uint arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

INLINE void arrive(uint barrier) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory"); }

INLINE void arrive_expecting(uint barrier, uint bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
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

// The copy engine. A box's place is (channel, x, image, y); what lies outside the tensor reads as zero, and
// is not written.

INLINE void copy_bytes(uint to, ulong from, uint bytes, uint barrier) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(to),
               "l"(from), "r"(bytes), "r"(barrier)
               : "memory");
}

INLINE void load_box(uint to, __global const void* map, int4 place, uint barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], [%6];" ::
          "r"(to),
      "l"(map), "r"(place.s0), "r"(place.s1), "r"(place.s2), "r"(place.s3), "r"(barrier)
      : "memory");
}

INLINE void store_box(uint from, __global const void* map, int4 place) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5}], [%0];"
      "cp.async.bulk.commit_group;" ::"r"(from),
      "l"(map), "r"(place.s0), "r"(place.s1), "r"(place.s2), "r"(place.s3)
      : "memory");
}

INLINE void await_stores_read() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
INLINE void await_stores_written() { asm volatile("cp.async.bulk.wait_group 0;" ::: "memory"); }

INLINE void prefetch_map(__global const void* map) { asm volatile("prefetch.tensormap [%0];" ::"l"(map)); }
INLINE void prefetch_bytes(ulong from, uint bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

// Order ordinary accesses with those of the copy engine and the tensor cores.
INLINE void fence_engines_local() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
INLINE void fence_engines_global() { asm volatile("fence.proxy.async.global;" ::: "memory"); }

// Words in global memory, by which groups tell each other of their progress.

INLINE uint load_acquire(__global const uint* word) {
  uint value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  return value;
}

INLINE void fence_release() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
INLINE void increment(__global uint* word) {
  asm volatile("red.relaxed.gpu.global.add.u32 [%0], 1;" ::"l"(word) : "memory");
}

// The tensor cores. The instruction that multiplies lists every sum's register, so the host writes it: MULTIPLY.

// The low word of a matrix's descriptor, which counts in units of 16 bytes.
INLINE uint matrix_at(uint address) { return address / 16; }

INLINE void begin_products() { asm volatile(ONLY_90A "wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void commit_products() { asm volatile(ONLY_90A "wgmma.commit_group.sync.aligned;" ::: "memory"); }
INLINE void await_earlier_products() {
  commit_products();
  asm volatile(ONLY_90A "wgmma.wait_group.sync.aligned 1;" ::: "memory");
}
INLINE void await_all_products() { asm volatile(ONLY_90A "wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

#define EIGHT_SUMS(sums, first)                                                                          \
  "+f"(sums[first]), "+f"(sums[first + 1]), "+f"(sums[first + 2]), "+f"(sums[first + 3]), "+f"(sums[first + 4]), \
      "+f"(sums[first + 5]), "+f"(sums[first + 6]), "+f"(sums[first + 7])

// Adds to 64 x 64 sums the products of 16 steps: halves in registers, by a swizzled row of 64 halves for each step.
INLINE void multiply_held_by_rows(float sums[32], const uint held[4], uint rows) {
  asm volatile("{ .reg .b64 b; mov.b64 b, {%36, 0x40000040};\n" ONLY_90A
               "wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, "
               "%12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
               "{%32, %33, %34, %35}, b, 1, 1, 1, 1;\n}"
               : EIGHT_SUMS(sums, 0), EIGHT_SUMS(sums, 8), EIGHT_SUMS(sums, 16), EIGHT_SUMS(sums, 24)
               : "r"(held[0]), "r"(held[1]), "r"(held[2]), "r"(held[3]), "r"(rows));
}

// Four 8 x 8 matrices of halves, in the arrangement of the tensor cores' sums. Each lane names one row of 16 bytes.

INLINE void load_matrices(uint row, uint pairs[4]) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
               : "r"(row));
}

INLINE void store_matrices(uint row, const uint pairs[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0, %1, %2, %3};" ::"r"(pairs[0]), "r"(pairs[1]),
               "r"(pairs[2]), "r"(pairs[3]), "r"(row));
}

INLINE uint pack_halves_saturating(float2 values) {
  uint pair;
  asm("cvt.rn.satfinite.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(values.y), "f"(values.x));
  return pair;
}

// Rounds to even and saturates. The assembler makes one instruction of each pair.
#define PACK_BYTES(type, word, low, high)                                                                      \
  asm("{ .reg .s32 a, b, c, d; cvt.rni.s32.f32 a, %1; cvt.rni.s32.f32 b, %2; cvt.rni.s32.f32 c, %3; "          \
      "cvt.rni.s32.f32 d, %4; cvt.pack.sat." type ".s32.b32 %0, d, c, 0; cvt.pack.sat." type ".s32.b32 %0, b, a, %0; }" \
      : "=r"(word)                                                                                             \
      : "f"(low.x), "f"(low.y), "f"(high.x), "f"(high.y))

INLINE uint pack_bytes(float2 low, float2 high, const bool are_signed) {
  uint word;
  if (are_signed) {
    PACK_BYTES("s8", word, low, high);
  } else {
    PACK_BYTES("u8", word, low, high);
  }
  return word;
}

// The low or high two bytes of a word. Behind 0x64 a byte is the half 1024 + byte, which is quicker than converting it.
INLINE float2 unpack_bytes(uint word, const bool is_high, const bool are_signed) {
  uint pair;
  asm("prmt.b32 %0, %1, 0x64, %2; sub.f16x2 %0, %0, %3;"
      : "=r"(pair)
      : "r"(are_signed ? word ^ 0x80808080 : word), "r"(is_high ? 0x4342 : 0x4140), "r"(are_signed ? 0x64806480 : 0x64006400));
  return unpack_halves(pair);
}
