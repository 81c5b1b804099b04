#include "client/cpp/model_source.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "client/cpp/program_json.h"
#include "runtime/import/onnx_split.h"

namespace costd {
namespace {

namespace fs = std::filesystem;

bool IsWithin(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

ModelSource::ModelSource(const std::string& model) : path_(model) {
  std::error_code error;
  if (model.find_first_of("./") == std::string::npos && !fs::is_regular_file(path_, error)) {
    graph_ = Lowercase(model);
    return;
  }
  if (!fs::exists(path_, error) && !error) {
    Fail(ErrorKind::kNotFound, "no such file; check the path");
  }
  if (fs::is_directory(path_, error)) BadInput("this is a folder; name the model file in it");
  const MappedFile file(path_);
  if (Lowercase(path_.extension().string()) == ".json") {
    format_ = v1::PROGRAM_FORMAT_PROGRAM;
    graph_ = ProgramFromJson(file.bytes());
  } else {
    format_ = v1::PROGRAM_FORMAT_ONNX;
    graph_ = SplitOffWeights(file.bytes());
  }
}

std::optional<fs::path> ModelSource::FindWeightFile(const std::string& name) const {
  if (name == kModelFile) return path_;
  RequireLocalPath(name);
  const fs::path folder = fs::canonical(fs::absolute(path_).parent_path());
  // A model that is itself a link has two folders. Hugging Face's cache links every file so.
  const fs::path target_folder = fs::canonical(path_).parent_path();
  for (const fs::path& base : {folder, target_folder}) {
    std::error_code error;
    fs::path file = fs::canonical(base / name, error);
    errno = error.value();
    if (error == std::errc::no_such_file_or_directory) continue;
    if (error) FailOnFile("read", base / name);
    if (!IsWithin(file, folder) && !IsWithin(file, target_folder)) {
      BadInput("the external data '{}' is a link to outside the model's folder; copy it there",
               name);
    }
    return file;
  }
  return std::nullopt;
}

}  // namespace costd
