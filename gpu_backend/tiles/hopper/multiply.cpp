// The instruction lists every sum's register, which is why it is written here and not in instructions.cl. A matrix's
// descriptor has its address and a stride in its low word, and a stride and its swizzle in its high one.

#include "gpu_backend/tiles/hopper/multiply.hpp"

#include <fmt/format.h>

#include <vector>

#include "gpu_backend/codegen/scalar.hpp"

namespace infer {
namespace {

constexpr int64_t kSwizzled = 1 << 30;

/// The low word without the address, and the high word.
std::pair<int64_t, int64_t> right_descriptor(const Multiplication& multiplication) {
  if (multiplication.form == Multiplication::Right::Squares) return {128 / 16 << 16, multiplication.block_bytes / 16};
  return {multiplication.block_bytes / 16 << 16, 1024 / 16 | kSwizzled};
}

/// What follows the width in the instruction's name, and its operands after the one that keeps the sums.
std::pair<std::string, std::string> spelling(const Multiplication& multiplication) {
  if (multiplication.left == DataType::F16) {
    return {"k16.f32.f16.f16", fmt::format(", 1, 1, {}{:d}", multiplication.holds_left ? "" : "0, ",
                                           multiplication.form == Multiplication::Right::Steps)};
  }
  if (multiplication.left == DataType::F32) return {"k8.f32.tf32.tf32", ", 1, 1"};
  return {fmt::format("k32.s32.{}8.{}8", ptx_sign(multiplication.left), ptx_sign(multiplication.right)), ""};
}

}  // namespace

void define_multiply(Snippet& snippet, const std::string& name, const Multiplication& multiplication) {
  const int64_t count = multiplication.width / 2;
  std::vector<std::string> registers;
  std::vector<std::string> sums;
  for (int64_t sum = 0; sum < count; ++sum) {
    registers.push_back(fmt::format("%{}", sum));
    sums.push_back(fmt::format("SUM_OPERAND((sums)[{}])", sum));
  }
  const auto [low, high] = right_descriptor(multiplication);
  std::string descriptors = fmt::format(".reg .b64 a, b; mov.b64 b, {{%{}, {}}};", count, high);
  std::string operands = fmt::format(R"("r"((right) + {}), )", low);
  std::string left = "a";
  if (multiplication.holds_left) {
    left = fmt::format("{{%{}, %{}, %{}, %{}}}", count + 1, count + 2, count + 3, count + 4);
    operands += R"("r"((left)[0]), "r"((left)[1]), "r"((left)[2]), "r"((left)[3]))";
  } else {
    descriptors += fmt::format(" mov.b64 a, {{%{}, %{}}};", count + 1, count + 2);
    operands += fmt::format(R"("r"(left), "r"((group_bytes) / 16 | {}))", kSwizzled);
  }
  descriptors +=
      fmt::format(" .reg .pred adds; setp.ne.u32 adds, %{}, 0;", count + (multiplication.holds_left ? 5 : 3));
  operands += R"(, "r"((uint)(adds)))";
  const auto [suffix, options] = spelling(multiplication);
  const std::string instruction = fmt::format("wgmma.mma_async.sync.aligned.m64n{}{} {{{}}}, {}, b, adds{};",
                                              multiplication.width, suffix, fmt::join(registers, ", "), left, options);
  snippet.definitions["SUM_OPERAND"] = is_byte(multiplication.left) ? R"("+r")" : R"("+f")";
  snippet.definitions[name + "(sums, left, group_bytes, right, adds)"] =
      fmt::format(R"(asm volatile("{{ {}\n" ONLY_90A "{}\n}}" : {} : {}))", descriptors, instruction,
                  fmt::join(sums, ", "), operands);
}

}  // namespace infer
