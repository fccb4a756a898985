#pragma once

#include "gpu_backend/codegen/emitter.hpp"
#include "gpu_backend/codegen/snippet.hpp"

namespace infer {

/// What a kernel needs for a region whose root is a Recurrence. Each function takes PARAMETERS last, and indices that
/// lie inside their tensors. A state is the output and an LSTM's cell.
///
///     HIDDEN, GATES, STATES, TIME_OF(step, steps, direction)
///     float OWN(weight)(direction, depth, gate, unit)
///     float OWN(bias)(direction, unit)
///     long OWN(length)(sample)
///     float4 OWN(gates)(time, sample, direction, unit), which the input gives
///     float OWN(first_state)(state, sample, direction, unit), and float2 OWN(first_states) without `state`
///     float2 OWN(advance)(float2 state, float4 gates, float4 sums, float bias), without PARAMETERS
///     INDEX OWN(offset)(row, sample, direction, unit), in the root
///     float OWN(load)(row, sample, direction, unit), and void OWN(store)(float value, ...), of the root
///     void OWN(store_states)(float2 state, steps, sample, direction, unit)
Snippet recurrence_functions(const Graph& graph, const Region& region, FunctionAccuracy accuracy);

}  // namespace infer
