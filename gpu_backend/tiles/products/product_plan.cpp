#include "gpu_backend/tiles/products/product_plan.hpp"

#include <algorithm>
#include <bit>

#include "gpu_backend/tiles/products/strip_tiling.hpp"

namespace infer {
namespace {

std::optional<SizedTensor> sized(const std::optional<BoxedTensor>& tensor, SymbolValues values) {
  return tensor ? std::optional(SizedTensor(*tensor, values)) : std::nullopt;
}

records::Place corner_of(const Box& box, int32_t origin) {
  const auto low = [&](int axis) { return static_cast<int32_t>(box.at(axis).low); };
  return {low(kChannel), low(kX), low(kImage), low(kY), origin};
}

/// Also tells the set which function runs it.
Tiling tiling_for(const ProductPlan& plan, const ProductSizes& sizes, TileSet& set) {
  const Tiling& tiling = plan.tiling;
  if (!plan.product.extents().is_open()) return tiling;
  if (tiling.strip != 0)
    return strip_tiling(sizes, tiling.width, tiling.strip, plan.architecture->strips, plan.groups).value_or(tiling);
  Tiling best = plan.architecture->products.refitted(tiling, sizes, plan.groups);
  for (size_t which = 0; which < plan.alternatives.size(); ++which) {
    const Tiling other = plan.architecture->products.refitted(plan.alternatives[which], sizes, plan.groups);
    if (other.cycles >= best.cycles) continue;
    best = other;
    set.alternative = which;
  }
  return best;
}

/// Each wave would fetch weights that outgrow the cache anew. So all rows are done for so many columns at a time.
int64_t panel_columns(const ProductSizes& sizes, const Tiling& tiling, int64_t groups) {
  constexpr int64_t kCachedBytes = 16 << 20;
  const int64_t columns = sizes.extents[kChannel];
  if (sizes.right_form != records::RIGHT_PACKED || sizes.groups > 1 || tile_count(sizes, tiling) <= groups)
    return columns;
  const int64_t most_tiles = std::max<int64_t>(kCachedBytes / (sizes.steps() * tiling.step_bytes), 1);
  return even_part(ceil_div(columns, tiling.width), most_tiles) * tiling.width;
}

class ProductCutter {
 public:
  ProductCutter(const ProductPlan& plan, SymbolValues values)
      : product_(plan.product),
        last_(plan.last()),
        sizes_(product_.sizes_at(values)),
        tiling_(tiling_for(plan, sizes_, set_)),
        panel_columns_(panel_columns(sizes_, tiling_, plan.groups)),
        source_(product_.source(), values),
        second_source_(sized(product_.second_source(), values)),
        right_(sized(product_.right(), values)),
        result_(sized(last_.result(), values)),
        other_(sized(plan.epilogue.other, values)),
        kept_(plan.epilogue.kept),
        accesses_(accesses_at(plan.epilogue.accesses, values)),
        window_accesses_(accesses_at(plan.epilogue.window_accesses, values)) {
    describe_layer(plan.epilogue);
    describe_results(plan.epilogue);
    describe_loads();
    tile_.is_eager = has_many_waves(tile_count(sizes_, tiling_), plan.groups) ? 1 : 0;
  }

  TileSet cut() && {
    set_.tiles.reserve(tile_count(sizes_, tiling_));
    const int64_t columns = sizes_.extents[kChannel];
    for (int64_t first = 0; first < columns; first += panel_columns_)
      add_panel({first, std::min(first + panel_columns_, columns) - 1});
    // Strips would report the overflows of pixels outside.
    if (tiling_.strip == 0 && !set_.tiles.empty()) add_rehearsal();
    return std::move(set_);
  }

 private:
  /// It sums one entry of zeros.
  void add_rehearsal() {
    own_.stages /= source_loads(sizes_, tiling_) / own_.loads_in_entry;
    own_.loads_deep = own_.loads_down = own_.loads_across = 1;
    own_.chunks = own_.loads_in_entry;
    own_.source.origin = kOriginOfZeros;
    own_.second_channel = 0;
    own_.prefetches_weights = 0;
    set_own(tile_, own_);
    tile_.results.first.x = static_cast<int32_t>(std::max(sizes_.extents[kX], coverage(sizes_, kX).range.high + 1));
    tile_.results.boxes = 1;
    set_.rehearsal = tile_;
  }

  void add_panel(Range columns) {
    // In the order of memory, so that the tiles which a later one waits for are neighbours in the list.
    constexpr std::array kOrder{kImage, kY, kX, kChannel};
    std::array<Coverage, 4> all{{{columns}}};
    for (const int axis : {kX, kImage, kY}) all.at(axis) = coverage(sizes_, axis);
    BoxSize size = tiling_.box;
    size[kX] *= tiling_.boxes;
    Shape counts{sizes_.batches / sizes_.groups};
    for (const int axis : kOrder) counts.push_back(all.at(axis).count(size.at(axis)));
    counts.push_back(sizes_.groups);

    Shape numbers(counts.size());
    do {
      Box box;
      for (size_t which = 1; const int axis : kOrder) box.at(axis) = all.at(axis).part(size.at(axis), numbers[which++]);
      add_tile(box, numbers.front() * sizes_.groups + numbers.back());
    } while (next_position(numbers, counts));
  }

