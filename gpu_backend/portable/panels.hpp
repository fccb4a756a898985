#pragma once

#include "gpu_backend/configuration.hpp"

// What the families share that walk down a few columns of the right operand, a panel, at a time.

namespace infer {

constexpr int kPanelColumns = 16;

/// Whether the region has one product, with columns enough to be worth a panel.
bool suits_panels(const Problem& problem);

}  // namespace infer
