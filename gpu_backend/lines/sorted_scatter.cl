// A scatter whose indices ascend. Round 0 copies the data, and each later one applies a slice of the updates. Whichever
// lane meets the first of some equal indices takes them all in order, so every run gives the same result.

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX line = get_global_id(0) % LINES;
  const INDEX lane = get_global_id(0) / LINES;
  if (lane >= LANES) return;
  if (get_global_id(1) == 0) {
    for (INDEX place = lane; place < LENGTH; place += LANES) {
      const VALUE original = OWN(operand0)(line, place, ARGUMENTS);
      STORE(original, AT(line, place))
    }
    return;
  }

  const INDEX first = (get_global_id(1) - 1) * SLICE;
  const INDEX end = min(first + SLICE, (INDEX)UPDATES);
  for (INDEX update = first + lane; update < end; update += LANES) {
    const ulong place = OWN(operand1)(line, update, ARGUMENTS);
    if (place >= LENGTH) {
      set_status(status, STATUS_BAD_INDEX);
    } else if (update == first || OWN(operand1)(line, update - 1, ARGUMENTS) != place) {
      VALUE total = LOAD(AT(line, place));
      for (INDEX next = update; next < end && OWN(operand1)(line, next, ARGUMENTS) == place; ++next) {
        const VALUE given = OWN(operand2)(line, next, ARGUMENTS);
        total = FOLD(total, given);
      }
      STORE(total, AT(line, place))
    }
  }
}
