#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "gpu_backend/codegen/source_writer.hpp"
#include "graph/analysis/region.hpp"

namespace infer {

/// Sums up to a 5x5 window are written out, so that all of their loads are in flight together.
inline constexpr int64_t kMostUnrolledSteps = 25;
/// Of a deeper convolution, each row of the window is written out, so that neighbouring pixels share their loads.
inline constexpr int64_t kWidestUnrolledWindow = 7;

/// An element that a kernel asks for. Where `guard` fails nothing is read, and the value is arbitrary.
struct Point {
  Coordinates position;
  Condition guard;

  std::strong_ordering operator<=>(const Point&) const = default;
};
using Points = std::vector<Point>;

/// A C name or literal for each of some points.
using Names = std::vector<std::string>;

/// The point at `position`, guarded by `guard` and by lying inside `shape`.
Point point_inside(Coordinates position, const Extents& shape, const Condition& guard = {});

/// The part of memory that generated code reads or writes, in terms of its variables.
struct Access {
  ValueId value;
  Index offset;
  int width;
};

/// How close functions such as exp must come.
enum class FunctionAccuracy {
  Full,
  OfHalves,  ///< To a half's precision, which NVIDIA's special function units give in an instruction or two.
};

/// Writes the statements that compute a region's values at given points, from the pointers `in0`, `in1` and so on to
/// the region's inputs, and that store its root at `out`. Every kernel family gets its loads, epilogue and stores here,
/// which is why fusions and layouts cost the families no code.
///
/// Points come in bundles. Neighbours in memory become one vector access, and a bundle shares each loop. A value is
/// computed once for each point while its name is in scope.
class Emitter {
 public:
  /// The graph and the region outlive the emitter.
  Emitter(const Graph& graph, const Region& region, FunctionAccuracy accuracy = FunctionAccuracy::Full);

  SourceWriter& source() { return source_; }

  Names values(ValueId value, const Points& points);
  /// The same, but zero where a guard fails.
  Names values_or_zero(ValueId value, const Points& points);
  /// Tells the emitter of a value that the kernel computes itself, such as a product's sum.
  /// `position` may be one in a shape that the value broadcasts to.
  void bind(ValueId value, const Coordinates& position, const std::string& name);

  /// Writes the root at each point whose guard holds.
  void store(const Points& points);
  /// Writes the root's storage from `offset` on, with zeros for the points whose guard fails: its padding.
  void store_padded(const Points& points, const Index& offset);

  /// Runs `body` for each step below `count`: written out, so that values are shared, if that is fixed and at
  /// most `most_unrolled` times, and else in a loop.
  void repeat(Extent count, int64_t most_unrolled, const std::function<void(const Index&)>& body);
  /// Declares a running total for each of `count` points.
  Names start_totals(DataType type, Scalar start, size_t count);

  const std::vector<Access>& accesses() const { return accesses_; }

 private:
  struct Known {
    std::string name;
    int depth;
  };

  Names compute(ValueId value, const Points& points);
  Names load(ValueId value, const Points& points);
  Names map(const Node& node, const Points& points);
  Names reorder(const Node& node, const Points& points);
  Names view(const Node& node, const Points& points);
  Names reduce(const Node& node, const Points& points);
  Names contract(ValueId product, const Points& points);
  Names concat(const Node& node, const Points& points);
  Names gather(const Node& node, const Points& points);

  Names broadcast_values(ValueId value, Points points);
  std::string choose(DataType type, const Condition& condition, const std::string& yes, const std::string& no);
  void write(const Names& names, const std::vector<Index>& offsets, const Points& guards);

  const Graph& graph_;
  const Region& region_;
  FunctionAccuracy accuracy_;
  SourceWriter source_;
  std::map<std::pair<ValueId, Point>, Known> known_;
  std::map<std::pair<ValueId, Coordinates>, std::string> bound_;
  std::vector<Access> accesses_;
};

}  // namespace infer
