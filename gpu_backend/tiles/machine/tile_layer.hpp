#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/snippet.hpp"
#include "gpu_backend/tiles/machine/records.hpp"

namespace infer {

/// What a KernelFailure calls the program of all tiles.
inline constexpr const char* kTileMachineName = "tiles";

/// The source that all tiles of one kind share.
struct TileKind {
  std::string name;
  std::vector<std::string> sources;
  /// They define NAME_of, NAME_load_sources, NAME_load_weights and NAME_idle, for Hopper's rings. The whole leader
  /// calls NAME_load_sources, which must `unblock` the tile.
  bool has_loaders = false;
};

/// A layer's tiles for one set of sizes.
struct TileSet {
  /// Each address, here and in the tiles, counts from the start of its value. The pointers are missing.
  records::Layer layer{};
  std::array<ValueId, records::MAPS> mapped{};
  /// They lack what only the whole launch can know: their numbers and their waits.
  std::vector<records::Tile> tiles;
  /// For each value that is not constant, the least and greatest offset that each tile touches. Its list ends with the
  /// last tile that does.
  std::map<ValueId, std::vector<std::optional<Range>>> footprints;
  /// A short tile that lies outside the result, and so writes nothing and waits for nothing. Running before the others,
  /// it brings their function's code into the cache.
  std::optional<records::Tile> rehearsal;
  std::optional<size_t> alternative;  ///< The one of its layer's that the workers run.
  bool ends_together = false;         ///< Its readers wait for all of these tiles.
  bool runs_together = false;         ///< Its tiles wait for each other.
  int64_t workspace_bytes = 0;        ///< Global memory in which the tiles hand each other partial results.
  bool keeps_workspace = false;       ///< No other layer writes there.

  // These widen the last tile's footprint.
  void touch(ValueId value, Range offsets);
  void touch(std::span<const Access> accesses, std::span<const Range> variables);
};

// Each kind of tile has a plan, which is plain data, and cuts it into tiles for a run's sizes.
struct ProductPlan;
struct AttentionPlan;
struct DotsPlan;
struct NormPlan;
struct QueriesPlan;
struct ResidentPlan;
struct RoutinePlan;
TileSet cut_tiles(const ProductPlan& plan, SymbolValues values);
TileSet cut_tiles(const AttentionPlan& plan, SymbolValues values);
TileSet cut_tiles(const DotsPlan& plan, SymbolValues values);
TileSet cut_tiles(const NormPlan& plan, SymbolValues values);
TileSet cut_tiles(const QueriesPlan& plan, SymbolValues values);
TileSet cut_tiles(const ResidentPlan& plan, SymbolValues values);
TileSet cut_tiles(const RoutinePlan& plan, SymbolValues values);

/// A region as tiles, which can share a launch with those of its neighbours.
struct TileLayer {
  std::shared_ptr<const TileKind> kind;
  /// Defines `void OWN(work)(WORK_PARAMETERS)`, the workers' part of a tile.
  Snippet snippet;
  std::vector<Snippet> alternatives;  ///< With the same operands, for some of the sizes.
  std::optional<ValueId> weights;
  std::optional<ValueId> second_weights;  ///< Those of a twin or a tail.
  std::vector<ValueId> vectors;
  int64_t vector_columns = 0;  ///< Of all the vectors, in one result slot.
  bool is_rehearsed = false;   ///< Its sets keep their `rehearsal`.
  std::variant<std::shared_ptr<const ProductPlan>, std::shared_ptr<const AttentionPlan>,
               std::shared_ptr<const DotsPlan>, std::shared_ptr<const QueriesPlan>, std::shared_ptr<const ResidentPlan>,
               std::shared_ptr<const RoutinePlan>, std::shared_ptr<const NormPlan>>
      plan;

  /// Tiles of another kind, which read the same weights, for the runs that have few rows.
  struct StandIn {
    Extent rows;
    int64_t most_rows;
    std::shared_ptr<const TileLayer> layer;
  };
  std::vector<StandIn> stand_ins;  ///< The first that has room serves.

  // These only evaluate, so any thread may call them, for any values that pass the plan's guards.
  /// Itself or a stand-in.
  const TileLayer& serving(SymbolValues values) const;
  TileSet cut(SymbolValues values) const;
};

/// Makes a snippet's DECLARE_POINTERS read the layer's record.
void take_pointers_from_layer(Snippet& snippet, const Graph& graph, const Region& region);

/// Those to values that an inference writes.
std::vector<Access> varying_accesses(const Graph& graph, std::vector<Access> accesses);
std::vector<Access> accesses_at(std::vector<Access> accesses, SymbolValues values);

/// Whether a layer has so many tiles that hiding the time of a claim matters more than sharing them out evenly.
inline bool has_many_waves(int64_t tiles, int64_t groups) { return tiles > 3 * groups; }

}  // namespace infer
