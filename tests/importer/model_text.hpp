#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "importer/model.hpp"

namespace infer {

/// The bytes of a model whose graph, and any functions after it, are `text` in ONNX's text syntax. `patch` is merged
/// into the graph, and is in protobuf's text syntax, which can say what the other cannot.
std::string model_bytes(const std::string& text, const std::string& patch = "");

/// An empty folder of the running test's own.
std::filesystem::path fresh_folder();
/// Gives the path.
std::filesystem::path write_bytes(const std::filesystem::path& path, const std::string& bytes);

/// The graph for the inputs' declared shapes.
Graph import_file(const std::filesystem::path& path);
Graph import_text(const std::string& text, const std::string& patch = "");

/// The message of the ModelError that `action` throws.
std::string complaint(const std::function<void()>& action);

}  // namespace infer
