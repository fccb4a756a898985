#pragma once

#include <array>

#include "importer/operator_table.hpp"

// Each family is one file, which ends in its rows of the table.

namespace infer {

OperatorTable activation_operators();
OperatorTable arithmetic_operators();
OperatorTable cast_operators();
OperatorTable convolution_operators();
OperatorTable gather_operators();
OperatorTable generator_operators();
OperatorTable matrix_operators();
OperatorTable normalization_operators();
OperatorTable pooling_operators();
OperatorTable reduction_operators();
OperatorTable shape_operators();
OperatorTable slicing_operators();

inline constexpr std::array kOperatorFamilies{activation_operators,  arithmetic_operators,    cast_operators,
                                              convolution_operators, gather_operators,        generator_operators,
                                              matrix_operators,      normalization_operators, pooling_operators,
                                              reduction_operators,   shape_operators,         slicing_operators};

}  // namespace infer
