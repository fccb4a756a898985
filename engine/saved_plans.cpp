#include "engine/saved_plans.hpp"

#include <algorithm>

#include "engine/version.hpp"
#include "gpu_backend/driver/hash.hpp"
#include "gpu_backend/driver/program_cache.hpp"
#include "graph/archive/formats.hpp"

namespace infer {
namespace {

/// Cards of one kind differ in these, and no plan depends on them.
DeviceInfo kind_of(DeviceInfo device) {
  device.index = 0;
  device.clock_mhz = device.memory_bytes = device.largest_allocation = 0;
  return device;
}

/// For the functions among the options, their answers to all that a pass could ask.
void write_options(ArchiveWriter& writer, const PassOptions& passes, const Graph& graph) {
  const auto& [precision, keep_float, avoids_halves, ranges, disabled, stop_after] = passes;
  writer.write(precision, avoids_halves, disabled, stop_after, ranges != nullptr);
  for (const Origin& origin : graph.origins) writer.write(keep_float && keep_float(origin));
  if (!ranges) return;
  for (const Node& node : graph.nodes) writer.write(node.name.empty() ? std::nullopt : ranges(node.name));
}

std::string archived(const auto& value) {
  ArchiveWriter writer;
  writer.write(value);
  return writer.bytes();
}

}  // namespace

std::string TensorHashes::of(const Tensor& tensor) {
  constexpr size_t kFewBytes = 1 << 16;
  const std::span<const std::byte> bytes = tensor.bytes();
  const auto hash = [&] { return hash_of({reinterpret_cast<const char*>(bytes.data()), bytes.size()}); };
  if (bytes.size() <= kFewBytes) return hash();
  std::erase_if(known_, [](const auto& entry) { return entry.second.owner.expired(); });
  const std::pair place(bytes.data(), bytes.size());
  if (!known_.contains(place)) known_[place] = {tensor.owner(), hash()};
  return known_[place].hash;
}

SavedPlans::SavedPlans(const Device& device, const Graph& imported, const Selector& selector, const PassOptions& passes,
                       TensorHashes& hashes)
    : cache_(device.cache()) {
  if (!cache_.is_enabled()) return;
  for (const Node& node : imported.nodes) {
    if (const auto* constant = node.as<Constant>()) constants_.push_back(constant->tensor);
  }
  ArchiveWriter writer(constants_);
  writer.write(imported, kind_of(selector.device()), selector.options(), selector.failed());
  for (const Tensor& constant : constants_) writer.write(hashes.of(constant));
  write_options(writer, passes, imported);
  key_ = fmt::format("plans {} {}", source_digest(), hash_of(writer.bytes()));
}

std::vector<std::string> SavedPlans::list() const {
  const std::optional<std::string> bytes = cache_.find(key_);
  try {
    return bytes ? ArchiveReader(*bytes).read<std::vector<std::string>>() : std::vector<std::string>();
  } catch (const DamagedArchive&) {
    return {};
  }
}

std::optional<GuardedPlan> SavedPlans::find(SymbolValues values) const {
  try {
    for (const std::string& name : list()) {
      auto guards = ArchiveReader(name).read<Guards>();
      const std::optional<std::string> bytes = all_hold(guards.all, values) ? cache_.find(key_ + name) : std::nullopt;
      if (bytes) return GuardedPlan{std::move(guards), plan_from_archive(*bytes, constants_)};
    }
  } catch (const DamagedArchive&) {  // NOLINT(bugprone-empty-catch): it is made again.
  }
  return std::nullopt;
}

void SavedPlans::add(const GuardedPlan& made) const {
  constexpr size_t kMostListed = 256;
  if (!cache_.is_enabled()) return;
  const std::string name = archived(made.guards);
  cache_.store(key_ + name, archive_plan(*made.plan, constants_));
  // Should another process add one meanwhile, that is made again when it is next needed.
  std::vector<std::string> names = list();
  std::erase(names, name);
  names.insert(names.begin(), name);
  names.resize(std::min(names.size(), kMostListed));
  cache_.store(key_, archived(names));
}

}  // namespace infer
