#include "gpu_backend/tiles/hopper/hopper_tilings.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>
#include <valarray>

#include "gpu_backend/tiles/hopper/hopper.hpp"

namespace infer {
namespace {

constexpr int64_t kNarrowSlot = 32;
constexpr int64_t kNarrowestSlot = 16;

int64_t step_bytes(const ProductSizes& sizes, int64_t width) {
  if (sizes.right_form == records::RIGHT_PACKED)
    return (is_sliced(sizes) ? 4 : sizes.slices) * slice_bytes(sizes, width);
  return round_up(width, sizes.right_form == records::RIGHT_BY_COLUMN ? 1 : kBlockColumns) * kRowBytes;
}

/// A tile's width is a multiple of this.
int64_t least_width(bool has_bytes) { return has_bytes ? kBlockColumns : 8; }

/// Those of the tiles that make up exactly so many columns.
std::vector<int64_t> exact_widths(int64_t columns, int64_t least) {
  std::vector<int64_t> widths;
  for (int64_t width = least; width <= kWidestTile; width += least) {
    const bool fills_slots = width >= kBlockColumns && width % kNarrowSlot == 0;
    if (width == columns || (fills_slots && columns % width == 0)) widths.push_back(width);
  }
  return widths;
}

std::vector<int64_t> widths_of(const PixelProduct& product, const ProductSizes& sizes, bool may_narrow) {
  if (sizes.diagonal != 0) return {kBlockColumns};
  // A worker holds the taps of one slot.
  if (sizes.windows.is_filter) return {kNarrowSlot, kBlockColumns};
  if (product.extents()[kChannel].is_open()) return {kBlockColumns, kWidestTile / 2, kWidestTile};
  const int64_t least = least_width(is_byte(sizes.type) || product.stages_bytes());
  const int64_t columns = sizes.extents[kChannel];
  std::vector<int64_t> widths = exact_widths(round_up(columns, least), least);
  // Narrow slots are slow, so they are only for columns that no wide tile divides.
  if (columns % 128 == 0 || columns % 192 == 0)
    std::erase_if(widths, [](int64_t width) { return width % kBlockColumns != 0; });
  // A small product is done soonest if each multiprocessor loads little.
  if (may_narrow && least <= kNarrowSlot && columns > kNarrowSlot && columns % kNarrowSlot == 0)
    widths.push_back(kNarrowSlot);
  // Tiles may hang over the result, but not over a group, nor past the last block of the epilogue's vectors.
  for (const int64_t width : exact_widths(round_up(columns, kBlockColumns), kBlockColumns)) {
    if (sizes.groups == 1 && width < columns && std::ranges::count(widths, width) == 0) widths.push_back(width);
  }
  return widths;
}

/// The other widths that make up its columns. Their slots are narrow and slow, but they may fill a wave far better.
std::vector<int64_t> odd_widths(const PixelProduct& product, const ProductSizes& sizes,
                                std::span<const int64_t> usual) {
  std::vector<int64_t> widths;
  if (product.extents().is_open() || sizes.windows.is_filter || sizes.diagonal != 0 ||
      sizes.right_form != records::RIGHT_PACKED || is_byte(sizes.type) || product.stages_bytes() ||
      (product.result() && product.result()->block != 0)) {
    return widths;
  }
  for (int64_t width = kNarrowSlot + kNarrowestSlot; width < kWidestTile; width += kNarrowestSlot) {
    if (sizes.extents[kChannel] % width == 0 && std::ranges::count(usual, width) == 0) widths.push_back(width);
  }
  return widths;
}

int64_t slot_columns(const PixelProduct& product, int64_t width) {
  if (product.stages_bytes()) return width % kRowBytes == 0 ? kRowBytes : kBlockColumns;
  if (width <= kNarrowSlot || (product.result() && product.result()->block == kNarrowSlot)) return kNarrowSlot;
  // The copy engine cuts a last slot short only at the end of the result.
  if (width % kBlockColumns == 0 || surely_at_most(product.extents()[kChannel], width)) return kBlockColumns;
  return width % kNarrowSlot == 0 ? kNarrowSlot : kNarrowestSlot;
}

/// That halves the time of an epilogue. Each half needs whole slots, and instructions that are not too narrow.
bool can_split_columns(const ProductSizes& sizes, const Tiling& tiling) {
  return tiling.rows() <= kHalfRows && tiling.width % (2 * kBlockColumns) == 0 &&
         tiling.slot_columns <= kBlockColumns && sizes.matrices == 1 && sizes.right_form == records::RIGHT_PACKED;
}

/// The longest stages of which each ring holds three. `steps` divides those of a box.
void choose_stages(const ProductSizes& sizes, int64_t steps, Tiling& tiling) {
  constexpr int64_t kMostWrittenOut = 16;
  const int64_t most = std::min(int64_t{kWeightPages / 3} * kPageBytes / tiling.step_bytes, kMostWrittenOut);
  if (tiling.has_halo) {
    tiling.stage_across = largest_divisor(sizes.slides[kX].taps, most);
    if (tiling.stage_across != sizes.slides[kX].taps) return;
    tiling.stage_down = largest_divisor(sizes.slides[kY].taps, most / tiling.stage_across);
  } else {
    tiling.stage_down =
        largest_divisor(steps, std::min(most, int64_t{kSourcePages / 3} * kPageBytes / tiling.box_bytes));
  }
}

/// In cycles of a multiprocessor, for a slot.
int64_t window_time(const WindowSizes& windows, int64_t columns) {
  constexpr int64_t kOfPooling = 350;
  constexpr int64_t kOfFilteredColumn = 24;
  if (!windows.is_filter) return windows.size != 0 ? kOfPooling : 0;
  return columns * kOfFilteredColumn / (windows.stride == 1 ? 1 : 3);
}

/// In cycles of a multiprocessor.
double box_time(const ProductSizes& sizes, const Tiling& tiling) {
  constexpr int64_t kBytesPerCycle = 50;
  constexpr int64_t kCyclesPerStage = 250;
  constexpr int64_t kCyclesPerEntry = 450;
  constexpr int64_t kCyclesPerLoad = 100;
  constexpr int64_t kCyclesPerSlot = 216;
  constexpr int64_t kCyclesPerColumn = 6;
  const int64_t steps = sizes.steps();
  const int64_t stages = steps / tiling.stage_steps();
  const int64_t loads = source_loads(sizes, tiling);
  const int64_t weights = steps * tiling.step_bytes / (tiling.keeps_weights ? tiling.boxes : 1);
  // A narrow instruction waits for local memory.
  const int64_t sums = tiling.width * sizes.matrices;
  const int64_t instruction = is_sliced(sizes) ? 22 : std::max(sums / 2, 21 + sums / 4);
  const int64_t each_half = steps * sizes.slices * instruction;

  // The slowest of the tensor cores, one half's warps, the leader and the path from memory.
  const int64_t summing = std::max({each_half * ceil_div(tiling.rows(), 64), each_half + stages * kCyclesPerStage,
                                    (tiling.has_halo ? loads : stages) * kCyclesPerEntry + loads * kCyclesPerLoad,
                                    (loads * source_bytes(sizes, tiling) + weights) / kBytesPerCycle});
  const int64_t slots = ceil_div(tiling.width, std::min<int64_t>(tiling.slot_columns, kBlockColumns));
  const int64_t of_windows = slots * window_time(sizes.windows, tiling.slot_columns);
  const int64_t of_tail = tiling.tail_columns * (tiling.width / 16 + 2 * kCyclesPerColumn);
  return static_cast<double>(summing + slots * kCyclesPerSlot + sums * kCyclesPerColumn + of_tail + of_windows);
}

void estimate_time(const ProductSizes& sizes, Tiling& tiling, int64_t groups) {
  constexpr double kCyclesPerTile = 500;
  // Wherever the ring starts them, all the stages must fit at once.
  const int64_t pages = ceil_div(tiling.stage_steps() * tiling.step_bytes, kPageBytes);
  tiling.keeps_weights =
      tiling.tail_columns == 0 && (sizes.steps() / tiling.stage_steps() + 1) * pages - 1 <= kWeightPages;
  // Each width is one more function to build, so a narrow one has to gain more than a little.
  const bool is_narrowed =
      tiling.width == kNarrowSlot && sizes.extents[kChannel] > kNarrowSlot && !sizes.windows.is_filter;
  const double tile =
      box_time(sizes, tiling) * static_cast<double>(tiling.boxes) + kCyclesPerTile * (is_narrowed ? 2 : 1);
  tiling.cycles = cycles_in_waves(sizes, tiling, tile, groups);
}

/// Tiles that overlap waste less the longer they are.
void choose_overlapping_boxes(const ProductSizes& sizes, Tiling& tiling, int64_t groups) {
  constexpr int64_t kMostBoxes = 16;
  Tiling other = tiling;
  for (other.boxes = 1; other.boxes <= kMostBoxes; ++other.boxes) {
    estimate_time(sizes, other, groups);
    if (other.boxes == 1 || other.cycles < tiling.cycles) tiling = other;
  }
}

/// Joins boxes, and estimates the time.
void choose_boxes(const ProductSizes& sizes, Tiling& tiling, int64_t groups) {
  constexpr double kLongestTileCycles = 12000;
  constexpr int64_t kFewestWaves = 2;
  const Coverage across = coverage(sizes, kX);
  if (across.overlap != 0) return choose_overlapping_boxes(sizes, tiling, groups);
  tiling.boxes = 1;
  tiling.keeps_weights = false;
  const int64_t most = std::min(static_cast<int64_t>(kLongestTileCycles / box_time(sizes, tiling)),
                                tile_count(sizes, tiling) / (kFewestWaves * groups));
  tiling.boxes = even_part(across.count(tiling.box[kX]), std::max<int64_t>(most, 1));
  estimate_time(sizes, tiling, groups);
}

/// Where its estimate is only a little lower, such a width has been as often slower as quicker. It needs no margin if
/// no usual tile is as wide, or the next leaves a third of the groups idle. That does not depend on the depth, so
/// layers of one shape tend to agree, which matters more than either's own gain. False if there are so many waves that
/// it cannot gain.
bool weigh_odd_width(const ProductSizes& sizes, Tiling& tiling, int64_t widest_usual, int64_t groups) {
  constexpr double kLeastGain = 1.15;
  constexpr double kLeastCyclesSaved = 500;
  constexpr int64_t kMostWaves = 2;
  Tiling next = tiling;
  next.box[kChannel] = round_up(tiling.width, kBlockColumns);
  const bool fills_gaps = tiling.rows() > kHalfRows && tile_count(sizes, tiling) <= groups &&
                          (tiling.width > widest_usual || 3 * tile_count(sizes, next) * next.boxes <= 2 * groups);
  tiling.cycles = tiling.cycles * (fills_gaps ? 1 : kLeastGain) + kLeastCyclesSaved;
  return tile_count(sizes, tiling) * tiling.boxes <= kMostWaves * groups;
}

std::vector<Tiling> tilings_at(const PixelProduct& product, const ProductSizes& sizes, int64_t groups, bool may_narrow,
                               bool shares_weights) {
  const int64_t steps = product.source().extents[kChannel].is_open() ? 1 : sizes.steps();
  const bool has_twins = sizes.matrices == 2;
  std::vector<int64_t> widths = widths_of(product, sizes, may_narrow);
  const int64_t widest_usual = widths.empty() ? 0 : std::ranges::max(widths);
  const std::vector<int64_t> odd = odd_widths(product, sizes, widths);
  widths.insert(widths.end(), odd.begin(), odd.end());
  std::vector<Tiling> tilings;
  for (const auto& [has_halo, most_rows] : {std::pair(false, 128), {false, 64}, {true, 128}, {true, 64}}) {
    const std::optional<Tiling> shape = with_best_box(
        sizes, {.width = kBlockColumns, .has_halo = has_halo, .box_bytes = kMostBoxBytes, .most_rows = most_rows});
    if (!shape) continue;
    for (const int64_t width : widths) {
      Tiling tiling = *shape;
      tiling.box[kChannel] = tiling.width = width;
      tiling.box_bytes = round_up(source_bytes(sizes, tiling), kPageBytes);
      tiling.step_bytes = step_bytes(sizes, width * sizes.matrices);
      tiling.slot_columns = slot_columns(product, width);
      tiling.shares_weights = (shares_weights || has_twins) && can_share_weights(product, sizes) &&
                              round_up(sizes.extents[kChannel], width) <= shared_columns(sizes);
      // Only that layout lets two matrices' columns follow each other in the ring.
      if (has_twins && (!tiling.shares_weights || width * 2 > kWidestTile)) continue;
      // An open product's function also serves more rows.
      tiling.splits_columns = !product.extents().is_open() && can_split_columns(sizes, tiling);
      choose_stages(sizes, steps, tiling);
      choose_boxes(sizes, tiling, groups);
      if (std::ranges::count(odd, width) == 0 || weigh_odd_width(sizes, tiling, widest_usual, groups))
        tilings.push_back(tiling);
    }
  }
  return tilings;
}

double least_cycles(const std::vector<Tiling>& tilings) {
  return tilings.empty() ? HUGE_VAL : std::ranges::min(tilings, {}, &Tiling::cycles).cycles;
}

/// Those of a product and its windows as two layers.
double cycles_apart(const PixelProduct& product, ProductSizes sizes, int64_t groups) {
  constexpr int64_t kCyclesPerLayer = 4000;
  const int64_t elements_per_cycle = sizes.windows.stride == 1 ? 4 : 7;
  sizes.windows = {};
  const int64_t windows = kCyclesPerLayer + element_count(product.extents()).typical() / groups / elements_per_cycle;
  return least_cycles(tilings_at(product, sizes, groups, true, false)) + static_cast<double>(windows);
}

/// From the typical size to the ends of a class of two dimensions. Rows of tokens come most often in powers of two.
std::vector<ProductSizes> sample_sizes(const PixelProduct& product) {
  const bool has_tokens = !product.is_conv();
  std::vector<ProductSizes> samples;
  for (const double factor :
       has_tokens ? std::vector<double>{0.125, 0.25, 0.5, 1, 2, 4, 8} : std::vector<double>{0.125, 1.0 / 3, 3, 8}) {
    samples.push_back(product.sizes([&](Extent extent) {
      const double scaled = static_cast<double>(extent.typical()) * factor;
      const double size = std::ceil(has_tokens ? std::exp2(std::round(std::log2(scaled))) : scaled);
      return std::clamp(static_cast<int64_t>(size), extent.range().low, extent.range().high);
    }));
  }
  return samples;
}

}  // namespace

bool is_sliced(const ProductSizes& sizes) {
  return sizes.diagonal != 0 && sizes.diagonal <= kSliceChannels && sizes.type == DataType::F16;
}

int64_t slice_bytes(const ProductSizes& sizes, int64_t width) {
  if (sizes.right_form == records::RIGHT_PACKED) return (is_sliced(sizes) ? kSliceChannels : width) * kSliceBytes;
  return sizes.right_form == records::RIGHT_BY_COLUMN ? kSliceBytes : kSliceChannels * kRowBytes;
}

bool can_share_weights(const PixelProduct& product, const ProductSizes& sizes) {
  constexpr int64_t kMostWeights = int64_t{1} << 30;
  const int64_t columns = shared_columns(sizes);
  return sizes.right_form == records::RIGHT_PACKED && sizes.diagonal == 0 && !is_byte(sizes.type) &&
         !product.stages_bytes() && columns * kRowBytes <= UINT16_MAX * kStepUnitBytes &&
         sizes.groups * columns * sizes.steps() <= kMostWeights / kRowBytes;
}

std::vector<Tiling> hopper_tilings(const PixelProduct& product, int64_t groups, bool shares_weights) {
  // An open product may turn out large, and with shared weights its width can follow its sizes.
  const bool is_open = product.extents().is_open();
  const ProductSizes sizes = product.typical_sizes();
  std::vector<Tiling> tilings = tilings_at(product, sizes, groups, !is_open, is_open || shares_weights);
  if (sizes.has_windows() && least_cycles(tilings) > cycles_apart(product, sizes, groups)) tilings.clear();
  return tilings;
}

Tiling refitted_on_hopper(const Tiling& tiling, const ProductSizes& sizes, int64_t groups) {
  // Its own box serves any sizes.
  std::vector tilings{tiling};
  for (const int64_t most_rows : {128, 64}) {
    Tiling other = tiling;
    other.most_rows = most_rows;
    if (const std::optional<Tiling> best = with_best_box(sizes, other)) tilings.push_back(*best);
  }
  for (Tiling& one : tilings) choose_boxes(sizes, one, groups);
  return std::ranges::min(tilings, {}, &Tiling::cycles);
}

std::vector<Tiling> alternatives_on_hopper(const Tiling& tiling, const PixelProduct& product, int64_t groups) {
  // Each function takes time to build.
  constexpr double kLeastGain = 1.2;
  std::vector<Tiling> alternatives;
  if (!product.extents().is_open() || tiling.tail_columns != 0 || product.typical_sizes().groups > 1)
    return alternatives;
  const std::vector<ProductSizes> samples = sample_sizes(product);
  const auto cycles_of = [&](const Tiling& one) {
    std::valarray<double> cycles(samples.size());
    std::ranges::transform(samples, std::begin(cycles),
                           [&](const ProductSizes& sizes) { return refitted_on_hopper(one, sizes, groups).cycles; });
    return cycles;
  };
  std::vector<std::pair<Tiling, std::valarray<double>>> candidates;
  for (const ProductSizes& sizes : samples) {
    const bool may_narrow = sizes.extents < product.typical_sizes().extents;
    std::vector<Tiling> tilings = tilings_at(product, sizes, groups, may_narrow, true);
    std::erase_if(tilings, [](const Tiling& other) { return !other.shares_weights; });
    const auto best = std::ranges::min_element(tilings, {}, &Tiling::cycles);
    if (best != tilings.end()) candidates.emplace_back(*best, cycles_of(*best));
  }
  // Of those that gain enough at some size, the next is the one that gains the most over all sizes.
  for (std::valarray<double> least = cycles_of(tiling);;) {
    std::erase_if(candidates, [&](const auto& one) { return (least / one.second).max() <= kLeastGain; });
    if (candidates.empty()) return alternatives;
    const auto [best, cycles] = std::ranges::min(candidates, {}, [&](const auto& one) {
      return (one.second / least).apply([](double share) { return std::min(share, 1.0); }).sum();
    });
    alternatives.push_back(best);
    std::ranges::transform(least, cycles, std::begin(least), std::ranges::min);
  }
}

std::string_view objection_on_hopper(const Graph& graph, ValueId product, int /*capability*/) {
  const Contraction problem(graph, product);
  const bool has_groups = graph[product].is<Conv>() && problem.batches() > 1 && !has_small_groups(graph, product);
  const int64_t least = least_width(graph[product].precision == Precision::Int8);
  return has_groups && exact_widths(problem.columns(), least).empty() ? "no tile is as wide as its groups" : "";
}

// The first product's results stay in registers, so a tile must have all their columns. What that saves is their way
// to memory and back, which counts only where they are narrow and many.
bool add_tail_on_hopper(Tiling& tiling, const PixelProduct& first, const PixelProduct& tail, int64_t groups) {
  constexpr int64_t kWidest = 2 * kBlockColumns;
  constexpr int64_t kMostTailColumns = 1024;
  const ProductSizes sizes = first.typical_sizes();
  const int64_t columns = tail.typical_sizes().extents[kChannel];
  const bool has_bytes = is_byte(sizes.type);
  const bool has_types = has_bytes
                             ? first.stages_bytes() && tail.stages_bytes()
                             : sizes.type == DataType::F16 && tail.type() == DataType::F16 && !tail.stages_bytes();
  const bool has_all_columns = sizes.groups == 1 && sizes.diagonal == 0 && tiling.width == sizes.extents[kChannel] &&
                               tiling.width % kBlockColumns == 0 && tiling.width <= kWidest;
  const bool fills_slots =
      columns % kBlockColumns == 0 && columns <= kMostTailColumns && tail.result() && tail.result()->block == 0;
  if (!has_types || !has_all_columns || !fills_slots || tiling.rows() <= kHalfRows ||
      tile_count(sizes, tiling) * tiling.boxes <= groups) {
    return false;
  }
  tiling.tail_columns = columns;
  tiling.tail_width = columns % kWidest == 0 ? kWidest : kBlockColumns;
  tiling.slot_columns = slot_columns(tail, tiling.tail_width);
  choose_boxes(sizes, tiling, groups);
  return true;
}

}  // namespace infer
