#include "tools/commands/run/table.hpp"

#include <algorithm>
#include <future>
#include <utility>

#include "engine/files/words.hpp"
#include "graph/data/strings.hpp"
#include "tools/commands/setup.hpp"
#include "tools/commands/sources.hpp"
#include "tools/inputs/input_file.hpp"
#include "tools/reports/reports.hpp"
#include "tools/results/score_sheet.hpp"
#include "tools/samples/batch_axes.hpp"
#include "tools/tables/table_reader.hpp"

namespace infer {
namespace {

constexpr int64_t kMostRowsAtOnce = 16384;
constexpr int64_t kMostCellsAtOnce = int64_t{1} << 22;

/// Takes the table out of the arguments: the only file, or the only one without a name.
std::optional<Argument> take_table(std::vector<Argument>& arguments) {
  const auto is_file = [](const Argument& argument) { return !argument.constant; };
  const auto is_unnamed = [](const Argument& argument) { return argument.name.empty(); };
  const int64_t unnamed = std::ranges::count_if(arguments, is_unnamed);
  if (unnamed != 1 && std::ranges::count_if(arguments, is_file) != 1) return std::nullopt;
  const auto found =
      unnamed == 1 ? std::ranges::find_if(arguments, is_unnamed) : std::ranges::find_if(arguments, is_file);
  const Argument table = *found;
  arguments.erase(found);
  // A pipe has no extension.
  const bool is_text = format_by_extension(table.file) == FileFormat::Text || extension_of(table.file).empty();
  return is_text && !is_folder(table.file) ? std::optional(table) : std::nullopt;
}

class TableJob {
 public:
  TableJob(const Model& model, const Options& options)
      : model_(model),
        options_(options),
        inputs_(with_shapes(model.inputs(), {options.shapes.shapes, options.shapes.dimensions})),
        outputs_(chosen_outputs(model, options.outputs)),
        arguments_(parse_arguments(options.inputs, names_of(inputs_))),
        table_(*take_table(arguments_)),
        columns_(column_inputs()),
        reader_(table_.file, columns_),
        sheet_(options.save, outputs_,
               options.labels.empty() ? std::vector<std::string>{} : read_lines(options.labels)),
        settings_(engine_options(model, options)) {
    Declarations others = inputs_;
    std::erase_if(others, [&](const auto& input) {
      return std::ranges::count(columns_, input.name, &PortDeclaration::name) > 0;
    });
    shared_ = load_sample(arguments_, {.inputs = others}).inputs;
  }

  TableReport run() {
    const std::optional<int64_t> fixed = fixed_rows();
    const int64_t most = fixed ? *fixed : (options_.shapes.batch ? *options_.shapes.batch : usual_rows());
    std::future<void> scoring;
    // One piece is read while the last is scored. All but a first are padded to one size, for which the kernels are
    // built.
    for (bool is_padded = fixed.has_value();; is_padded = true) {
      const StringScope strings;
      TableReader::Rows rows = reader_.read(most, is_padded);
      if (scoring.valid()) scoring.get();
      if (!engine_) engine_.emplace(model_, open_device(options_), settings_);
      if (rows.count == 0) break;
      scoring = std::async(std::launch::async | std::launch::deferred,
                           [this, piece = std::move(rows), kept = StringScope::keep()] { score(piece); });
    }
    sheet_.finish();
    return {engine_->device().info().name, options_.save, sheet_.rows()};
  }

 private:
  Declarations column_inputs() const {
    if (!table_.name.empty()) return {find_input(inputs_, table_.name)};
    Declarations columns = required_inputs(inputs_);
    std::erase_if(columns,
                  [&](const auto& input) { return std::ranges::count(arguments_, input.name, &Argument::name) > 0; });
    if (columns.empty()) throw UsageError("no input is left for {}", table_.file.string());
    for (const PortDeclaration& input : columns) {
      if (input.is_sequence) throw UsageError("a table cannot fill input \"{}\", a sequence or a map", input.name);
    }
    return columns;
  }

  std::optional<int64_t> fixed_rows() const {
    if (!std::ranges::all_of(columns_, has_row_axis)) return 1;
    for (const PortDeclaration& input : columns_) {
      if (input.shape && input.shape->front().extent) return std::max<int64_t>(*input.shape->front().extent, 1);
    }
    return std::nullopt;
  }

  /// Work on the host, such as on strings, hides a pipeline from the proof, so only a refuted model goes row by row.
  int64_t usual_rows() const {
    if (BatchAxes(columns_, outputs_).independence(model_, with_shared(reader_.example_row())) ==
        Independence::Refuted) {
      print_note("the model lets rows change one another's results, so they run one by one; --batch N runs N together");
      return 1;
    }
    return std::clamp<int64_t>(kMostCellsAtOnce / reader_.cells_in_a_row(), 1, kMostRowsAtOnce);
  }

  NamedTensors with_shared(NamedTensors inputs) const {
    inputs.insert(inputs.end(), shared_.begin(), shared_.end());
    return inputs;
  }

  void score(const TableReader::Rows& rows) {
    const StringScope strings;
    NamedTensors outputs;
    try {
      outputs = engine_->run(with_shared(rows.inputs));
    } catch (const UsageError& error) {
      throw UsageError("{}, lines {} to {}: {}", table_.file.string(), rows.first_line, rows.last_line, error.what());
    }
    for (NamedTensor& output : outputs) {
      if (options_.softmax && is_float(output.tensor.type())) output.tensor = probabilities(output.tensor);
    }
    sheet_.append(outputs, rows.count, rows.size);
  }

  const Model& model_;
  const Options& options_;
  Declarations inputs_;
  Declarations outputs_;
  std::vector<Argument> arguments_;  ///< Those beside the table.
  Argument table_;
  Declarations columns_;  ///< The inputs that the table fills.
  TableReader reader_;
  ScoreSheet sheet_;
  EngineOptions settings_;
  NamedTensors shared_;
  std::optional<Engine> engine_;
};

}  // namespace

bool scores_table(const Model& model, const Options& options) {
  if (!is_sheet_destination(options.save) || options.chunk || options.detect) return false;
  std::vector<Argument> arguments = parse_arguments(options.inputs, names_of(model.inputs()));
  return take_table(arguments).has_value();
}

Status score_table(const Model& model, const Options& options) {
  if (options.top != 0 || options.values || !options.expected.empty() || !options.carries.empty()) {
    throw UsageError("a table is scored without --top, --values, --expect and --carry");
  }
  protect_sources(model, options);
  print_report(TableJob(model, options).run(), options.json);
  return Status::Success;
}

}  // namespace infer
