// The instruction lists every sum's register, which is why it is written here and not in instructions.cl. A matrix's
// descriptor has its address and a stride in its low word, and a stride and its swizzle in its high one.

#include "gpu_backend/hopper/multiply.hpp"

#include <fmt/format.h>

#include "gpu_backend/codegen/scalar.hpp"

namespace infer {
namespace {

constexpr uint32_t kSwizzled = 1U << 30;

struct Instruction {
  DataType left;
  DataType right;
  int64_t width;
  std::string first_sum;
  std::string right_offset;
  uint32_t right_high_word;
};

/// What follows the width in its name, and its operands after the matrices.
std::pair<std::string, std::string_view> spelling(const Instruction& instruction) {
  if (instruction.left == DataType::F16) return {"k16.f32.f16.f16", "1, 1, 1, 0, 0"};
  if (instruction.left == DataType::F32) return {"k8.f32.tf32.tf32", "1, 1, 1"};
  return {fmt::format("k32.s32.{}8.{}8", ptx_sign(instruction.left), ptx_sign(instruction.right)), "1"};
}

void define(Snippet& snippet, const std::string& name, const Instruction& instruction) {
  const int64_t count = instruction.width / 2;
  std::vector<std::string> registers;
  std::vector<std::string> sums;
  for (int64_t sum = 0; sum < count; ++sum) {
    registers.push_back(fmt::format("%{}", sum));
    sums.push_back(fmt::format("SUM_OPERAND(sums[{} + {}])", instruction.first_sum, sum));
  }
  const auto [suffix, options] = spelling(instruction);
  snippet.definitions["SUM_OPERAND"] = is_byte(instruction.left) ? R"("+r")" : R"("+f")";
  const std::string descriptors = fmt::format(".reg .b64 a, b; mov.b64 a, {{%{}, %{}}}; mov.b64 b, {{%{}, {}}};", count,
                                              count + 1, count + 2, instruction.right_high_word);
  const std::string multiply = fmt::format("wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, a, b, {};", instruction.width,
                                           suffix, fmt::join(registers, ", "), options);
  snippet.definitions[name + "(sums, slice, left, group_bytes, right)"] = fmt::format(
      R"(asm volatile("{{ {}\n" ONLY_90A "{}\n}}" : {} : "r"((left) + slice * 2), "r"((group_bytes) / 16 | {}), "r"((right) + {})))",
      descriptors, multiply, fmt::join(sums, ", "), kSwizzled, instruction.right_offset);
}

}  // namespace

void define_multiply(Snippet& snippet, const std::string& name, DataType left, DataType right, int64_t width) {
  define(snippet, name, {left, right, width, "0", "slice * 2", 1024 / 16 | kSwizzled});
}

void define_sliced_multiply(Snippet& snippet, const std::string& name) {
  // A block is four squares of 128 bytes: the next along the depth is 128 bytes on, and along the columns 256.
  define(snippet, name, {DataType::F16, DataType::F16, 16, "slice * 8", "slice * 32 + (128 / 16 << 16)", 256 / 16});
}

}  // namespace infer
