#include "gpu_backend/tiles/machine/tile_layer.hpp"

#include <algorithm>

#include "gpu_backend/kernel_failure.hpp"

namespace infer {

void TileSet::touch(ValueId value, Range offsets) {
  std::vector<std::optional<Range>>& footprint = footprints[value];
  footprint.reserve(tiles.capacity());
  footprint.resize(tiles.size());
  const Range known = footprint.back().value_or(offsets);
  footprint.back() = {std::min(known.low, offsets.low), std::max(known.high, offsets.high)};
}

void TileSet::touch(std::span<const Access> accesses, std::span<const Range> variables) {
  for (const auto& [value, offset, width] : accesses) {
    const Range starts = offset.range(variables);
    touch(value, {starts.low, starts.high + width - 1});
  }
}

const TileLayer& TileLayer::serving(SymbolValues values) const {
  const auto found =
      std::ranges::find_if(stand_ins, [&](const StandIn& one) { return one.rows.at(values) <= one.most_rows; });
  return found != stand_ins.end() ? *found->layer : *this;
}

TileSet TileLayer::cut(SymbolValues values) const {
  TileSet set = std::visit([&](const auto& own) { return cut_tiles(*own, values); }, serving(values).plan);
  if (!is_rehearsed) set.rehearsal.reset();
  return set;
}

void take_pointers_from_layer(Snippet& snippet, const Graph& graph, const Region& region) {
  std::string declarations;
  for (int which = 0; const auto& [type, name] : pointers_of(graph, region)) {
    declarations += fmt::format("{0} const {1} = ({0})layer->pointers[{2}]; ", type, name, which++);
  }
  for (size_t which = 0; which < snippet.symbols.size(); ++which) {
    declarations += fmt::format("const uint size{0} = layer->sizes[{0}]; ", which);
  }
  for (size_t which = 0; which < snippet.numbers.size(); ++which) {
    declarations += fmt::format("const uint number{} = layer->sizes[{}]; ", which, snippet.symbols.size() + which);
  }
  const records::Layer room{};
  if (snippet.symbols.size() > std::size(room.sizes) || region.inputs.size() >= std::size(room.pointers)) {
    throw KernelFailure(kTileMachineName, "has no room for a layer's operands");
  }
  snippet.definitions["DECLARE_POINTERS"] = declarations;
}

std::vector<Access> varying_accesses(const Graph& graph, std::vector<Access> accesses) {
  std::erase_if(accesses, [&](const Access& access) {
    return graph[access.value].is_constant || graph[access.value].is<Input>();
  });
  return accesses;
}

std::vector<Access> accesses_at(std::vector<Access> accesses, SymbolValues values) {
  for (Access& access : accesses) access.offset = access.offset.at(values);
  return accesses;
}

}  // namespace infer
