#include "tools/results/truth.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "engine/files/file.hpp"
#include "engine/files/words.hpp"
#include "graph/error.hpp"
#include "tools/terminal/terminal.hpp"

namespace infer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSeparators = " \t,;";

/// A label answers to its whole line, and else to its first word, as in "n01440764 tench".
std::optional<int64_t> class_named(std::string_view name, const std::vector<std::string>& labels) {
  auto label = std::ranges::find(labels, name);
  if (label == labels.end()) {
    const auto starts_so = [&](const std::string& line) { return split(line, kSeparators).front() == name; };
    if (std::ranges::count_if(labels, starts_so) == 1) label = std::ranges::find_if(labels, starts_so);
  }
  if (label != labels.end()) return label - labels.begin();
  const std::optional<Scalar> number = parse_number(name);
  if (!number || to_double(to_integer(*number)) != to_double(*number)) return std::nullopt;
  return to_integer(*number);
}

std::string_view unquoted(std::string_view text) {
  text = trimmed(text.substr(0, text.find_last_not_of(kSeparators) + 1));
  return text.size() > 1 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

struct Entry {
  fs::path file;
  int64_t label;
};

/// Both a file's name and a label can hold spaces, so a split that gives an existing file wins.
std::optional<Entry> parse_entry(std::string_view line, const fs::path& folder,
                                 const std::vector<std::string>& labels) {
  std::optional<Entry> entry;
  for (size_t at = 0; (at = line.find_first_of(kSeparators, at + 1)) != std::string_view::npos;) {
    const std::optional<int64_t> label = class_named(unquoted(line.substr(at + 1)), labels);
    if (!label) continue;
    entry = {unquoted(line.substr(0, at)), *label};
    if (is_present(folder / entry->file)) break;
  }
  return entry;
}

}  // namespace

Truth truth_from_list(const fs::path& list, const fs::path& folder, const std::vector<std::string>& labels) {
  Truth truth;
  for (size_t number = 0; const std::string& line : read_lines(list)) {
    ++number;
    if (unquoted(line).empty() || line.starts_with('#')) continue;
    if (const std::optional<Entry> entry = parse_entry(line, folder, labels)) {
      truth.files.push_back({folder / entry->file, entry->file});
      truth.classes.push_back(entry->label);
    } else if (truth.files.empty() && !is_present(folder / unquoted(split(line, kSeparators).front()))) {
      print_note(fmt::format("taking \"{:.40}\" for a heading", line));
    } else {
      throw UsageError("{}, line {}: \"{:.80}\" is not a file and then a class's number, or its name in --labels",
                       list.string(), number, line);
    }
  }
  if (truth.files.empty()) throw UsageError("{} has no line of a file and then its class", list.string());
  return truth;
}

Truth truth_from_subfolders(const fs::path& folder, const std::vector<std::string>& labels) {
  Truth truth;
  std::map<std::string, std::optional<int64_t>> classes;
  for (const fs::path& path : files_under(folder)) {
    const fs::path relative = path.lexically_relative(folder);
    if (!relative.has_parent_path()) continue;
    truth.files.push_back({path, relative});
    const auto [entry, is_new] = classes.try_emplace(*relative.begin());
    if (is_new) entry->second = class_named(entry->first, labels);
  }
  if (classes.empty()) throw UsageError("{} has no subfolder a class; add --truth FILE", folder.string());

  if (std::ranges::any_of(classes, [](const auto& entry) { return !entry.second; })) {
    print_note("numbering the classes by the order of their subfolders");
    for (auto& [name, number] : classes) number = truth.ordered_folders++;
  }
  for (const SampleFile& file : truth.files) truth.classes.push_back(*classes[*file.relative.begin()]);
  return truth;
}

}  // namespace infer
