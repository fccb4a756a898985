// Constants are computed once and stored, which would make weights of four bits eight times as large. This pass stores
// their codes instead, eight to a word, with a scale and a zero point for each block, and leaves the rest to the
// reader:
//
//     weight(line, step) = ((words(line, step / 8) >> step % 8 * 4 & 15) - zero_points(line, block)) * scales(line,
//     block)
//
// Lines are a MatMul's columns, or the rows of a table that is gathered from. These are ordinary maps and views that
// are not stored, so every kernel family can read them.

#include <algorithm>
#include <bit>
#include <map>
#include <memory>

#include "graph/analysis/four_bits.hpp"
#include "graph/builder/expressions.hpp"
#include "graph/builder/views.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace infer {
namespace {

using enum DataType;

constexpr int64_t kCodesInWord = 8;
/// Smaller weights save nothing worth their decoding, and the builder would fold it.
constexpr int64_t kFewestCodes = 1 << 14;
constexpr int64_t kShortestBlock = 16;

/// Finds the tensors that are stored for one matrix, and the expression that decodes them.
class Packer {
 public:
  /// Steps run along `axis`.
  Packer(Value matrix, int axis)
      : matrix_(matrix),
        builder_(matrix.builder()),
        axis_(axis),
        lines_(matrix.extent(1 - axis)),
        steps_(matrix.extent(axis)) {}

  std::optional<Value> decoded(const FourBitMatrix& form) const {
    int64_t block = form.zero_point ? block_of(*form.zero_point) : longest_block();
    for (const Place& scale : form.scales) block = std::min(block, block_of(scale));
    if (block < kShortestBlock) return std::nullopt;

    Value scales = builder_.scalar(matrix_.type(), 1.0);
    for (const Place& scale : form.scales) scales = scaled(cast(sampled(scale, block), matrix_.type()), scales);
    const Value weights = cast(codes(form.codes), matrix_.type()) - zero_points(form, block);
    return weights * spread(scales, block);
  }

  /// The matrix is codes itself.
  Value decoded() const {
    const Place place{matrix_.id(), coordinates_of(matrix_.shape())};
    return cast(cast(codes(place), I32) - bias_of(place), matrix_.type());
  }

 private:
  const Graph& graph() const { return builder_.graph(); }

  Coordinates position(const Place& place, const Index& line, const Index& step) const {
    return substitute(place.position, axis_ == 0 ? Coordinates{step, line} : Coordinates{line, step});
  }

  int64_t longest_block() const { return static_cast<int64_t>(std::bit_ceil<uint64_t>(steps_)); }

  /// The most steps, as a power of two, over which a value stays the same.
  int64_t block_of(const Place& place) const {
    const auto stays = [&](int64_t block) {
      const Index step = Index::variable(1, ceil_div(steps_, block)) * block + Index::variable(2, block);
      return std::ranges::none_of(position(place, Index::variable(0, lines_), step),
                                  [](const Index& index) { return index.depends_on(2); });
    };
    int64_t block = longest_block();
    while (block > 1 && !stays(block)) block /= 2;
    return block;
  }

  /// [lines, blocks]
  Value sampled(const Place& place, int64_t block) const {
    const Value source(builder_, place.value);
    if (source.size() == 1) return reshape(source, {});
    const int64_t blocks = ceil_div(steps_, block);
    return view(source, {lines_, blocks},
                {.source = position(place, Index::variable(0, lines_), Index::variable(1, blocks) * block)});
  }

  /// Stores [lines, blocks], and reads it in the matrix's shape.
  Value spread(Value stored, int64_t block) const {
    if (stored.node().is_literal()) return stored;
    builder_.graph()[stored.id()].is_stored = true;
    const Coordinates place = coordinates_of(matrix_.shape());
    const Coordinates source = broadcast_position(Coordinates{place[1 - axis_], place[axis_] / block}, stored.shape());
    return builder_.add(View{.source = source}, {stored}, stored.type(), matrix_.shape());
  }

  /// Signed codes are stored without a sign.
  int64_t bias_of(const Place& codes) const { return graph()[codes.value].type == I4 ? 8 : 0; }

  Value zero_points(const FourBitMatrix& form, int64_t block) const {
    const int64_t bias = bias_of(form.codes);
    if (!form.zero_point) return builder_.scalar(matrix_.type(), bias);
    const DataType type = has_four_bits(graph(), form.zero_point->value) ? I8 : matrix_.type();
    const Value given = cast(sampled(*form.zero_point, block), type);
    return cast(spread(bias == 0 ? given : given + bias, block), matrix_.type());
  }

  Value codes(const Place& place) const {
    const std::optional<Value> given = given_words(place);
    const Value words = spread(given ? *given : packed_words(place), kCodesInWord);
    const Value shifts = iota(builder_, matrix_.shape(), Index::variable(axis_, steps_) % kCodesInWord * 4);
    return map(Function::And, {map(Function::ShiftRight, {words, cast(shifts, U32)}), 15});
  }

