#include "gpu_backend/hopper/machine/tile_program.hpp"

#include <string_view>

#include "embedded/instructions.hpp"
#include "embedded/pipeline.hpp"
#include "embedded/tensor_maps.hpp"
#include "embedded/tile_machine.hpp"
#include "graph/error.hpp"

namespace infer {

std::string tile_program_source(const SnippetSet& variants, int64_t vector_columns) {
  std::string each_variant = "#define EACH_VARIANT(apply)";
  for (int number = 0; number < variants.size(); ++number) each_variant += fmt::format(" apply({})", number);
  return prelude(true) + fmt::format("#define VECTOR_BYTES {}\n", vector_columns * 4) + kInstructionsSource +
         kPipelineSource + variants.text() + each_variant + "\n" + kTileMachineSource + kTensorMapsSource;
}

std::string retarget_to_sm_90a(std::string ptx) {
  constexpr std::string_view kTarget = ".target sm_90";
  constexpr std::string_view kMark = "//90a ";
  const size_t target = ptx.find(kTarget);
  if (target == std::string::npos) throw DeviceError("the driver's programs are not PTX for sm_90");
  ptx.insert(target + kTarget.size(), "a");
  // Registers can only move between warps if the assembler knows that a group has them all.
  const size_t group_size = ptx.find(".reqntid 384");
  if (group_size != std::string::npos) ptx.insert(group_size, ".minnctapersm 1\n");
  for (size_t mark = 0; (mark = ptx.find(kMark, mark)) != std::string::npos;) {
    ptx.replace(mark, kMark.size(), kMark.size(), ' ');
  }
  return ptx;
}

}  // namespace infer
