#include "server/inspect.h"

#include "base/error.h"
#include "cost/inspection.h"
#include "kernels/cpu/cpu_backend.h"
#include "runtime/exec/evaluate.h"
#include "runtime/import/import.h"
#include "server/workload.h"

namespace costd {
namespace {

Program WithPieces(Program program, const v1::Workload& workload) {
  std::map<std::tuple<std::string_view, int64_t, int64_t>, std::string_view> pieces;
  for (const v1::WeightPiece& piece : workload.weight_pieces()) {
    pieces[{piece.file(), piece.offset(), std::ssize(piece.data())}] = piece.data();
  }
  for (const ValueId id : ExternalShapeConstants(program)) {
    Value& value = program.values[id];
    const WeightLocation& location = value.location.value();
    const auto piece = pieces.find({location.file, location.offset, value.type.bytes()});
    if (piece != pieces.end()) value.data = Tensor::FromBytes(value.type, piece->second);
  }
  return program;
}

}  // namespace

void Inspect(const Program& source, const v1::InspectRequest& request, v1::Inspection& inspection) {
  if (request.scope_depth() < 0 || request.dearest_ops() < 0) {
    BadInput("scope_depth and dearest_ops cannot be negative");
  }
  const v1::Workload& workload = request.workload();
  std::optional<Program> completed;
  if (!workload.weight_pieces().empty()) completed = WithPieces(source, workload);
  const Program& program = completed ? *completed : source;

  std::vector<std::string> notices;
  const std::vector<BoundInput> inputs = BindInputs(program, BindingsOf(workload), notices);
  inspection.mutable_notices()->Assign(notices.begin(), notices.end());
  cpu::CpuBackend backend(/*threads=*/1);
  FillInspection(program, inputs, CountProgram(program, inputs, EvaluatorOn(backend)), request,
                 inspection);
}

}  // namespace costd
