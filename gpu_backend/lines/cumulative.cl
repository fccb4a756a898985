// A work-group a line. Each lane folds its own stretch, takes up the totals of the lanes before it, and goes through its
// stretch again to write the running totals.

__kernel __attribute__((reqd_work_group_size(LANES, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX line = get_group_id(0);
  const uint lane = get_local_id(0);
  const INDEX stretch = (LENGTH + LANES - 1) / LANES;
  const INDEX first = lane * stretch;
  const INDEX end = min(first + stretch, (INDEX)LENGTH);
  VALUE total = IDENTITY;

#if LANES > 1
  __local VALUE totals[LANES];
  for (INDEX place = first; place < end; ++place) total = FOLD(total, OWN(operand0)(line, place, ARGUMENTS));
  totals[lane] = total;
  barrier(CLK_LOCAL_MEM_FENCE);
  total = IDENTITY;
  for (uint earlier = 0; earlier < lane; ++earlier) total = FOLD(total, totals[earlier]);
#endif

  for (INDEX place = first; place < end; ++place) {
    total = FOLD(total, OWN(operand0)(line, place, ARGUMENTS));
    STORE(total, AT(line, place))
  }
}
