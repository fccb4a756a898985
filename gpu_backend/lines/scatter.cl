// Each lane owns a stretch of its line. It copies that, then goes through all the updates in order and applies those
// that land there. No two lanes write one element, so repeated indices give the same result on every run.

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX line = get_global_id(0) % LINES;
  const INDEX stretch = (LENGTH + LANES - 1) / LANES;
  const INDEX first = get_global_id(0) / LINES * stretch;
  if (first >= LENGTH) return;
  const INDEX end = min(first + stretch, (INDEX)LENGTH);

  for (INDEX place = first; place < end; ++place) {
    const VALUE original = OWN(operand0)(line, place, ARGUMENTS);
    STORE(original, AT(line, place))
  }
  for (INDEX update = 0; update < UPDATES; ++update) {
    const ulong place = OWN(operand1)(line, update, ARGUMENTS);
    if (place >= first && place < end) {
      const VALUE earlier = LOAD(AT(line, place));
      const VALUE given = OWN(operand2)(line, update, ARGUMENTS);
      STORE(FOLD(earlier, given), AT(line, place))
    } else if (place >= LENGTH && first == 0) {
      set_status(status, STATUS_BAD_INDEX);
    }
  }
}
