#include "runtime/passes/pipeline.h"

#include <array>

#include "base/error.h"
#include "runtime/passes/passes.h"

namespace costd {

std::span<const Pass> StandardPipeline() {
  static constexpr auto kPasses = std::to_array<Pass>({
      {"choose-seed-ranges", ChooseSeedRanges, true},
      // Its kernel has no halves, so it must come before they are widened.
      {"fuse-log-softmax", FuseLogSoftmax},
      {"widen-halves", WidenHalves, true},
      {"remove-dead-code", RemoveDeadCode},
      {"merge-duplicates", MergeDuplicates},
      {"fold-constants", FoldConstants},
      {"fuse-quantized", FuseQuantized},
      {"fuse-norms", FuseNorms},
      {"fuse-activations", FuseActivations},
      {"fold-batch-norm", FoldBatchNorm},
      {"fuse-into-producers", FuseIntoProducers},
      {"choose-layouts", ChooseLayouts, true},
  });
  return kPasses;
}

void RunPasses(Program& program, std::span<const Pass> passes) {
  for (const Pass& pass : passes) {
    pass.run(program);
    WithContext([&] { return fmt::format("after the pass {}", pass.name); },
                [&] { Verify(program); });
  }
}

}  // namespace costd
