#pragma once

#include "gpu_backend/configuration.hpp"

namespace infer {

/// Implicit GEMM through a CPU's caches and vector registers.
std::vector<Configuration> panel_gemm(const Problem& problem);

/// A product of a few rows and constant weights, as dot products along the weights' columns.
std::vector<Configuration> dot_kernels(const Problem& problem);

/// A product with a few rows, split along its depth.
std::vector<Configuration> matrix_vector(const Problem& problem);

/// Implicit GEMM through the registers of Intel's sub-groups.
std::vector<Configuration> sub_group_gemm(const Problem& problem);

/// Implicit GEMM through local memory, for a region with one product.
std::vector<Configuration> tiled_gemm(const Problem& problem);
/// Into how many parts that family, or `mma` in its place, would have a product's depth split: see
/// `Target::Preference`.
int64_t tiled_gemm_parts(const Graph& graph, ValueId product, const DeviceInfo& device, const KernelOptions& options);

/// A convolution with a 3 x 3 window in fewer multiplications.
std::vector<Configuration> winograd_kernels(const Problem& problem);

/// A work-item for a strip of pixels, in a convolution with too few channels in a group for a tile.
std::vector<Configuration> depthwise_kernels(const Problem& problem);

/// A work-item for a strip of pixels by a block of channels, in any convolution. It needs no local memory.
std::vector<Configuration> direct_kernels(const Problem& problem);

/// A work-item for a small block, in a region that reads along one axis and writes along another.
std::vector<Configuration> transposing_kernel(const Problem& problem);

/// A group or a warp for each row of a region's reductions.
std::vector<Configuration> row_kernels(const Problem& problem);

/// A work-item for a few elements. It accepts every region, and the other families are tested against it.
std::vector<Configuration> plain_kernel(const Problem& problem);

/// A Recurrence as a launch for each step, which needs no work-groups to run together.
std::vector<Configuration> recurrent_steps(const Problem& problem);

}  // namespace infer
