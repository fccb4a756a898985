// The copy engine's own form of a tensor map. CUDA makes it on the host, and OpenCL only can on the device.

#define SET_FIELD(field, value) \
  asm volatile(ONLY_90A "tensormap.replace.tile." field ", %1;" ::"l"(map), "r"(value) : "memory")
#define SET_WIDE_FIELD(field, value) \
  asm volatile(ONLY_90A "tensormap.replace.tile." field ", %1;" ::"l"(map), "l"(value) : "memory")
#define SET_CHOICE(field, choice) \
  asm volatile(ONLY_90A "tensormap.replace.tile." field ".global.b1024.b32 [%0], " #choice ";" ::"l"(map) : "memory")
#define SET_STRIDE(axis, value) SET_WIDE_FIELD("global_stride.global.b1024.b64 [%0], " #axis, (ulong)(value))
#define SET_AXIS(axis, box, step)                                               \
  SET_FIELD("global_dim.global.b1024.b32 [%0], " #axis, request.extents[axis]); \
  SET_FIELD("box_dim.global.b1024.b32 [%0], " #axis, box);                      \
  SET_FIELD("element_stride.global.b1024.b32 [%0], " #axis, step)

INLINE void clear_map(volatile __global uint* map) {
  for (int word = 0; word < sizeof(TensorMap) / 4; ++word) map[word] = 0;
}

// A map counts its strides in units of 16 bytes. The drivers of CUDA 12.3 and 12.4 want them so, and later ones take
// bytes and divide them. So a stride is set, and looked for.
INLINE uint stride_unit(volatile __global uint* map) {
  const uint probe = 0x123450;
  clear_map(map);
  SET_STRIDE(0, probe);
  bool is_kept = false;
  for (int word = 0; word < sizeof(TensorMap) / 4; ++word) is_kept |= map[word] == probe;
  return is_kept ? 16 : 1;
}

// Converts each of the layers' maps in place.
__kernel void prepare_maps(__global Layer* layers) {
  __global TensorMap* map = layers[get_global_id(0) / MAPS].maps + get_global_id(0) % MAPS;
  const TensorMap request = *map;
  if (request.element_bytes == 0) return;
  const uint unit = stride_unit((__global uint*)map);
  clear_map((__global uint*)map);
  SET_WIDE_FIELD("global_address.global.b1024.b64 [%0]", request.address);
  SET_FIELD("rank.global.b1024.b32 [%0]", 4);  // One less than the number of axes.
  if (request.is_plain) {
    SET_CHOICE("swizzle_mode", 0);
  } else if (request.box[0] * request.element_bytes == 128) {
    SET_CHOICE("swizzle_mode", 3);
  } else if (request.box[0] * request.element_bytes == 64) {
    SET_CHOICE("swizzle_mode", 2);
  } else {
    SET_CHOICE("swizzle_mode", 1);  // Rows of 32 bytes.
  }
  if (request.element_bytes == 1) {
    SET_CHOICE("elemtype", 0);  // u8
  } else if (request.element_bytes == 2) {
    SET_CHOICE("elemtype", 6);  // f16
  } else {
    SET_CHOICE("elemtype", 11);  // tf32, to which the engine rounds floats as it loads them.
  }
  SET_AXIS(0, request.box[0], request.steps[0]);
  SET_AXIS(1, request.box[1], request.steps[1]);
  SET_AXIS(2, request.box[2], request.steps[2]);
  SET_AXIS(3, request.box[3], request.steps[3]);
  SET_AXIS(4, 1, 1);
  SET_STRIDE(0, request.strides[0] / unit);
  SET_STRIDE(1, request.strides[1] / unit);
  SET_STRIDE(2, request.strides[2] / unit);
  SET_STRIDE(3, 16 / unit);
  asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
}
