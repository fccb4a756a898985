#pragma once

#include <array>

#include "importer/operator_table.hpp"

// Each family is one file, which ends in its rows of the table.

namespace infer {

OperatorTable activation_operators();
OperatorTable arithmetic_operators();
OperatorTable attention_operators();
OperatorTable block_quantization_operators();
OperatorTable cast_operators();
OperatorTable channels_last_operators();
OperatorTable column_operators();
OperatorTable control_flow_operators();
OperatorTable convolution_operators();
OperatorTable einsum_operators();
OperatorTable gather_operators();
OperatorTable generator_operators();
OperatorTable group_query_operators();
OperatorTable image_operators();
OperatorTable linear_attention_operators();
OperatorTable linear_model_operators();
OperatorTable loss_operators();
OperatorTable matrix_operators();
OperatorTable multi_head_operators();
OperatorTable normalization_operators();
OperatorTable pooling_operators();
OperatorTable quantization_operators();
OperatorTable random_operators();
OperatorTable recurrent_operators();
OperatorTable reduction_operators();
OperatorTable resize_operators();
OperatorTable rotary_operators();
OperatorTable sampling_operators();
OperatorTable scatter_operators();
OperatorTable selection_operators();
OperatorTable sequence_operators();
OperatorTable shape_operators();
OperatorTable signal_operators();
OperatorTable slicing_operators();
OperatorTable suppression_operators();
OperatorTable text_operators();
OperatorTable token_operators();
OperatorTable tree_operators();

inline constexpr std::array kOperatorFamilies{
    activation_operators,  arithmetic_operators,    attention_operators,        block_quantization_operators,
    cast_operators,        channels_last_operators, column_operators,           control_flow_operators,
    convolution_operators, einsum_operators,        gather_operators,           generator_operators,
    group_query_operators, image_operators,         linear_attention_operators, linear_model_operators,
    loss_operators,        matrix_operators,        multi_head_operators,       normalization_operators,
    pooling_operators,     quantization_operators,  random_operators,           recurrent_operators,
    reduction_operators,   resize_operators,        rotary_operators,           sampling_operators,
    scatter_operators,     selection_operators,     sequence_operators,         shape_operators,
    signal_operators,      slicing_operators,       suppression_operators,      text_operators,
    token_operators,       tree_operators};

}  // namespace infer
