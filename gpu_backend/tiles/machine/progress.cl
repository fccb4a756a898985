// How work-groups share out a list of tiles, of one layer or of many, and tell each other what is done.
//
// A group claims the list's next tile from a counter, and waits for the flags of the tiles that it reads. So layers
// overlap, and no barrier spans the grid. A tile waits only for tiles before it in the list, and those have been claimed
// by groups that are running. So the launch ends however few groups the GPU runs together, as long as there is one for
// each of its queues. The teams of a recurrence or a norm are the exception, and so every wait is bounded.
//
// Counters are never reset: they grow by the same amount with each inference, and `epoch` counts those.

#define ADDRESS_OF(local_pointer) ((uint)(size_t)(local_pointer))
#define POINTER_TO(address) ((__local void*)(size_t)(address))
#define END_OF_LIST (-1)
#define MOST_POLLS (1 << 20)  // About half a second.

INLINE uint lane_number() { return get_local_id(0) % 32; }
INLINE void sync_warp() { asm volatile("bar.warp.sync -1;" ::: "memory"); }
INLINE void sync_workers() { asm volatile("bar.sync 1, %0;" ::"n"(WORKERS) : "memory"); }

INLINE uint from_lane(uint value, uint lane) {
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(lane));
  return value;
}

// Lane 0's value. It also tells the compiler that the warp agrees, without which it serialises the tensor cores.
INLINE int uniform(int value) { return from_lane(value, 0); }

INLINE bool is_true_in_warp(bool condition) {
  uint answer;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(answer) : "r"((uint)condition));
  return answer;
}

// What follows from this is computed in place, and not before a loop, where it would take registers.
INLINE uint recomputed(uint value) {
  asm volatile("" : "+r"(value));
  return value;
}

INLINE uint load_acquire(__global const uint* word) {
  uint value;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
  return value;
}

INLINE void fence_release() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
INLINE void increment(__global uint* word) {
  asm volatile("red.relaxed.gpu.global.add.u32 [%0], 1;" ::"l"(word) : "memory");
}

typedef struct {
  __global const Tile* tiles;
  uint count;
  uint first_claim;  // What the claim counter held when the launch began.
  uint epoch;
  __global uint* claims;
  __global uint* flags;     // For each tile, the last epoch in which it finished.
  __global uint* meetings;  // For each tile, a counter that its kind may use.
  __global uint* finished;  // For each layer, how many of its tiles have.
  __global const uint* layer_sizes;
  __global uint* status;
} Progress;

// The buffers are all that the layers reach by address. A driver keeps only a kernel's arguments on the device, and may
// move even those between launches. So each launch looks whether they are still where they were.
#define RUN_PARAMETERS                                                                               \
  uint first_layer, uint end_layer, Queues queues, uint epoch, Sections sections, __global uchar* records, \
      __global uint* status EACH_BUFFER(BUFFER_PARAMETER)
#define BUFFER_PARAMETER(number) , __global uchar* buffer##number
#define SECTION(type, name) ((__global type*)(records + sections.name))

// The driver assembles the program before the host has edited it, and again after. This line, which the edit removes,
// leaves it nothing to do the first time.
#define EXIT_UNTIL_EDITED() asm volatile("exit; // until edited")

#define START_PROGRESS(queue, number)                                                                          \
  {SECTION(Tile, tiles) + queue.first, queue.count, queue.first_claim, epoch, SECTION(uint, claims) + (number), \
   SECTION(uint, flags), SECTION(uint, meetings), SECTION(uint, finished), SECTION(uint, layer_sizes), status}

#define OR_HAS_MOVED(number) | (ulong)buffer##number ^ SECTION(ulong, addresses)[number]
#define HAS_ANY_BUFFER_MOVED ((0 EACH_BUFFER(OR_HAS_MOVED)) != 0)

__kernel void find_address(__global const uchar* buffer, __global ulong* addresses, uint which) {
  addresses[which] = (ulong)buffer;
}

