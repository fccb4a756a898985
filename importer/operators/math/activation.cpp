#include "importer/operators/math/activation.hpp"

#include <strings.h>

#include <numbers>

#include "importer/operators/families.hpp"
#include "importer/operators/notation.hpp"

namespace infer {
namespace {

constexpr double kSeluAlpha = 1.67326319217681884765625;
constexpr double kSeluGamma = 1.05070102214813232421875;

Value expm1(Value x) { return map(Function::Expm1, {x}); }
Value relu(Value x) { return maximum(x, 0); }
Value leaky_relu(Value x, Operand slope) { return where(less(x, 0), x * slope, x); }
Value thresholded_relu(Value x, double threshold) { return where(less(threshold, x), x, 0); }
Value elu(Value x, double alpha) { return where(less(x, 0), expm1(x) * alpha, x); }
Value hard_sigmoid(Value x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
Value hard_swish(Value x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Value softsign(Value x) { return x / (abs(x) + 1); }
Value mish(Value x) { return x * tanh(softplus(x)); }
Value swish(Value x, double alpha) { return x * sigmoid(scaled(x, alpha)); }
Value gelu(Value x) { return x * 0.5 * (map(Function::Erf, {x * (1 / std::numbers::sqrt2)}) + 1); }

Value tanh_gelu(Value x) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * 0.5 * (tanh((x + x * x * x * 0.044715) * kSlope) + 1);
}

template <Value (*function)(Value)>
Value plain(const OnnxNode& node) {
  return function(node.input(0));
}

template <Value (*function)(Value)>
Value biased(const OnnxNode& node) {
  return function(plus(node.input(0), node.optional_input(1)));
}

Value split_gelu(const OnnxNode& node) {
  const Value x = node.input(0, 3) + node.input(1);
  const Extent half = x.extent(2) / 2;
  return slice(x, 2, 0, half) * gelu(slice(x, 2, half, half));
}

Value parametric_relu(const OnnxNode& node) {
  const Value x = node.input(0);
  const Value slope = node.input(1);
  const bool is_per_channel = node.opset() < 7 && slope.rank() == 1;
  return leaky_relu(x, is_per_channel ? append_axes(slope, x.rank() - 2) : slope);
}

Value selu(const OnnxNode& node) {
  return elu(node.input(0), node.real("alpha", kSeluAlpha)) * node.real("gamma", kSeluGamma);
}

Value celu(const OnnxNode& node) {
  const Value x = node.input(0);
  const double alpha = node.real("alpha", 1);
  return relu(x) + minimum(expm1(x / alpha) * alpha, 0);
}

Value onnx_hard_sigmoid(const OnnxNode& node) {
  return hard_sigmoid(node.input(0), node.real("alpha", 0.2), node.real("beta", 0.5));
}

Value onnx_gelu(const OnnxNode& node) {
  return node.choice("approximate") == "tanh" ? tanh_gelu(node.input(0)) : gelu(node.input(0));
}

Value shrink(const OnnxNode& node) {
  const Value x = is_float(node.input(0).type()) ? node.input(0) : cast(node.input(0), DataType::F32);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5);
  return cast(where(less(x, -limit), x + bias, where(less(limit, x), x - bias, 0)), node.input(0).type());
}

double next(std::span<const double>& parameters, double fallback) {
  if (parameters.empty()) return fallback;
  const double first = parameters.front();
  parameters = parameters.subspan(1);
  return first;
}

}  // namespace

Value softplus(Value x) { return relu(x) + map(Function::Log1p, {exp(-abs(x))}); }

Value activate(std::string_view name, Value x, std::span<const double>& alphas, std::span<const double>& betas) {
  const auto is = [given = std::string(name)](const char* known) { return strcasecmp(given.c_str(), known) == 0; };
  if (is("Relu")) return relu(x);
  if (is("Tanh")) return tanh(x);
  if (is("Sigmoid")) return sigmoid(x);
  if (is("Softsign")) return softsign(x);
  if (is("Softplus")) return softplus(x);
  if (is("HardSwish")) return hard_swish(x);
  if (is("LeakyRelu")) return leaky_relu(x, next(alphas, 0.01));
  if (is("ThresholdedRelu")) return thresholded_relu(x, next(alphas, 1));
  if (is("Elu")) return elu(x, next(alphas, 1));
  if (is("Selu")) return elu(x, next(alphas, kSeluAlpha)) * next(betas, kSeluGamma);
  if (is("Affine")) return x * next(alphas, 1) + next(betas, 0);
  if (is("ScaledTanh")) return tanh(x * next(betas, 1)) * next(alphas, 1);
  if (is("HardSigmoid")) return hard_sigmoid(x, next(alphas, 0.2), next(betas, 0.5));
  if (is("Clip")) return clamp(x, next(alphas, 0), next(betas, 0));
  throw ModelError("there is no activation \"{}\"", name);
}

OperatorTable activation_operators() {
  using enum Arithmetic;
  return {
      {"Celu", celu, {1, "alpha"}, Widened},
      {"Elu", [](const OnnxNode& node) { return elu(node.input(0), node.real("alpha", 1)); }, {1, "alpha"}, Widened},
      {"Gelu", onnx_gelu, {1, "approximate=none|tanh"}, Widened},
      {"HardSigmoid", onnx_hard_sigmoid, {1, "alpha beta"}, Widened},
      {"HardSwish", plain<hard_swish>, {1}, Widened},
      {"LeakyRelu",
       [](const OnnxNode& node) { return leaky_relu(node.input(0), node.real("alpha", 0.01)); },
       {1, "alpha"}},
      {"Mish", plain<mish>, {1}, Widened},
      {"PRelu", parametric_relu, {2}},
      {"Relu", plain<relu>, {1}},
      {"Selu", selu, {1, "alpha gamma"}, Widened},
      {"Shrink", shrink, {1, "bias lambd"}},
      {"Sigmoid", plain<sigmoid>, {1}},
      {"Softplus", plain<softplus>, {1}, Widened},
      {"Softsign", plain<softsign>, {1}, Widened},
      {"Swish",
       [](const OnnxNode& node) { return swish(node.input(0), node.real("alpha", 1)); },
       {1, "alpha"},
       Widened},
      {"Tanh", plain<tanh>, {1}},
      {"ThresholdedRelu",
       [](const OnnxNode& node) { return thresholded_relu(node.input(0), node.real("alpha", 1)); },
       {1, "alpha"}},
      {"com.microsoft.BiasGelu", biased<gelu>, {2}, Widened},
      {"com.microsoft.BiasSplitGelu", split_gelu, {2}, Widened},
      {"com.microsoft.FastGelu", biased<tanh_gelu>, {2}, Widened},
      {"com.microsoft.Gelu", plain<gelu>, {1}, Widened},
      {"com.microsoft.QuickGelu",
       [](const OnnxNode& node) { return swish(node.input(0), node.real("alpha", 1.702)); },
       {1, "alpha"},
       Widened},
  };
}

}  // namespace infer
