// A 3 x 3 convolution by Winograd's F(2 x 2, 3 x 3), in OpenCL C 1.2: 16 multiplications for a patch of four results,
// in place of 36. The patch's 4 x 4 inputs and each window of weights become 16 terms, each term is a matrix product
// over the channels, and sums of those products are the results.
//
// A group has SIDE patches by SIDE columns, and takes DEPTH channels at a time. For those, each work-item turns one
// patch and one window into terms, and then adds to 8 x 8 sums of one term.
//
// The host defines the extents, and OWN(load_patch), OWN(load_window) and OWN(store_results).

#define SIDE 32
#define DEPTH 8
#define TERMS 16
// In local memory, vectors run along the patches or the columns. One more spreads a patch's channels over the banks.
#define OF_PATCHES(term, channel) (((term) * DEPTH + (channel)) * (SIDE / 4 + 1))
#define OF_WINDOWS(term, channel) (OF_PATCHES(TERMS, 0) + ((term) * DEPTH + (channel)) * (SIDE / 4))

// Each of these applies a transform along the rows of a matrix, and then along its columns.
INLINE float4 OWN(of_inputs)(float4 row) { return (float4)(row.s0 - row.s2, row.s1 + row.s2, row.s2 - row.s1, row.s1 - row.s3); }
INLINE float16 OWN(terms_of_patch)(float16 patch) {
  return (float16)(OWN(of_inputs)(patch.s0123 - patch.s89ab), OWN(of_inputs)(patch.s4567 + patch.s89ab),
                   OWN(of_inputs)(patch.s89ab - patch.s4567), OWN(of_inputs)(patch.s4567 - patch.scdef));
}

// The middle terms are twice their size along each axis, which `of_terms` undoes.
INLINE float4 OWN(of_weights)(float3 row) { return (float4)(row.s0, row.s0 + row.s2 + row.s1, row.s0 + row.s2 - row.s1, row.s2); }
INLINE float16 OWN(terms_of_window)(float16 window) {
  return (float16)(OWN(of_weights)(window.s012), OWN(of_weights)(window.s012 + window.s678 + window.s345),
                   OWN(of_weights)(window.s012 + window.s678 - window.s345), OWN(of_weights)(window.s678));
}

// The first result or the second, from four terms that lie `apart`.
INLINE float4 OWN(of_terms)(__local const float4* terms, uint apart, uint second) {
  const float4 outer = terms[second * 3 * apart], middle = terms[2 * apart];
  return second ? (terms[apart] - middle) * 0.5f - outer : (terms[apart] + middle) * 0.5f + outer;
}

INLINE void OWN(put_terms)(__local float* to, const uint apart, float16 terms) {
  const float each[TERMS] = {terms.s0, terms.s1, terms.s2, terms.s3, terms.s4, terms.s5, terms.s6, terms.s7,
                             terms.s8, terms.s9, terms.sa, terms.sb, terms.sc, terms.sd, terms.se, terms.sf};
#pragma unroll
  for (uint term = 0; term < TERMS; ++term) to[term * apart * 4] = each[term];
}

__kernel __attribute__((reqd_work_group_size(SIDE * DEPTH, 1, 1))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  __local float4 terms[OF_WINDOWS(TERMS, 0)];
  ACROSS_BARRIERS uint item = get_local_id(0);
  const uint term = item / 16, down = item / 4 % 4, across = item % 4;
  const INDEX column_tiles = (COLUMNS + SIDE - 1) / SIDE, patch_tiles = (PATCHES + SIDE - 1) / SIDE;
  const INDEX tile = get_group_id(0), batch = tile / column_tiles / patch_tiles;
  const INDEX first_column = tile % column_tiles * SIDE, first_patch = tile / column_tiles % patch_tiles * SIDE;

  float4 sums[8][2] = {{0}};
#pragma unroll 1
  for (INDEX first_channel = 0; first_channel < CHANNELS; first_channel += DEPTH) {
    const float16 patch = OWN(load_patch)(batch, first_patch + item / DEPTH, first_channel + item % DEPTH, ARGUMENTS);
    const float16 window = OWN(load_window)(batch, first_column + item % SIDE, first_channel + item / SIDE, ARGUMENTS);
    barrier(CLK_LOCAL_MEM_FENCE);
    OWN(put_terms)((__local float*)(terms + OF_PATCHES(0, item % DEPTH)) + item / DEPTH, OF_PATCHES(1, 0), OWN(terms_of_patch)(patch));
    OWN(put_terms)((__local float*)(terms + OF_WINDOWS(0, 0)) + item, DEPTH * SIDE / 4, OWN(terms_of_window)(window));
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll UNROLLED
    for (uint channel = 0; channel < DEPTH; ++channel) {
#pragma unroll
      for (uint row = 0; row < 2; ++row) {
        const float4 inputs = terms[OF_PATCHES(term, channel) + row * 4 + down];
#pragma unroll
        for (uint column = 0; column < 2; ++column) {
          const float4 weights = terms[OF_WINDOWS(term, channel) + column * 4 + across];
          sums[row * 4][column] += inputs.x * weights;
          sums[row * 4 + 1][column] += inputs.y * weights;
          sums[row * 4 + 2][column] += inputs.z * weights;
          sums[row * 4 + 3][column] += inputs.w * weights;
        }
      }
    }
  }

  // Half of the patches at a time meet in local memory. A work-item then gives one line of a patch, for four columns.
#pragma unroll UNROLLED
  for (uint row = 0; row < 2; ++row) {
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint part = 0; part < 8; ++part) terms[term * 128 + (down * 4 + part / 2) * 8 + part % 2 * 4 + across] = sums[row * 4 + part / 2][part % 2];
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint line = item / 128;
    float4 of_line[4];
#pragma unroll
    for (uint part = 0; part < 4; ++part) of_line[part] = OWN(of_terms)(terms + part * 128 + item % 128, 4 * 128, line);
    OWN(store_results)(batch, first_patch + row * 16 + item % 128 / 8, line, first_column / 4 + item % 8,
                       (float8)((of_line[1] + of_line[2]) * 0.5f + of_line[0], (of_line[1] - of_line[2]) * 0.5f - of_line[3]), ARGUMENTS);
  }
}

#undef SIDE
#undef DEPTH
#undef TERMS
#undef OF_PATCHES
#undef OF_WINDOWS