// Counts a poll that failed, and says whether to go on. Once one wait has failed the inference is lost, and all the
// others end early.
INLINE bool may_poll_again(const Progress* progress, uint* polls) {
  if (++*polls % 1024 != 0) return true;
  if (*polls >= MOST_POLLS) set_status(progress->status, STATUS_TIMED_OUT);
  return (load_acquire(progress->status) & STATUS_TIMED_OUT) == 0;
}

INLINE void await_word(const Progress* progress, __global const uint* word, uint goal) {
  for (uint polls = 0; load_acquire(word) != goal && may_poll_again(progress, &polls);) {
  }
}

// The whole warp polls. `settled` counts the layers that this group knows to be complete. False if there was no need.
INLINE bool await_inputs(const Progress* progress, __local const Tile* tile, uint* settled) {
  const uint first_count = tile->wait_count[0], count = first_count + tile->wait_count[1];
  if (count == 0 && *settled >= tile->settled_layers) return false;

  for (uint layer = *settled + lane_number(); layer < tile->settled_layers; layer += 32) {
    await_word(progress, progress->finished + layer, progress->epoch * progress->layer_sizes[layer]);
  }
  *settled = max(*settled, (uint)tile->settled_layers);
  for (uint which = lane_number(); which < count; which += 32) {
    const uint flag = which < first_count ? tile->wait_first[0] + which : tile->wait_first[1] + which - first_count;
    await_word(progress, progress->flags + flag, progress->epoch);
  }
  sync_warp();
  return true;
}

// Whether a group may claim its next tile while it still waits for the inputs of this one.
INLINE bool claims_at_once(__local const Tile* tile) { return tile->is_eager && !tile->runs_alone; }

// Unlike OpenCL's increment, it does not wait for its answer before that is used. Given an address that is the same in
// all lanes, the assembler would add for the whole warp, and share out the answer at once.
INLINE uint claim_tile(const Progress* progress) {
  __global uint* counter = progress->claims + recomputed(lane_number());
  uint claim = 0;
  if (lane_number() == 0) asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], 0xFFFFFFFF;" : "=r"(claim) : "l"(counter) : "memory");
  return claim;
}

// This lane's part of the claimed tile's record.
INLINE int2 fetch_tile(const Progress* progress, uint claim) {
  const uint index = uniform(claim) - progress->first_claim;
  const bool exists = index < progress->count && lane_number() < sizeof(Tile) / 8;
  return exists ? ((__global const int2*)(progress->tiles + index))[lane_number()] : END_OF_LIST;
}

INLINE void put_tile(__local Tile* tile, int2 part) {
  if (lane_number() < sizeof(Tile) / 8) ((__local int2*)tile)[lane_number()] = part;
}

INLINE void report_done(const Progress* progress, uint flag, uint layer) {
  fence_release();
  increment(progress->flags + flag);
  increment(progress->finished + layer);
}

INLINE __global void* workspace_of(__global const Layer* layer) { return (__global uchar*)layer + layer->workspace; }

// For all the workers of `count` tiles that name the same one. True in the last of those tiles to come here, which then
// sees what the others wrote before they did.
INLINE bool arrives_last(const Progress* progress, uint flag, uint count) {
  sync_workers();
  uint earlier = 0, is_last;
  if (get_local_id(0) == 0) {
    asm volatile("atom.acq_rel.gpu.global.add.u32 %0, [%1], 1;" : "=r"(earlier) : "l"(progress->meetings + flag) : "memory");
  }
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.or.pred p, 1, %2, p; selp.u32 %0, 1, 0, p; }"
               : "=r"(is_last)
               : "r"((uint)(get_local_id(0) == 0 && earlier + 1 == progress->epoch * count)), "n"(WORKERS)
               : "memory");
  return is_last;
}

// Those of a layer's function OWN(work), the workers' part of a tile.
#define WORK_PARAMETERS \
  Pipeline* pipeline, const Progress* progress, __local const Tile* tile, __global const Layer* layer, __global uint* status
