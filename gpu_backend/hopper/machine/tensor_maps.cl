// Two things that CUDA does on the host, and that OpenCL can only do on the device.

__kernel void find_address(__global const uchar* buffer, __global ulong* addresses, uint which) {
  addresses[which] = (ulong)buffer;
}

// tile_records.hpp describes this.
typedef struct {
  ulong address, strides[3];
  uint extents[4], box[4], steps[4];
  uint element_bytes;
} MapRequest;

#define SET_FIELD(field, value) \
  asm volatile(ONLY_90A "tensormap.replace.tile." field ", %1;" ::"l"(map), "r"(value) : "memory")
#define SET_WIDE_FIELD(field, value) \
  asm volatile(ONLY_90A "tensormap.replace.tile." field ", %1;" ::"l"(map), "l"(value) : "memory")
#define SET_CHOICE(field, choice) \
  asm volatile(ONLY_90A "tensormap.replace.tile." field ".global.b1024.b32 [%0], " #choice ";" ::"l"(map) : "memory")
#define SET_AXIS(axis)                                                          \
  SET_FIELD("global_dim.global.b1024.b32 [%0], " #axis, request.extents[axis]); \
  SET_FIELD("box_dim.global.b1024.b32 [%0], " #axis, request.box[axis]);        \
  SET_FIELD("element_stride.global.b1024.b32 [%0], " #axis, request.steps[axis])

// Turns the request at the start of each of a layer's four maps into the map itself.
__kernel void make_tensor_maps(__global Layer* layers) {
  __global uchar* map = (__global uchar*)(layers + get_global_id(0) / 4) + get_global_id(0) % 4 * 128;
  const MapRequest request = *(__global const MapRequest*)map;
  if (request.element_bytes == 0) return;
  for (int byte = 0; byte < 128; ++byte) map[byte] = 0;
  SET_WIDE_FIELD("global_address.global.b1024.b64 [%0]", request.address);
  SET_FIELD("rank.global.b1024.b32 [%0]", 3);  // One less than the number of axes.
  if (request.box[0] * request.element_bytes == 128) {
    SET_CHOICE("swizzle_mode", 3);
  } else {
    SET_CHOICE("swizzle_mode", 2);  // Rows of 64 bytes.
  }
  if (request.element_bytes == 1) {
    SET_CHOICE("elemtype", 0);  // u8
  } else if (request.element_bytes == 2) {
    SET_CHOICE("elemtype", 6);  // f16
  } else {
    SET_CHOICE("elemtype", 11);  // tf32, to which the engine rounds floats as it loads them.
  }
  SET_AXIS(0);
  SET_AXIS(1);
  SET_AXIS(2);
  SET_AXIS(3);
  SET_WIDE_FIELD("global_stride.global.b1024.b64 [%0], 0", request.strides[0]);
  SET_WIDE_FIELD("global_stride.global.b1024.b64 [%0], 1", request.strides[1]);
  SET_WIDE_FIELD("global_stride.global.b1024.b64 [%0], 2", request.strides[2]);
  asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory");
}
