#pragma once

#include "gpu_backend/configuration.hpp"

// What the families share that walk down a few columns of the right operand, a panel, at a time.

namespace infer {

constexpr int kPanelColumns = 16;

/// Whether the region has one product, of floats, with columns enough to be worth a panel.
bool suits_panels(const Problem& problem);

/// Weights in which each panel is one run of memory, with the steps in the order of the sum: os_yxi_osv16.
Storage weights_by_panel(const Problem& problem, int64_t columns = kPanelColumns);

}  // namespace infer
