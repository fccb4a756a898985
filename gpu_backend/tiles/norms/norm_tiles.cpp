#include <algorithm>
#include <bit>
#include <numeric>
#include <set>

#include "embedded/norm_moments.hpp"
#include "embedded/norm_record.hpp"
#include "embedded/norm_tile.hpp"
#include "gpu_backend/tiles/families.hpp"
#include "gpu_backend/tiles/norms/norm_plan.hpp"

namespace infer {

namespace records {
#include "gpu_backend/tiles/norms/norm_record.cl"
}  // namespace records

namespace {

constexpr int64_t kRunChannels = 8;
/// Of the moments that a tile hands its team for one group.
constexpr int64_t kMomentBytes = 16;

const auto kNormKind = std::make_shared<const TileKind>(TileKind{"norm", {kNormRecordSource}});

int64_t most_members(const ImageNorm& norm, const NormTiling& tiling) {
  return ceil_div(norm.pixels, tiling.pixels()).range().high;
}

/// In cycles of a multiprocessor.
int64_t estimated_time(const Extents& shape, const ImageNorm& norm, const NormTiling& tiling, int64_t groups) {
  constexpr int64_t kCyclesPerTile = 4000;
  constexpr int64_t kCyclesPerRound = 200;
  constexpr int64_t kCyclesPerExchange = 500;
  const int64_t team = ceil_div(norm.pixels.typical(), tiling.pixels());
  const int64_t teams = shape[0].typical() * shape[1].typical() / (tiling.runs * kRunChannels);
  // A narrow slab uses little of each line of memory that it touches.
  const int64_t round = kCyclesPerRound + 2 * kCyclesPerRound / tiling.runs;
  const int64_t exchange = team > 1 ? kCyclesPerExchange + team * tiling.groups / 2 : 0;
  return ceil_div(teams * team, groups) * (kCyclesPerTile + tiling.rounds * round + exchange);
}

/// Memory comes in sectors of 32 bytes, and from beyond the cache in lines of 128. Rather than use a part of each, a
/// large norm is better off in several layers.
int64_t narrowest_slab(const Extents& shape) {
  constexpr int64_t kFewElements = 1 << 20;
  constexpr int64_t kCachedElements = 8 << 20;
  const int64_t elements = element_count(shape).typical();
  if (elements <= kFewElements) return kRunChannels;
  return elements <= kCachedElements ? 2 * kRunChannels : kBlockColumns;
}

/// Nothing, if no team that runs together can hold whole groups of an image.
std::optional<NormTiling> best_tiling(const Graph& graph, const ImageNorm& norm, const DeviceInfo& device) {
  // A worker holds a few of its team's moments at once.
  constexpr int64_t kMostMoments = 8 * kWorkers;
  const Extents& shape = graph[norm.result].shape;
  const int64_t channels = shape[1].typical();
  const int64_t step = std::lcm(norm.group_channels, kRunChannels);
  const int64_t most_rounds = architecture_of(device).scratch.registers / kRunChannels;
  std::optional<NormTiling> best;
  int64_t least = 0;
  for (int64_t slab = round_up(std::min(narrowest_slab(shape), channels), step);
       slab <= std::min(kWorkers * kRunChannels, kWorkers * norm.group_channels); slab += step) {
    const int64_t runs = slab / kRunChannels;
    for (int64_t rounds = 1; channels % slab == 0 && rounds <= most_rounds; ++rounds) {
      const NormTiling tiling{runs, slab / norm.group_channels, kWorkers / runs, rounds};
      const int64_t team = most_members(norm, tiling);
      if (team > device.compute_units || team * tiling.groups > kMostMoments) continue;
      const int64_t time = estimated_time(shape, norm, tiling, tile_groups(device));
      if (best && time >= least) continue;
      best = tiling;
      least = time;
    }
  }
  return best;
}

/// Writes OWN(normalize).
class NormWriter {
 public:
  NormWriter(const Problem& problem, const ImageNorm& norm, int64_t rounds)
      : graph_(problem.graph), norm_(norm), emitter_(problem.graph, problem.region, accuracy_for(problem)) {
    const Extents& shape = graph_[norm.result].shape;
    SourceWriter& source = emitter_.source();
    const Index image = source.variable("own->image", shape[0]);
    const Index run = source.variable("run", shape[1] / kRunChannels);
    for (int64_t round = 0; round < rounds; ++round) {
      Coordinates position =
          unflatten(source.variable(fmt::format("pixels[{}]", round), norm.pixels), {shape.begin() + 2, shape.end()});
      position.insert(position.begin(), {image, 0});
      for (int64_t channel = 0; channel < kRunChannels; ++channel) {
        position[1] = run * kRunChannels + channel;
        results_.push_back({position});
        rows_.push_back({norm.reshape ? substitute(graph_[*norm.reshape].as<View>()->source, position) : position});
      }
    }
  }

