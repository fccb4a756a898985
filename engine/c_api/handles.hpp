#pragma once

#include <infer/infer.h>

#include <memory>
#include <string>
#include <vector>

#include "engine/ports.hpp"
#include "engine/settings.hpp"

// The handles that more than one file of the C interface looks into.

// NOLINTBEGIN(readability-identifier-naming): their names are C's.
struct infer_device {
  infer::DeviceInfo info;
};

struct infer_port {
  infer::PortDeclaration declaration;
};

struct infer_model {
  infer::Model model;
  std::vector<infer_port> inputs;
  std::vector<infer_port> outputs;
  std::shared_ptr<const void> strings;  ///< Those of the model, and the keys of its maps.
};

struct infer_options {
  infer::Settings settings;
};
// NOLINTEND(readability-identifier-naming)

namespace infer {

std::vector<infer_port> port_handles(const Declarations& ports);

inline Settings settings_in(const infer_options* options) {
  return options != nullptr ? options->settings : settings_from_environment();
}

}  // namespace infer