  int64_t slot_row_bytes() const { return tiling_.slot_columns * (product_.stages_bytes() ? 1 : 2); }
  bool has_tail() const { return tiling_.tail_width != 0; }
  /// Of one step's packed weights.
  int64_t column_bytes() const { return sizes_.slices * kSliceBytes; }

  void describe_layer(const Epilogue& epilogue) {
    BoxSize steps{};
    std::ranges::transform(sizes_.slides, steps.begin(), &Sliding::stride);
    if (tiling_.has_halo) steps[kX] = steps[kY] = 1;
    source_.map(set_, records::SOURCE_MAP, source_box(sizes_, tiling_), tiling_.row_bytes(), steps);
    if (second_source_) second_source_->map(set_, records::RIGHT_MAP, tiling_.box, kRowBytes, steps);
    const int64_t right_rows = sizes_.right_form == records::RIGHT_BY_COLUMN ? tiling_.width : kBlockColumns;
    if (right_) right_->map(set_, records::RIGHT_MAP, {1, right_rows, 1, 1});
    if (result_) result_->map(set_, records::RESULT_MAP, tiling_.box, slot_row_bytes());
    if (other_) other_->map(set_, records::OTHER_MAP, tiling_.box, slot_row_bytes());
    for (records::TensorMap& map : set_.layer.maps) map.is_plain = tiling_.strip != 0 ? 1 : 0;
    std::ranges::transform(epilogue.vectors, tile_.vectors, &Epilogue::Vector::first_byte);
    std::ranges::copy(epilogue.numbers, set_.layer.numbers);
    set_.layer.columns = has_tail() ? tiling_.tail_columns : sizes_.extents[kChannel];
    set_.layer.tail_bytes = tiling_.tail_width * tiling_.width * size_of(sizes_.type);
    set_.layer.tail_parts = has_tail() ? tiling_.tail_columns / tiling_.tail_width : 0;
    std::copy(sizes_.extents.begin() + kX, sizes_.extents.end(), set_.layer.ends);
  }

  void describe_results(const Epilogue& epilogue) {
    records::Results& results = tile_.results;
    results.other_bytes = other_ ? tiling_.rows() * slot_row_bytes() : 0;
    results.box_width = tiling_.box[kX];
    results.slots = ceil_div(has_tail() ? tiling_.tail_columns : tiling_.width, tiling_.slot_columns);
    results.slot_columns = tiling_.slot_columns;
    results.vectors = epilogue.vectors.size();
    results.is_staged = result_ ? 1 : 0;
    const std::optional<BoxedTensor>& result = last_.result();
    if (result && result->block != 0) results.block_shift = std::countr_zero<uint64_t>(result->block);
  }

  void describe_loads() {
    const Sliding& across = sizes_.slides[kX];
    const Sliding& down = sizes_.slides[kY];
    own_.chunks = sizes_.chunks;
    own_.chunk_channels = sizes_.slices * kSliceBytes / size_of(product_.type());
    if (second_source_) own_.second_channel = static_cast<int64_t>(product_.source().extents[kChannel]);
    own_.stages = sizes_.steps() / tiling_.stage_steps();
    own_.stage_bytes = tiling_.stage_steps() * tiling_.step_bytes;
    // A tile that has all the columns finds its steps side by side.
    if (tiling_.shares_weights && (tiling_.width < shared_columns(sizes_) || sizes_.matrices == 2)) {
      own_.step_length = tiling_.step_bytes / sizes_.matrices / kStepUnitBytes;
      own_.step_pitch = shared_columns(sizes_) * column_bytes() / kStepUnitBytes;
    }
    own_.source_bytes = source_bytes(sizes_, tiling_);
    own_.box_bytes = tiling_.box_bytes;
    own_.rows = tiling_.rows();
    // All the workers share out strips and split columns, and take a tail's weights.
    own_.halves = tiling_.strip != 0 || has_tail() || tiling_.splits_columns ? 2 : ceil_div(tiling_.rows(), kHalfRows);
    own_.loads_deep = sizes_.slides[kImage].taps;
    own_.dilation_deep = sizes_.slides[kImage].dilation;
    own_.group_bytes = 8 * kRowBytes;
    if (tiling_.has_halo) {
      const BoxSize loaded = source_box(sizes_, tiling_);
      own_.loads_across = own_.loads_down = own_.loads_in_entry = 1;
      own_.steps_across = across.taps;
      own_.steps_down = down.taps;
      if (tiling_.box[kX] == 8 || tiling_.strip != 0) own_.group_bytes = loaded[kX] * tiling_.row_bytes();
      own_.row_bytes = down.dilation * loaded[kImage] * loaded[kX] * tiling_.row_bytes();
    } else {
      own_.loads_across = across.taps;
      own_.loads_down = down.taps;
      own_.dilation_across = across.dilation;
      own_.dilation_down = down.dilation;
      own_.steps_across = 1;
      own_.steps_down = own_.loads_in_entry = tiling_.stage_down;
      own_.row_bytes = tiling_.box_bytes;
    }
    own_.box_advance = tiling_.box[kX] * across.stride;
    own_.box_images = tiling_.box[kImage];
    own_.right_form = sizes_.right_form;
    if (sizes_.matrices == 2) own_.right_form = records::RIGHT_TWINS;
    if (has_tail()) own_.right_form = records::RIGHT_WITH_TAIL;
    own_.keeps_weights = tiling_.keeps_weights ? 1 : 0;
  }

