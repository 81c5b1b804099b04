#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "costd/v1/upload.pb.h"
#include "runtime/ir/program.h"
#include "runtime/ir/tuning.h"

namespace costd {

using WeightPaths = std::map<std::string, std::filesystem::path>;

struct ImportOptions {
  // A model that costd builds then gets the dropout and the loss that it trains with.
  bool training = false;
  Tuning tuning;
  // In training, how many layers predict later tokens. Absent for as many as a config has.
  std::optional<int64_t> mtp_layers = 0;
  // Whether equal layers are folded, where the format tells them apart.
  bool folds = false;
  // In place of what the model states, for its linear layers and its KV cache.
  Format weights = Format::kNone;
  Format kv = Format::kNone;
  // By name. Only a format that leaves their layout to the files themselves opens them.
  WeightPaths files;
};

// Reads a graph. External weights stay as locations. The result has no cycle, no undefined value,
// and its nodes are in order and uniquely named.
Program ImportProgram(v1::ProgramFormat format, std::string_view source,
                      const ImportOptions& options = {});

// The files that hold a program's weights, sorted.
std::vector<std::string> WeightFileNames(const Program& program);

// The small constants in those files that can bear on a shape or a count.
ValueIds ExternalShapeConstants(const Program& program);

}  // namespace costd