  std::string write() {
    SourceWriter& source = emitter_.source();
    source.line("const float values[ROUNDS][8] = {{{}}};",
                fmt::join(emitter_.values(graph_[norm_.sum].inputs[0], rows_), ", "));
    loads_runs_ = std::ranges::any_of(emitter_.accesses(), [](const Access& load) { return load.width > 1; });
    fetch_factors();
    source.line("float2 moments[CELLS];");
    source.line("OWN(find_moments)(scratch, progress, layer, own, values, moments);");
    bind_statistics();
    // No compiler moves a load past a store, so all the values come first.
    emitter_.values(norm_.result, results_);
    emitter_.store(results_);
    return fmt::format(
        "INLINE void OWN(normalize)(__local OWN(Scratch) * scratch, const Progress* progress, __global const Layer* "
        "layer, const NormTile* own, uint run, const uint pixels[ROUNDS], PARAMETERS) {{\n{}}}\n",
        source.text());
  }

  /// Whether a run's channels lie side by side in its input.
  bool loads_runs() const { return loads_runs_; }
  const std::vector<Access>& accesses() const { return emitter_.accesses(); }

 private:
  /// Gains and the like arrive while the moments are merged.
  void fetch_factors() {
    for (const ValueId member : norm_.members) {
      const Points& points = norm_.reshape && member > *norm_.reshape ? results_ : rows_;
      for (const ValueId input : graph_[member].inputs) {
        if (!graph_[input].is_stored || std::ranges::binary_search(norm_.members, input)) continue;
        Points own;
        for (const Point& point : points) own.push_back({broadcast_position(point.position, graph_[input].shape)});
        if (own.front() == own.end()[-kRunChannels]) emitter_.values(input, own);
      }
    }
  }

  void bind_statistics() {
    SourceWriter& source = emitter_.source();
    const std::string length = source.define("float", fmt::format("(float)own->pixels * {}", norm_.group_channels));
    const ValueId centre = graph_[graph_[graph_[norm_.squares].inputs[0]].inputs[0]].inputs[1];
    std::set<Coordinates> known;
    for (int64_t which = 0; const Point& point : rows_) {
      const std::string moments = fmt::format("moments[{} / CELL_CHANNELS]", which++ % kRunChannels);
      const Coordinates row = broadcast_position(point.position, graph_[norm_.sum].shape);
      if (!known.insert(row).second) continue;
      emitter_.bind(norm_.sum, row, source.define("float", fmt::format("{}.x * {}", moments, length)));
      // The model may divide its sum by something other than the length.
      const std::string distance =
          source.define("float", fmt::format("{}.x - {}", moments, emitter_.values(centre, {{row}})[0]));
      emitter_.bind(norm_.squares, row,
                    source.define("float", fmt::format("{0}.y + {1} * {1} * {2}", moments, distance, length)));
    }
  }

