// Implicit GEMM for CPUs, over the functions of product_functions.hpp. A work-item sums a whole tile.
//
//                       16                   For each TILE_DEPTH steps, it copies its rows of the left operand into a
//                      +---+---+---+         dense array that stays in the second-level cache. Then it copies one panel
//       TILE_DEPTH     |###|   |   | right   of the right operand at a time, which stays in the first-level cache while
//      +----------+    +---+---+---+         it meets all those rows, STRIP_ROWS at a time, with the sums in registers.
//      |##########|    |###|   |   |
//      |   left   |    |   |   |   | TILE_   The copies take in layouts, windows, padding and halves, so the innermost
//      |          |    |   |   |   | ROWS    loop is the same for every problem.
//      +----------+    +---+---+---+
//                       TILE_PANELS
//
// Bytes are widened to shorts, and a word holds those of two steps: a CPU multiplies both and adds them up in one
// instruction.

#if HAS_BYTES

INLINE int16 OWN(load_words)(INDEX batch, INDEX step, INDEX panel, PARAMETERS) {
  const uint16 low = convert_uint16(as_ushort16(OWN(load_right)(batch, step, panel, ARGUMENTS)));
  const uint16 high = convert_uint16(as_ushort16(OWN(load_right)(batch, step + 1, panel, ARGUMENTS)));
  return as_int16(low | high << 16);
}

// Compilers know this form as x86's pmaddwd.
INLINE int8 OWN(multiply_pairs)(int8 left, int8 right) {
  const int16 products = convert_int16(as_short16(left)) * convert_int16(as_short16(right));
  return products.even + products.odd;
}

INLINE int16 OWN(add_words)(int16 sums, int left, int16 right) {
  return sums + (int16)(OWN(multiply_pairs)((int8)left, right.lo), OWN(multiply_pairs)((int8)left, right.hi));
}

#else

INLINE float16 OWN(load_words)(INDEX batch, INDEX step, INDEX panel, PARAMETERS) {
  return OWN(load_right)(batch, step, panel, ARGUMENTS);
}

INLINE float16 OWN(add_words)(float16 sums, float left, float16 right) { return sums + left * right; }

#endif

// The left operand is stored as factors, and read as words.
typedef SUMS() __attribute__((may_alias)) OWN(word);

INLINE void OWN(multiply_strip)(const OWN(word)* left, const SUMS(16)* panel, uint words, SUMS(16)* sums) {
  SUMS(16) strip[STRIP_ROWS];
#pragma unroll
  for (uint row = 0; row < STRIP_ROWS; ++row) strip[row] = sums[row];
#pragma unroll 2
  for (size_t word = 0; word < words; ++word) {
#pragma unroll
    for (uint row = 0; row < STRIP_ROWS; ++row) {
      strip[row] = OWN(add_words)(strip[row], left[row * (TILE_DEPTH / STEPS_IN_WORD) + word], panel[word]);
    }
  }
#pragma unroll
  for (uint row = 0; row < STRIP_ROWS; ++row) sums[row] = strip[row];
}

// For a tile of one strip, which would use each copy of a panel once. Steps take turns between two sets of sums where
// there are registers for them, since one row alone would wait for each addition.
INLINE void OWN(multiply_in_place)(const OWN(word)* left, INDEX batch, INDEX first_step, INDEX panel, uint words,
                                   SUMS(16)* sums, PARAMETERS) {
  enum { kSets = STRIP_ROWS <= 2 ? 2 : 1 };
  SUMS(16) strips[kSets][STRIP_ROWS] = {0};
#pragma unroll 2
  for (uint first = 0; first < words; first += kSets) {
#pragma unroll
    for (uint set = 0; set < kSets; ++set) {
      const uint word = first + set;
      const SUMS(16) right = OWN(load_words)(batch, first_step + word * STEPS_IN_WORD, panel, ARGUMENTS);
#pragma unroll
      for (uint row = 0; row < STRIP_ROWS; ++row) {
        strips[set][row] = OWN(add_words)(strips[set][row], left[row * (TILE_DEPTH / STEPS_IN_WORD) + word], right);
      }
    }
  }
#pragma unroll
  for (uint row = 0; row < kSets * STRIP_ROWS; ++row) sums[row % STRIP_ROWS] += strips[row / STRIP_ROWS][row % STRIP_ROWS];
}

// The hint keeps a driver from making vectors of work-items instead. Unrolling the loops here would only
// lengthen the build.
__kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float16))) void OWN(run)(KERNEL_PARAMETERS) {
  DECLARE_POINTERS
  const INDEX all_panels = (COLUMNS + 15) / 16;
  const INDEX row_tiles = (ROWS + TILE_ROWS - 1) / TILE_ROWS;
  const INDEX column_tiles = (all_panels + TILE_PANELS - 1) / TILE_PANELS;
  const INDEX tile = get_group_id(0);
  const INDEX first_row = tile % row_tiles * TILE_ROWS;
  const INDEX first_panel = tile / row_tiles % column_tiles * TILE_PANELS;
  const INDEX batch = tile / row_tiles / column_tiles;
  const uint rows = min((INDEX)TILE_ROWS, (INDEX)(ROWS - first_row + STRIP_ROWS - 1) / STRIP_ROWS * STRIP_ROWS);
  const uint panels = min((INDEX)TILE_PANELS, all_panels - first_panel);

  FACTORS(8) left[TILE_ROWS][TILE_DEPTH / 8];
  SUMS(16) right[TILE_DEPTH / STEPS_IN_WORD];
  SUMS(16) sums[TILE_PANELS][TILE_ROWS];
#pragma unroll 1
  for (uint panel = 0; panel < panels; ++panel) {
#pragma unroll 1
    for (uint row = 0; row < rows; ++row) sums[panel][row] = 0;
  }

#pragma unroll 1
  for (INDEX first_step = 0; first_step < DEPTH; first_step += TILE_DEPTH) {
    const uint steps = min((INDEX)TILE_DEPTH, (INDEX)(DEPTH - first_step));
    const uint words = (steps + STEPS_IN_WORD - 1) / STEPS_IN_WORD;
#pragma unroll 1
    for (uint row = 0; row < rows; ++row) {
#pragma unroll 1
      for (uint vector = 0; vector * 8 < steps; ++vector) {
        left[row][vector] = OWN(load_left)(batch, first_row + row, first_step / 8 + vector, ARGUMENTS);
      }
    }
#pragma unroll 1
    for (uint panel = 0; panel < panels; ++panel) {
#if TILE_ROWS == STRIP_ROWS
      OWN(multiply_in_place)((const OWN(word)*)left, batch, first_step, first_panel + panel, words, sums[panel], ARGUMENTS);
#else
#pragma unroll 1
      for (uint word = 0; word < words; ++word) {
        right[word] = OWN(load_words)(batch, first_step + word * STEPS_IN_WORD, first_panel + panel, ARGUMENTS);
      }
#pragma unroll 1
      for (uint row = 0; row < rows; row += STRIP_ROWS) {
        OWN(multiply_strip)((const OWN(word)*)left[row], right, words, &sums[panel][row]);
      }
#endif
    }
  }

#pragma unroll 1
  for (uint row = 0; row < rows; ++row) {
#pragma unroll 1
    for (uint panel = 0; panel < panels; ++panel) {
      OWN(store_results)(batch, first_row + row, first_panel + panel, sums[panel][row], ARGUMENTS);
    }
  }
}
