// A work-group a line, which sorts the line's indices where they lie with a bitonic network. In this form every
// comparator points the same way, so those that reach past the end can be left out and any length will do.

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
  const INDEX line = get_group_id(0);
  for (INDEX place = get_local_id(0); place < LENGTH; place += LANES) *AT(line, place) = place;

  for (INDEX sorted = 1; sorted < LENGTH; sorted *= 2) {
    for (INDEX distance = sorted; distance > 0; distance /= 2) {
      barrier(CLK_GLOBAL_MEM_FENCE);
      // A merge first compares each place with its mirror image in the two sorted runs.
      const INDEX flipped = distance == sorted ? 2 * distance - 1 : distance;
      for (INDEX pair = get_local_id(0); pair < LENGTH; pair += LANES) {
        const INDEX low = pair + (pair & ~(distance - 1));
        if (low >= LENGTH) break;
        if ((low ^ flipped) < LENGTH) OWN(order)(line, low, low ^ flipped, ARGUMENTS);
      }
    }
  }
}
