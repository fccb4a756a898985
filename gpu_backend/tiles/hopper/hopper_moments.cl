// A row's moments are its sum and the sum of its squares, from which an epilogue does a norm. Four neighbouring lanes
// share a row, and each lane has a share of two rows that are eight apart.
//
// A tile can sum the rows that it multiplies, but then every tile of columns does, between its products. It is quicker
// if the tiles that wrote those rows kept their moments, as Node::moment_columns has it.

INLINE void add_to_moments(float2* moments, float2 pair) {
  moments->x += pair.x + pair.y;
  moments->y = fma(pair.x, pair.x, fma(pair.y, pair.y, moments->y));
}

// Adds this lane's share of a slice of halves. `step` is where the 64 rows of its half of the workers start.
INLINE void add_slice_to_moments(uint step, int slice, float2 moments[2]) {
  const uint lane = lane_number();
  uint pairs[4];
  load_matrices(step + (get_local_id(0) / 32 % 4 * 16 + lane % 16) * 128 + ((slice * 2 + lane / 16) ^ lane % 8) * 16, pairs);
#pragma unroll
  for (int which = 0; which < 4; ++which) add_to_moments(moments + which % 2, unpack_halves(pairs[which]));
}

INLINE float2 total_of_row(float2 share) {
  share += (float2)(shuffle_xor(share.x, 1), shuffle_xor(share.y, 1));
  return share + (float2)(shuffle_xor(share.x, 2), shuffle_xor(share.y, 2));
}

// Halves say too little of a row whose mean is over 32 times its deviation.
INLINE bool is_far_off_centre(float2 moments, float length) {
  return moments.x * moments.x > moments.y * (length * (1024.0f / 1025));
}

// Of a tensor of halves, row by row.
INLINE __global float2* moments_behind(__global const void* tensor, uint rows, uint columns) {
  return (__global float2*)((ulong)tensor + (ulong)rows * columns * 2);
}

// A tile's moments go to the first of its parts of each row, and zeros to the others.
INLINE void keep_moments(__global const void* result, const OwnRows* own, uint first_column, const int width,
                         const int part_columns) {
  __global float2* first_part = moments_behind(result, own->rows, own->columns) + first_column / part_columns;
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const float2 total = total_of_row(own->result_moments[row]);
    const uint x = own->pixels[row].x;
#pragma unroll
    for (int first = 0; first < width / part_columns; first += 4) {
      const uint part = first + lane_number() % 4;
      if ((x < own->rows) & (part < width / part_columns))
        first_part[x * (own->columns / part_columns) + part] = part == 0 ? total : 0;
    }
  }
}

// Starts to load this lane's share of a row's parts, one in each round. Those past the last repeat it.
INLINE void fetch_parts(__global const float2* first_part, uint parts, const int rounds, float2* shares) {
#pragma unroll
  for (int round = 0; round < rounds; ++round) {
    const uint part = round * 4 + lane_number() % 4;
    float sum, squares;
    asm volatile("ld.global.v2.f32 {%0, %1}, [%2];"
                 : "=f"(sum), "=f"(squares)
                 : "l"(first_part + (round + 1 < rounds ? part : min(part, parts - 1)))
                 : "memory");
    shares[round] = (float2)(sum, squares);
  }
}

INLINE float2 sum_of_parts(uint parts, const int rounds, const float2* shares) {
  float2 share = (rounds - 1) * 4 + lane_number() % 4 < parts ? shares[rounds - 1] : 0;
#pragma unroll
  for (int round = 0; round + 1 < rounds; ++round) share += shares[round];
  return share;
}
