#include "gpu_backend/tiles/machine/tile_program.hpp"

#include <algorithm>
#include <utility>

#include "embedded/progress.hpp"
#include "embedded/tile_records.hpp"
#include "embedded/warp_products.hpp"
#include "graph/error.hpp"

namespace infer {
namespace {

/// A macro that applies another to each number below `count`.
std::string each_number(std::string_view name, int count) {
  std::string macro = fmt::format("#define {}(apply)", name);
  for (int number = 0; number < count; ++number) macro += fmt::format(" apply({})", number);
  return macro + "\n";
}

}  // namespace

size_t place_in_ptx(const std::string& ptx, std::string_view text) {
  const size_t place = ptx.find(text);
  if (place == std::string::npos)
    throw DeviceError("the driver's program is not the expected PTX: it lacks \"{}\"", text);
  return place;
}

std::string edited_ptx(const Architecture& architecture, std::string ptx) {
  constexpr std::string_view kExit = "exit; // until edited";
  ptx.erase(place_in_ptx(ptx, kExit), kExit.size());
  return architecture.program.edit(std::move(ptx));
}

TileProgram tile_program(const Architecture& architecture, int capability, std::span<const TileLayer* const> layers,
                         int buffers) {
  // A plan's weights lie in one more buffer for each earlier plan that it borrows from. Its cached program should serve
  // whichever those were.
  constexpr int kBuffersAtATime = 16;
  TileProgram program{.buffers = static_cast<int>(round_up(buffers, kBuffersAtATime))};
  SnippetSet variants;
  std::vector<const TileKind*> kinds;
  const auto add = [&](const TileLayer& layer) {
    const auto kind = static_cast<int>(std::ranges::find(kinds, layer.kind.get()) - kinds.begin());
    if (kind == std::ssize(kinds)) kinds.push_back(layer.kind.get());
    TileProgram::Numbers& numbers = program.layers[&layer] = {variants.add(layer.snippet), kind};
    for (const Snippet& other : layer.alternatives) numbers.alternatives.push_back(variants.add(other));
  };
  for (const TileLayer* layer : layers) {
    add(*layer);
    for (const TileLayer::StandIn& other : layer->stand_ins) add(*other.layer);
  }

  std::string& source = program.source;
  source = prelude(capability) + fmt::format("#define WORKERS {}\n", kWorkers) +
           each_number("EACH_VARIANT", variants.size()) + each_number("EACH_BUFFER", program.buffers) +
           kTileRecordsSource + kProgressSource + kWarpProductsSource + architecture.program.start(layers);
  std::string loading_kinds = "#define EACH_LOADING_KIND(apply)";
  for (int number = 0; const TileKind* kind : kinds) {
    for (const std::string_view part : kind->sources) source += part;
    if (kind->has_loaders) loading_kinds += fmt::format(" apply({}, {})", number, kind->name);
    ++number;
  }
  source += variants.text() + loading_kinds + "\n" + architecture.program.end();
  return program;
}

}  // namespace infer
