// What libclc lacks. Every program starts with this.

// As in NVIDIA's driver, a launch's offset is in registers.
static inline size_t offset_global_id(uint axis) {
  uint x, y, z;
  asm("mov.u32 %0, %%envreg3; mov.u32 %1, %%envreg4; mov.u32 %2, %%envreg5;" : "=r"(x), "=r"(y), "=r"(z));
  return get_global_id(axis) + (axis == 0 ? x : axis == 1 ? y : z);
}
#define get_global_id offset_global_id
