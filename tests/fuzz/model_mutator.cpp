// Most changes to a model's bytes only keep it from parsing. These change its fields, and so reach the operators.

#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>
#include <limits>
#include <random>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* bytes, size_t size, size_t most_size);

namespace {

template <class Item>
using Numbers = google::protobuf::RepeatedField<Item>;
template <class Item>
using List = google::protobuf::RepeatedPtrField<Item>;

class Mutator {
 public:
  explicit Mutator(unsigned seed) : engine_(seed) {}

  bool chance(int one_in) { return below(one_in) == 0; }

  void change(onnx::ModelProto& model) {
    if (chance(20)) return change_one(*model.mutable_opset_import());
    if (chance(4) && model.functions_size() > 0) return change_one(*model.mutable_functions(0)->mutable_node());
    change(*model.mutable_graph());
  }

 private:
  int below(int count) { return static_cast<int>(engine_() % count); }

  void change(onnx::OperatorSetIdProto& opset) { opset.set_version(below(28)); }

  void change(onnx::GraphProto& graph) {
    if (chance(30)) return change_one(*graph.mutable_output());
    if (chance(2)) return change_one(*graph.mutable_node());
    if (chance(2) && graph.sparse_initializer_size() > 0) return change_one(*graph.mutable_sparse_initializer());
    if (below(graph.input_size() + graph.initializer_size() + 1) < graph.initializer_size()) {
      return change_one(*graph.mutable_initializer());
    }
    change_one(*graph.mutable_input());
  }

  void change(onnx::NodeProto& node) {
    if (chance(8)) return change_one(*node.mutable_output());
    if (chance(4) || node.attribute_size() == 0) return change_one(*node.mutable_input());
    change_one(*node.mutable_attribute());
  }

  void change(onnx::AttributeProto& attribute) {
    if (attribute.has_g()) return change(*attribute.mutable_g());
    if (attribute.has_t()) return change(*attribute.mutable_t());
    if (attribute.has_i()) return attribute.set_i(changed(attribute.i()));
    if (attribute.has_f()) return attribute.set_f(changed(attribute.f()));
    if (attribute.has_s()) return change(*attribute.mutable_s());
    if (attribute.strings_size() > 0) return change_one(*attribute.mutable_strings());
    if (attribute.floats_size() > 0) return change_one(*attribute.mutable_floats());
    change_one(*attribute.mutable_ints());
  }

  void change(onnx::ValueInfoProto& port) {
    onnx::TypeProto::Tensor& tensor = *port.mutable_type()->mutable_tensor_type();
    if (chance(5)) return tensor.set_elem_type(below(27));
    change_one(*tensor.mutable_shape()->mutable_dim());
  }

  void change(onnx::TensorShapeProto::Dimension& dimension) { dimension.set_dim_value(changed(dimension.dim_value())); }

  void change(onnx::SparseTensorProto& tensor) {
    if (chance(3)) return change_one(*tensor.mutable_dims());
    change(chance(2) ? *tensor.mutable_indices() : *tensor.mutable_values());
  }

  void change(onnx::TensorProto& tensor) {
    if (chance(20)) return tensor.set_data_type(below(27));
    if (chance(10)) return change_one(*tensor.mutable_dims());
    if (tensor.float_data_size() > 0) {
      change_one(*tensor.mutable_float_data());
    } else if (tensor.int64_data_size() > 0) {
      change_one(*tensor.mutable_int64_data());
    } else if (tensor.int32_data_size() > 0) {
      change_one(*tensor.mutable_int32_data());
    } else {
      return change(*tensor.mutable_raw_data());
    }
    // A list stays valid at its new length.
    const int count = tensor.float_data_size() + tensor.int64_data_size() + tensor.int32_data_size();
    if (tensor.dims_size() == 1) tensor.set_dims(0, count);
  }

  void change(std::string& text) {
    if (text.empty() || chance(4)) return text.clear();
    text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), text.size(), text.size()));
  }

  int64_t changed(int64_t number) {
    using Limits = std::numeric_limits<int64_t>;
    if (chance(2)) return below(9) - 3;
    if (chance(3)) return number / 2 + 1;
    if (chance(4)) return chance(2) ? Limits::max() - below(2) : Limits::min() + below(2);
    return ((int64_t{1} << below(63)) - below(2)) * (chance(4) ? -1 : 1);
  }
  int32_t changed(int32_t number) { return static_cast<int32_t>(changed(int64_t{number})); }
  float changed(float number) {
    const std::array choices{0.0F, -number, number / 2, number * 1e4F, 1e-30F, 1e30F, INFINITY, NAN};
    return choices.at(below(choices.size()));
  }

  template <class Item>
  void change_one(Numbers<Item>& numbers) {
    if (numbers.empty() || chance(8)) return numbers.Add(changed(Item{1}));
    if (chance(8)) return numbers.RemoveLast();
    Item& number = numbers[below(numbers.size())];
    number = changed(number);
  }

  template <class Item>
  void change_one(List<Item>& items) {
    if (items.empty()) return change(*items.Add());
    const int which = below(items.size());
    if (chance(10)) return items.DeleteSubrange(which, 1);
    if (chance(10)) return items.SwapElements(which, below(items.size()));
    if (chance(10)) return items.Add(Item(items[which]));
    change(items[which]);
  }

  std::minstd_rand engine_;
};

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* bytes, size_t size, size_t most_size, unsigned seed) {
  const google::protobuf::LogSilencer silencer;
  Mutator mutator(seed);
  onnx::ModelProto model;
  if (!mutator.chance(10) && model.ParseFromArray(bytes, static_cast<int>(size))) {
    mutator.change(model);
    if (model.SerializeToArray(bytes, static_cast<int>(most_size))) return model.ByteSizeLong();
  }
  return LLVMFuzzerMutate(bytes, size, most_size);
}
