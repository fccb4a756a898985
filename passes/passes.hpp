#pragma once

#include "graph/graph.hpp"
#include "graph/target.hpp"
#include "passes/pipeline.hpp"

// Each pass is a function from graph to graph, in a file of its own name. pipeline.cpp has their order.

namespace infer {

/// Merges equal nodes, composes views, and drops maps that change nothing.
Graph simplify(const Graph& graph);

/// Turns arithmetic on positions into index expressions, and computes masks before they are broadcast.
Graph fold_positions(const Graph& graph);

/// Computes powers of integers without f64, on a device that lacks it.
Graph avoid_doubles(const Graph& graph, const Target& target);

/// Sorts the updates of a long scatter by their indices.
Graph sort_updates(const Graph& graph, const Target& target);

/// Turns a transposed convolution into a plain one with more channels, and a view that shuffles those into space.
Graph split_phases(const Graph& graph, const PassOptions& options);

/// Sorts the channels of a convolution before a pixel shuffle, so that those of each pixel are side by side.
Graph sort_phases(const Graph& graph);

/// Moves views that only rearrange rows to the side of a linear layer where they cost nothing.
Graph move_views(const Graph& graph);

/// Brings maps next to the product before them, where a view is in the way.
Graph extend_epilogues(const Graph& graph);

/// Moves a constant factor for each output channel, such as a batch norm's, into the weights before it, and adds up
/// the constant terms that follow a product.
Graph fold_scales(const Graph& graph);

/// At the precision Int8, quantizes the weights and the operands of float layers, by calibrated ranges.
Graph quantize(const Graph& graph, const PassOptions& options);

/// Lets products, max pooling and views work on the bytes behind dequantized operands.
Graph fold_dequantization(const Graph& graph);

/// Gathers all that scales and shifts a product's integer sums into one multiplier and one offset, and moves each
/// quantization as close to its values' source as it can.
Graph fold_requantization(const Graph& graph);

/// Computes only those rows of a product, and of what follows it, that reach an output.
Graph skip_unread(const Graph& graph);

/// Turns linear layers that read the same rows into one.
Graph merge_products(Graph graph, const Target& target);

/// Turns the sum of two pointwise convolutions into one over the channels of both.
Graph merge_shortcuts(const Graph& graph, const Target& target);

/// Lets a concatenation reuse an earlier one that lacks only its last part.
Graph share_joins(const Graph& graph);

/// Decides which floats are multiplied and stored as halves. Inputs, outputs and constants keep their types.
Graph assign_precision(Graph graph, const PassOptions& options);

/// Sums the statistics of instance and group norms in pieces, which run side by side, unless one kernel does the whole
/// norm.
Graph split_statistics(const Graph& graph, const Target& target);

/// Pads attention's heads with zeros, where one kernel can then do all of it.
Graph pad_heads(const Graph& graph, const Target& target);

/// Writes a rotary embedding in the columns of the linear layer before it, where the target's epilogue can do it.
Graph fold_rotations(Graph graph, const Target& target);

/// Pads a recurrent layer's units with zeros, where one kernel can then do all its steps.
Graph pad_cells(const Graph& graph, const Target& target);

/// Lets a convolution add the zeros around its input itself, where they would cost a copy.
Graph absorb_padding(const Graph& graph, const Target& target);

/// Gives a depthwise convolution one output for each channel, by repeating its input's, where that has a quicker
/// kernel.
Graph repeat_channels(const Graph& graph, const Target& target);

/// Moves the pixels of a window into the channels of a convolution that has too few to fill its kernel's blocks.
Graph pack_channels(const Graph& graph, const Target& target);

/// Sums a deep convolution of few pixels in parts, which run side by side.
Graph split_depth(const Graph& graph, const Target& target);

/// Decides which values are stored, and so which regions there are.
Graph fuse(Graph graph, const Target& target);
/// In place of `fuse`: stores every value but views and literals.
Graph store_all(Graph graph);

/// Stores weights of four bits as such, for their readers to decode.
Graph keep_packed(const Graph& graph);

/// Lets products and attention with a few rows compute their operands themselves, where the target says that they can.
Graph recompute_operands(Graph graph, const Target& target);

/// Keeps an attention from waiting for the outputs that hold its keys and values.
Graph spare_outputs(Graph graph, const Target& target);

/// Gives each stored value a layout, and adds a Reorder where a product needs another or gains enough from one.
Graph select_layouts(Graph graph, const Target& target);

/// Lets kernels write their results straight into the concatenation or the reorder that they are part of.
Graph place_parts(Graph graph, const Target& target);

/// Moves a norm into the linear layers that read it, where the target says that they can sum its rows.
Graph fold_norms(Graph graph, const Target& target);

/// Makes one region of two products, of one and its rotary embedding or max pooling, or of the sum of its parts and an
/// image norm, where the target has a kernel for that.
Graph join_products(Graph graph, const Target& target);

Graph select_kernels(Graph graph, const Target& target);

/// Adds a Reorder, which runs once at load, for each constant that a kernel wants in a storage of its own.
Graph reorder_weights(const Graph& graph, const Target& target);

}  // namespace infer
