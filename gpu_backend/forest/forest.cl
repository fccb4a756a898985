// A work-item takes one row through one group of trees, and keeps SLICE of its totals in registers, so nothing is
// stored for each tree. It goes down ABREAST trees at once, since every step waits for the load before it.
//
//   OWN(key)(row, column), OWN(branch)(place)   an element of the rows, and a record of the forest
//   OWN(vote)(leaf, target)                     an element of the leaves
//   OWN(put)(total, row, group, target)         stores a result
//   STAGED_COLUMNS                              all the columns, if rows are copied to local memory, or else 0

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX first_target = get_group_id(0) % SLICES * SLICE;
  const INDEX group = get_group_id(0) / SLICES % GROUPS;
  const INDEX row = get_group_id(0) / SLICES / GROUPS * GROUP_SIZE + get_local_id(0);
  if (row >= ROWS) return;

#if STAGED_COLUMNS
  // A lane's keys all lie in its own bank, whichever columns its neighbours ask for. No other lane reads them.
  __local KEY staged[STAGED_COLUMNS][GROUP_SIZE];
  for (int column = 0; column < STAGED_COLUMNS; ++column) {
    staged[column][get_local_id(0)] = OWN(key)(row, column, ARGUMENTS);
  }
#endif

  TOTAL totals[SLICE];
#pragma unroll
  for (int target = 0; target < SLICE; ++target) totals[target] = IDENTITY;

  for (INDEX tree = 0; tree < TREES; tree += ABREAST) {
    RECORD records[ABREAST];
    INDEX places[ABREAST];
#pragma unroll
    for (int walk = 0; walk < ABREAST; ++walk) {
      places[walk] = group * TREES + min(tree + walk, (INDEX)TREES - 1);
      records[walk] = OWN(branch)(places[walk], ARGUMENTS);
    }
    // A leaf leads to itself, so the walks that have arrived need no care while the others go on.
    for (int depth = 0; depth < DEPTH; ++depth) {
      bool has_arrived = true;
#pragma unroll
      for (int walk = 0; walk < ABREAST; ++walk) {
        const RECORD record = records[walk];
#if STAGED_COLUMNS
        const KEY key = staged[record.s0][get_local_id(0)];
#else
        const KEY key = OWN(key)(row, record.s0, ARGUMENTS);
#endif
        places[walk] = record.s3 + (key - record.s1 > record.s2);
        records[walk] = OWN(branch)(places[walk], ARGUMENTS);
        has_arrived &= records[walk].s3 == places[walk];
      }
      if (has_arrived) break;
    }
#pragma unroll
    for (int walk = 0; walk < ABREAST; ++walk) {
      if (tree + walk >= TREES) break;
#pragma unroll
      for (int target = 0; target < SLICE; ++target) {
        const TOTAL vote = OWN(vote)(records[walk].s1, min(first_target + target, (INDEX)TARGETS - 1), ARGUMENTS);
        totals[target] = FOLD(totals[target], vote);
      }
    }
  }
#pragma unroll
  for (int target = 0; target < SLICE; ++target) {
    if (first_target + target < TARGETS) OWN(put)(totals[target], row, group, first_target + target, ARGUMENTS);
  }
}