  const Graph& graph_;
  const ImageNorm& norm_;
  Emitter emitter_;
  Points results_;  ///< A worker's, round by round.
  Points rows_;     ///< The same elements, in the shape of the rows.
  bool loads_runs_ = false;
};

/// Neighbouring workers take what lies side by side in the input. Those left over get a lane past the last.
void define_places(Snippet& snippet, bool along_runs) {
  snippet.definitions["LANE_OF(worker)"] =
      along_runs ? "((uint)(worker) / RUNS)" : "((worker) < LANES * RUNS ? (uint)(worker) % LANES : LANES)";
  snippet.definitions["RUN_OF(worker)"] = along_runs ? "((uint)(worker) % RUNS)" : "((uint)(worker) / LANES % RUNS)";
  snippet.definitions["WORKER_AT(lane, run)"] = along_runs ? "((lane) * RUNS + (run))" : "((run) * LANES + (lane))";
}

TileLayer norm_layer(const Problem& problem) {
  const auto& [graph, region, device, options] = problem;
  const ImageNorm norm = image_norm_in(graph, region).value();
  const NormTiling tiling = best_tiling(graph, norm, device).value();
  TileLayer layer{.kind = kNormKind, .snippet = snippet_with_operands(graph, region)};
  Snippet& snippet = layer.snippet;
  take_pointers_from_layer(snippet, graph, region);
  NormWriter writer(problem, norm, tiling.rounds);
  snippet.text = kNormMomentsSource + writer.write() + kNormTileSource;
  snippet.define("RUNS", tiling.runs);
  snippet.define("GROUPS", tiling.groups);
  snippet.define("LANES", tiling.lanes);
  snippet.define("ROUNDS", tiling.rounds);
  snippet.define("MOST_MEMBERS", most_members(norm, tiling));
  snippet.define("CELL_CHANNELS", std::gcd(norm.group_channels, kRunChannels));
  snippet.define("SHARERS", std::min<int64_t>(32, std::bit_floor<uint32_t>(kWorkers / tiling.groups)));
  define_places(snippet, writer.loads_runs());
  const Extents& shape = graph[region.root].shape;
  layer.plan = std::make_shared<const NormPlan>(NormPlan{shape[0], norm.pixels, shape[1].typical() / kRunChannels,
                                                         tiling, varying_accesses(graph, writer.accesses())});
  return layer;
}

}  // namespace

TileSet cut_tiles(const NormPlan& plan, SymbolValues values) {
  const NormTiling& tiling = plan.tiling;
  const std::vector<Access> accesses = accesses_at(plan.accesses, values);
  records::NormTile own{};
  own.pixels = plan.pixels.at(values);
  own.team = ceil_div(own.pixels, tiling.pixels());
  TileSet set{.runs_together = own.team > 1, .keeps_workspace = true};
  records::Tile tile{.runs_alone = 1, .results = kOwnAccesses};
  for (own.image = 0; own.image < plan.images.at(values); ++own.image) {
    for (own.first_run = 0; own.first_run < plan.runs; own.first_run += tiling.runs) {
      own.first_member = set.tiles.size();
      for (own.member = 0; own.member < own.team; ++own.member) {
        set_own(tile, own);
        set.tiles.push_back(tile);
        const int64_t first = own.member * tiling.pixels();
        std::vector ranges{Range{own.image, own.image}, Range{own.first_run, own.first_run + tiling.runs - 1}};
        ranges.resize(2 + tiling.rounds, {first, std::min<int64_t>(first + tiling.pixels(), own.pixels) - 1});
        set.touch(accesses, ranges);
      }
    }
  }
  set.workspace_bytes = std::ssize(set.tiles) * tiling.groups * kMomentBytes;
  return set;
}

bool suits_norm_tiles(const Graph& graph, const ImageNorm& norm, const DeviceInfo& device) {
  return graph[norm.sum].precision != Precision::F32 &&
         surely_less(element_count(graph[norm.result].shape), int64_t{1} << 29) && best_tiling(graph, norm, device);
}

std::vector<Configuration> norm_tiles(const Problem& problem) {
  const std::optional<ImageNorm> norm = image_norm_in(problem.graph, problem.region);
  if (!may_be_tiles(problem) || !norm || !suits_norm_tiles(problem.graph, *norm, problem.device)) return {};
  return {{.name = kNormTilesName, .generate = norm_layer}};
}

}  // namespace infer
