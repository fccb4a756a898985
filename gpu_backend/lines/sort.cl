// Sorts each line's indices where they lie, with a bitonic network. In this form every comparator points the same way, so
// those that reach past the end can be left out and any length will do.
//
// A line has CHUNKS work-groups, each with the comparators of CHUNK places. Stages that stay within a chunk share a
// launch, and every other stage is a round of its own, so no launch is long. Merging 2^n chunks takes n + 1 rounds.

INLINE bool OWN(is_less)(VALUE left, VALUE right) { return right != right ? left == left : left < right; }

// Puts the indices at two places in order. Ties go by index, which makes the sort stable.
INLINE void OWN(order)(INDEX line, INDEX low, INDEX high, PARAMETERS) {
  const long first = *AT(line, low);
  const long second = *AT(line, high);
  const VALUE left = OWN(operand0)(line, first, ARGUMENTS);
  const VALUE right = OWN(operand0)(line, second, ARGUMENTS);
  if (OWN(is_less)(left, right) ? DESCENDING : OWN(is_less)(right, left) ? !DESCENDING : first > second) {
    *AT(line, low) = second;
    *AT(line, high) = first;
  }
}

__kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX line = get_group_id(0) / CHUNKS;
  const INDEX start = get_group_id(0) % CHUNKS * CHUNK;
  uint level = 0;
  uint stage = get_global_id(1);
  while (stage > level) stage -= ++level;
  if (level == 0) {
    const INDEX end = min(start + CHUNK, (INDEX)LENGTH);
    for (INDEX place = start + get_local_id(0); place < end; place += LANES) *AT(line, place) = place;
  }

  const INDEX longest = (INDEX)(CHUNK / 2) << level;
  const INDEX farthest = longest >> stage;
  const INDEX nearest = stage == level ? 1 : farthest;
  for (INDEX sorted = level == 0 ? 1 : longest; sorted <= longest && sorted < LENGTH; sorted *= 2) {
    for (INDEX distance = min(sorted, farthest); distance >= nearest; distance /= 2) {
      barrier(CLK_GLOBAL_MEM_FENCE);
      // A merge first compares each place with its mirror image in the two sorted runs.
      const INDEX flipped = distance == sorted ? 2 * distance - 1 : distance;
      for (INDEX pair = start / 2 + get_local_id(0); pair < (start + CHUNK) / 2; pair += LANES) {
        const INDEX low = pair + (pair & ~(distance - 1));
        if (low >= LENGTH) break;
        if ((low ^ flipped) < LENGTH) OWN(order)(line, low, low ^ flipped, ARGUMENTS);
      }
    }
  }
}
