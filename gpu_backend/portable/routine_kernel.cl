// Runs a routine's ITEMS items, each on LANES work-items.

__kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  __local float scratch[SCRATCH];
  // Where lanes meet at barriers, an item is a whole group and there is none to spare.
  const INDEX item = get_global_id(0) / LANES;
  if (LANES == GROUP_SIZE || item < ITEMS) OWN(item)(item, get_local_id(0) % LANES, scratch, ARGUMENTS);
}
