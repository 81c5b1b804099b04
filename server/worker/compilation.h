#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "costd/internal/worker.pb.h"
#include "runtime/compile/bind.h"
#include "runtime/compile/resolver.h"
#include "runtime/exec/executable.h"
#include "runtime/passes/pipeline.h"

// The steps that every kind of job takes in a worker, from an upload to a loaded executable.
namespace costd {

// A job's program, with the weights that are at hand.
struct Model {
  // A model that is only timed may lack its weights. Any other is refused.
  enum class Use : uint8_t { kTiming, kComputing };

  Model(const internal::Job& job, const v1::Workload& workload, Use use);
  Model(Program imported, WeightFiles weights)
      : files(std::move(weights)), source(std::move(imported)) {}

  WeightFiles files;
  // A training step, if the workload asks for one.
  Program source;
  // The variables that the program itself declares and reads.
  std::vector<std::string> needed_variables;
  std::vector<std::string> notices;
};

struct Compilation {
  Executable executable;
  // To load it with.
  std::map<std::string, Tensor> input_data;
  // Of the written nodes that a run goes through.
  Work work;
  bool holds_once = false;
};

class Compiler {
 public:
  Compiler(Backend& backend, Scope& scope, int64_t memory_limit_bytes, KernelPicker pick = {})
      : backend_(backend),
        scope_(scope),
        memory_limit_bytes_(memory_limit_bytes),
        pick_(std::move(pick)) {}

  Machine MachineFor(const Model& model) const;
  // The back end decides the rest of the options.
  Compilation Compile(const Model& model, const std::vector<BoundInput>& inputs,
                      PassOptions precision,
                      std::span<const Pass> passes = StandardPipeline()) const;
  // Later programs are cut down to these kernels, by KernelCall::Key, if there are any.
  Compiler& KeepingOnly(std::set<std::string> kernels);
  // Throws if it would not fit.
  void Load(const Model& model, Compilation& compilation) const;
  void RequireRoom(int64_t bytes) const;

 private:
  Backend& backend_;
  Scope& scope_;
  int64_t memory_limit_bytes_;
  KernelPicker pick_;
  std::set<std::string> only_kernels_;
};

}  // namespace costd