  /// What a box of results is summed from.
  Box source_of(const Box& box) const {
    Box source;
    const int64_t channel = sizes_.diagonal != 0 ? box[kChannel].low : 0;
    source[kChannel] = {channel, channel + int64_t{own_.chunks} * own_.chunk_channels - 1};
    for (const int axis : {kX, kImage, kY}) {
      const Sliding& slide = sizes_.slides.at(axis);
      source.at(axis) = {box.at(axis).low * slide.stride - slide.pad,
                         box.at(axis).high * slide.stride - slide.pad + slide.halo()};
    }
    return source;
  }

  void add_tile(Box box, int64_t batch) {
    const Box source = source_of(box);
    const int64_t column = batch % sizes_.groups * sizes_.extents[kChannel] + box[kChannel].low;
    own_.source = corner_of(source, source_.origin(batch));
    own_.batch = batch;
    own_.right_origin = right_ ? right_->origin(batch) : 0;
    tile_.weights = column / tiling_.width * own_.stages * own_.stage_bytes / sizes_.matrices;
    if (own_.step_pitch != 0)
      own_.right_origin = box[kChannel].low * column_bytes() / kOriginBytes * (1 - sizes_.steps());
    // The first tiles to use some weights fetch them all from memory while they wait for their input, if
    // the cache has room.
    const bool is_first = box[kX].low <= 0 && box[kImage].low == 0 && box[kY].low <= 0 && batch < sizes_.groups;
    own_.prefetches_weights = is_first && !right_ && panel_columns_ >= sizes_.extents[kChannel] ? 1 : 0;
    set_own(tile_, own_);
    tile_.results.first = corner_of(box, result_ ? result_->origin(batch) : 0);
    tile_.results.other_origin = other_ ? other_->origin(batch) : 0;
    tile_.results.first_column = column;
    tile_.results.boxes = ceil_div(box[kX].high + 1 - box[kX].low, tiling_.box[kX]);
    set_.tiles.push_back(tile_);

    source_.touch(set_, source, batch);
    if (second_source_) second_source_->touch(set_, source, batch);
    if (right_) {
      const bool is_by_column = sizes_.right_form == records::RIGHT_BY_COLUMN;
      right_->touch(set_, is_by_column ? Box{source[kChannel], box[kChannel]} : Box{box[kChannel], source[kChannel]},
                    batch);
    }
    touch_results(box, batch);
  }

  Box windows_in(Box box) const {
    const WindowSizes& windows = sizes_.windows;
    box[kChannel] = {box[kChannel].low / windows.channels(), box[kChannel].high / windows.channels()};
    for (const int axis : {kX, kY}) {
      const auto [low, high] = box.at(axis);
      const int64_t pad = windows.pads.at(axis);
      box.at(axis) = {low > 0 ? (low + pad) / windows.stride : 0, (high + pad + 1 - windows.size) / windows.stride};
    }
    return box;
  }

  void touch_results(Box box, int64_t batch) {
    if (sizes_.has_windows()) {
      set_.touch(window_accesses_, windows_in(box));
      for (const int axis : {kX, kY}) box.at(axis).low = std::max<int64_t>(box.at(axis).low, 0);
    }
    if (has_tail()) box[kChannel] = {0, tiling_.tail_columns - 1};
    if (result_) result_->touch(set_, box, batch);
    if (other_) other_->touch(set_, box, batch);
    if (kept_) set_.touch(kept_->rows, {box[kX].low * kept_->columns, (box[kX].high + 1) * kept_->columns - 1});
    const Range pairs{box[kChannel].low / 2, box[kChannel].high / 2};
    set_.touch(accesses_, std::array{pairs, box[kX], box[kImage], box[kY], Range{batch, batch}});
  }

  const PixelProduct& product_;
  const PixelProduct& last_;
  TileSet set_;
  ProductSizes sizes_;
  Tiling tiling_;
  int64_t panel_columns_;
  SizedTensor source_;
  std::optional<SizedTensor> second_source_;
  std::optional<SizedTensor> right_;
  std::optional<SizedTensor> result_;
  std::optional<SizedTensor> other_;
  std::optional<Epilogue::Kept> kept_;
  std::vector<Access> accesses_;
  std::vector<Access> window_accesses_;
  records::Tile tile_{};
  records::ProductTile own_{};
};

}  // namespace

TileSet cut_tiles(const ProductPlan& plan, SymbolValues values) { return ProductCutter(plan, values).cut(); }

}  // namespace infer
