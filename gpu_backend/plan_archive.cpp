#include "gpu_backend/planning.hpp"
#include "gpu_backend/runtime/plan.hpp"
#include "gpu_backend/tiles/ampere/ampere.hpp"
#include "gpu_backend/tiles/attention/attention_plan.hpp"
#include "gpu_backend/tiles/dots/dots_plan.hpp"
#include "gpu_backend/tiles/hopper/hopper.hpp"
#include "gpu_backend/tiles/norms/norm_plan.hpp"
#include "gpu_backend/tiles/products/product_plan.hpp"
#include "gpu_backend/tiles/queries/queries_plan.hpp"
#include "gpu_backend/tiles/recurrence/resident_plan.hpp"
#include "gpu_backend/tiles/routines/routine_plan.hpp"
#include "graph/archive/formats.hpp"

namespace infer {

template <>
struct Format<const Architecture*> {
  static void write(ArchiveWriter& writer, const Architecture* value) { writer.write(std::string(value->name)); }
  static const Architecture* read(ArchiveReader& reader) {
    const std::string name = reader.text();
    for (const Architecture* known : {&hopper_architecture(), &ampere_architecture()}) {
      if (known->name == name) return known;
    }
    throw DamagedArchive();
  }
};

std::string archive_plan(const Plan& plan, std::span<const Tensor> known) {
  ArchiveWriter writer(known);
  writer.write(plan);
  return writer.bytes();
}

std::shared_ptr<const Plan> plan_from_archive(std::string_view bytes, std::span<const Tensor> known) {
  return std::make_shared<const Plan>(ArchiveReader(bytes, known).read<Plan>());
}

}  // namespace infer
