#include "tools/results/collection.hpp"

#include <algorithm>
#include <utility>

#include "graph/error.hpp"
#include "tools/files/npy.hpp"
#include "tools/files/npz.hpp"
#include "tools/results/saving.hpp"
#include "tools/results/score_sheet.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

/// A leading axis of extent 1 becomes the axis of the samples; any other shape gets one in front.
class StackedFile : public Collection {
 public:
  explicit StackedFile(const fs::path& path) : file_(path), has_header_(extension_of(path) == ".npy") {}

  std::optional<int64_t> append(const NamedTensors& outputs, const fs::path& /*sample*/,
                                const std::string& /*key*/) override {
    require_one_tensor(outputs);
    const Tensor tensor = has_header_ ? in_numpy_type(outputs.front().tensor) : outputs.front().tensor;
    const std::string_view bytes = raw_bytes(tensor);
    if (!first_) {
      first_ = tensor;
      file_.append(header());
    }
    if (tensor.shape() != first_->shape()) {
      throw UsageError("its output ({}) does not stack on those before it ({}); write to an .npz or a folder",
                       to_string(tensor.shape()), to_string(first_->shape()));
    }
    file_.append(bytes);
    return rows_++;
  }

  void finish() override {
    if (!first_) return;
    file_.overwrite_start(header());
    file_.commit();
  }

 private:
  std::string header() const {
    Shape shape = first_->shape();
    if (shape.empty() || shape.front() != 1) shape.insert(shape.begin(), 1);
    shape.front() = rows_;
    return has_header_ ? npy_header(first_->type(), shape) : "";
  }

  OutputFile file_;
  bool has_header_;
  std::optional<Tensor> first_;
  int64_t rows_ = 0;
};

/// An array is named as its sample, and where there are several outputs, as its output after a slash.
class SampleArchive : public Collection {
 public:
  SampleArchive(const fs::path& path, bool names_outputs) : file_(path), names_outputs_(names_outputs) {}

  std::optional<int64_t> append(const NamedTensors& outputs, const fs::path& /*sample*/,
                                const std::string& key) override {
    std::vector<ArchiveMember> members;
    for (const auto& [name, tensor] : outputs)
      members.push_back({names_outputs_ ? key + "/" + name : key, encode_npy(tensor)});
    for (const auto& [name, npy] : members) file_.add(name, npy);
    return std::nullopt;
  }

  void finish() override { file_.commit(); }

 private:
  NpzFile file_;
  bool names_outputs_;
};

/// A sample has as many rows as all its outputs agree on, and else one.
class SampleSheet : public Collection {
 public:
  SampleSheet(const fs::path& path, const Declarations& outputs, const std::vector<std::string>& labels)
      : sheet_(path, outputs, labels) {}

  std::optional<int64_t> append(const NamedTensors& outputs, const fs::path& sample,
                                const std::string& /*key*/) override {
    const auto rows_of = [](const NamedTensor& output) {
      return output.tensor.shape().empty() ? 1 : output.tensor.shape().front();
    };
    const int64_t rows = outputs.empty() ? 0 : rows_of(outputs.front());
    const int64_t size = std::ranges::count(outputs, rows, rows_of) == std::ssize(outputs) ? rows : 1;
    const int64_t first = sheet_.rows();
    if (size > 0) sheet_.append(outputs, size, size, sample.string());
    has_samples_ = true;
    return sample.empty() ? std::nullopt : std::optional(first);
  }

  void finish() override {
    if (has_samples_) sheet_.finish();
  }

 private:
  ScoreSheet sheet_;
  bool has_samples_ = false;
};

}  // namespace

std::unique_ptr<Collection> collection_in(const fs::path& file, const Declarations& outputs,
                                          const std::vector<std::string>& labels) {
  if (is_sheet_destination(file)) return std::make_unique<SampleSheet>(file, outputs, labels);
  if (extension_of(file) == ".npz") return std::make_unique<SampleArchive>(file, outputs.size() > 1);
  return std::make_unique<StackedFile>(file);
}

}  // namespace infer