  Value packed_words(const Place& place) const {
    // Lines start on 16 bytes.
    const int64_t words = round_up(ceil_div(steps_, kCodesInWord), 4);
    const Index step = Index::variable(1, words) * kCodesInWord + Index::variable(2, kCodesInWord);
    const Value fields = view({builder_, place.value}, {lines_, words, kCodesInWord},
                              {position(place, Index::variable(0, lines_), step), {{step, steps_}}});
    const Value shifts = cast(iota(builder_, {kCodesInWord}, Index::variable(0, kCodesInWord) * 4), U32);
    const Value unsigned_fields = cast(cast(fields, I32) + bias_of(place), U32);
    return reduce(Function::Add, map(Function::ShiftLeft, {unsigned_fields, shifts}), {2}, false);
  }

  /// The model's own bytes, if they are packed in this way already.
  std::optional<Value> given_words(const Place& place) const {
    const Value masked(builder_, place.value);
    if (!masked.node().is(Function::And) || !masked.input(0).node().is(Function::ShiftRight)) return std::nullopt;
    const Index line = Index::variable(0, lines_);
    const Index step = Index::variable(1, steps_);
    const auto operand = [&](size_t which) {
      const Value value = masked.input(0).input(which);
      const Place source = source_of(graph(), {value.id(), broadcast_position(place.position, value.shape())});
      const Node& node = graph()[source.value];
      return std::pair(node.as<Constant>(), flatten(position(source, line, step), node.shape));
    };
    const auto [bytes, offset] = operand(0);
    const auto [shifts, field] = operand(1);
    if (bytes == nullptr || shifts == nullptr || bytes->tensor.type() != U8) return std::nullopt;
    const int64_t pitch = bytes->tensor.size() / lines_;
    if (pitch % 4 != 0 || pitch * lines_ != bytes->tensor.size() || offset != line * pitch + step / 2 ||
        field != step % 2 || shifts->tensor.integers() != std::vector<int64_t>{0, 4}) {
      return std::nullopt;
    }
    const auto owner = std::make_shared<const Tensor>(bytes->tensor);
    return builder_.constant(Tensor(U32, {lines_, pitch / 4}, owner->bytes(), owner));
  }

  Value matrix_;
  Builder& builder_;
  int axis_;
  int64_t lines_;
  int64_t steps_;
};

std::optional<Value> packed_form(Value matrix, int axis) {
  if (!matrix.node().is_constant || matrix.rank() != 2 || matrix.shape().is_open()) return std::nullopt;
  if (matrix.size() < kFewestCodes) return std::nullopt;
  if (bits_of(matrix.type()) == 4 && !is_float(matrix.type())) return Packer(matrix, axis).decoded();
  const std::optional<FourBitMatrix> form = four_bit_matrix(matrix.builder().graph(), matrix.id());
  return form ? Packer(matrix, axis).decoded(*form) : std::nullopt;
}

Graph with_packed_operands(const Graph& graph) {
  std::map<std::pair<ValueId, size_t>, std::optional<Value>> forms;
  return rewrite(graph, [&](Value copy, ValueId) {
    if (copy.node().is_constant || !(copy.node().is<MatMul>() || copy.node().is<Gather>())) return copy;
    const size_t operand = copy.node().is<MatMul>() ? 1 : 0;
    const auto [form, is_new] = forms.try_emplace({copy.input(operand).id(), operand});
    if (is_new) form->second = packed_form(copy.input(operand), operand == 1 ? 0 : 1);
    return form->second ? with_input(copy, operand, *form->second) : copy;
  });
}

/// The bytes of `words`, in the shape of `table`.
Value as_bytes(Value words, const Extents& table) {
  const Index offset = flatten(coordinates_of(table), table);
  const Value shifts = cast(iota(words.builder(), table, offset % 4 * 8), U32);
  return cast(map(Function::ShiftRight, {view(words, table, {.source = unflatten(offset / 4, words.shape())}), shifts}),
              U8);
}

/// An embedding may be tied to the last layer's weights. It then reads their words, so that those are stored once.
Graph with_tied_tables(const Graph& graph) {
  using Bytes = std::pair<const std::byte*, size_t>;
  const auto bytes_of = [](const Tensor& tensor) { return Bytes(tensor.bytes().data(), tensor.bytes().size()); };
  std::map<Bytes, Tensor> words;
  for (const Node& node : graph.nodes) {
    if (node.is<Constant>() && node.type == U32)
      words.emplace(bytes_of(node.as<Constant>()->tensor), node.as<Constant>()->tensor);
  }
  std::map<Bytes, Value> stored;
  return rewrite(graph, [&](Value copy, ValueId original) {
    const Value data = graph[original].is<Gather>() ? copy.input(0) : copy;
    if (!data.node().is<Constant>() || data.type() != (data == copy ? U32 : U8)) return copy;
    const Bytes bytes = bytes_of(data.node().as<Constant>()->tensor);
    if (!words.contains(bytes)) return copy;
    if (!stored.contains(bytes)) stored.emplace(bytes, copy.builder().constant(words.at(bytes)));
    if (data != copy) return with_input(copy, 0, as_bytes(stored.at(bytes), data.shape()));
    return stored.at(bytes).shape() == copy.shape() ? stored.at(bytes) : copy;
  });
}

}  // namespace

Graph keep_packed(const Graph& graph) {
  Graph result = with_tied_tables(with_packed_operands(graph));
  for (Node& node : result.nodes) node.is_stored = node.is_stored || (node.is<Constant>() && !node.is_literal());
  return result;
}

}  // namespace infer
