#include "base/text.h"
#include "client/costctl/support/command.h"
#include "client/costctl/support/flags.h"
#include "client/costctl/support/input_file.h"
#include "client/costctl/support/output.h"
#include "client/costctl/support/progress_line.h"
#include "client/costctl/support/serving_flags.h"
#include "client/costctl/text/import_text.h"
#include "client/cpp/runs_csv.h"
#include "proto/status.h"

namespace costd {
namespace {

struct ImportOptions {
  std::vector<std::string> files;
  std::string label;
  std::string commit;
  std::string device;
  std::string engine;
  std::string cluster_file;
  int threads = 0;
  bool dry_run = false;
  ModelFlags served;
  v1::ServingSettings settings;
};

void AddFileToImport(Client& client, const std::string& path, v1::ImportRecordsRequest& request) {
  std::string content = ReadFileToSend(path, "a file of records");
  const auto name = [&] { return path; };
  if (!WithContext(name, [&] { return IsRunsCsv(content); })) {
    v1::RecordFile& file = *request.add_files();
    file.set_name(ValidUtf8(std::filesystem::path(path).filename().string()));
    file.set_content(std::move(content));
    return;
  }
  v1::Workload defaults;
  defaults.set_device(request.device());
  defaults.set_engine(request.engine());
  defaults.set_threads(request.threads());
  const ProgressLine line;
  line.Show("Reading the models");
  for (v1::Observation& run : WithContext(name, [&] { return UploadRuns(client, path, defaults); }))
    *request.add_observations() = std::move(run);
}

void ImportCommand(Context& context, const ImportOptions& options) {
  Client& client = context.client();
  v1::ImportRecordsRequest request;
  request.set_device(options.device);
  request.set_engine(options.engine);
  request.set_threads(options.threads);
  request.set_label(options.label);
  request.set_commit(options.commit);
  request.set_dry_run(options.dry_run);
  if (!options.cluster_file.empty())
    request.mutable_cluster()->set_file(ReadFileToSend(options.cluster_file, "a cluster file"));
  if (!options.served.model.empty()) {
    *request.mutable_served_workload() =
        UploadWorkload(client, options.served, Weights::kShapeConstants);
    *request.mutable_served_settings() = options.settings;
  }
  for (const std::string& path : options.files) {
    AddFileToImport(client, path, request);
    if (request.ByteSizeLong() > kLargestMessageBytes)
      Fail(ErrorKind::kTooLarge, "the files pass 1 GB together; import fewer at a time");
  }
  const v1::ImportRecordsResponse response = client.ImportRecords(request);
  PrintNotices(response.notices());
  context.Print(response, ImportText(response));
}

}  // namespace

void AddImportCommand(Commands& commands) {
  auto [command, options] =
      commands.Add("import",
                   "Store times from CSVs of ops or of whole runs, engines' profiles, nccl-tests, "
                   "training logs, serving benchmarks and Google Benchmark, or device specs",
                   "import trace.json.gz --device a100-sxm-80gb", ImportCommand);
  AddArgument(command, "FILE", options.files, "Told apart by content");
  command
      .add_option("--label", options.label,
                  "Shown by --explain, or the name of a benchmark run. Default: the file's name")
      ->type_name("TEXT");
  command.add_option("--commit", options.commit, "What a benchmark run was built from")
      ->type_name("HASH");
  command
      .add_option("--device", options.device,
                  "For rows that name none. For a profile, the default is the GPU that it names, "
                  "or this CPU")
      ->type_name("ID");
  command
      .add_option("--engine", options.engine,
                  "For rows that name none. For a profile, the default is the engine that wrote it")
      ->type_name("NAME");
  AddThreadsFlag(command, options.threads, "How many a CPU's times were taken with");
  command.add_flag("--dry-run", options.dry_run, "Check and count, and store nothing");
  command
      .add_option("--cluster", options.cluster_file,
                  "What a log of nccl-tests or of training was taken on")
      ->type_name("FILE");
  CLI::App& served =
      *command.add_option_group("For a training log, or the results of a serving benchmark");
  served
      .add_option(
          "--model", options.served.model,
          "What was trained or served: its name on Hugging Face, its folder or its config.json")
      ->type_name("MODEL");
  AddServingStackFlags(served, options.served);
  AddServingSettingsFlags(served, options.settings);
}

}  // namespace costd
