// What the leader keeps from tile to tile, and its wait for a tile's inputs. A small layer takes little more than that
// wait and its first loads. So a kind of tile gets those loads ready first, and then calls for the wait.

typedef struct {
  const Progress* progress;
  uint settled;
  bool needs_fence;
  bool runs_ahead;  // It has made the claim below, and fetches that tile once the wait is over.
  uint claim;
  int2 next;
} Leader;

// For the whole warp. True in the one lane that goes on to load the tile's sources.
INLINE bool unblock(Leader* leader, const Pipeline* pipeline, __local const Tile* tile, const bool uses_copy_engine) {
  leader->needs_fence |= await_inputs(leader->progress, tile, &leader->settled);
  if (leader->needs_fence && uses_copy_engine) fence_engines_global(), leader->needs_fence = false;
  if (leader->runs_ahead) leader->next = fetch_tile(leader->progress, leader->claim);
  sync_warp();
  if (!is_elected()) return false;
  arrive(stage_barrier(&pipeline->queue, UNBLOCKED));
  return true;
}
