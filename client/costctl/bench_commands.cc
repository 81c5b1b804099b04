// The commands that run benchmarks.

#include <unistd.h>

#include <array>
#include <iostream>

#include "base/text.h"
#include "client/bench/bisection.h"
#include "client/bench/runner.h"
#include "client/costctl/command_steps.h"
#include "client/costctl/nightly_text.h"
#include "client/costctl/outpost.h"
#include "client/costctl/progress_line.h"
#include "cost/regression/verdicts.h"

namespace costd {
namespace {

// Counting from 0 works too, as 0/N is N/N.
bench::Shard ShardIn(const std::string& text) {
  if (text.empty()) return {};
  const std::vector<std::string> parts = Split(text, '/');
  const int64_t number = ParseInt(parts[0]).value_or(-1);
  const int64_t count = parts.size() == 2 ? ParseInt(parts[1]).value_or(0) : 0;
  if (number < 0 || count < 1 || number > count)
    BadInput("--shard {}: write I/N, with I from 1 to N, as in 2/4", text);
  return {static_cast<size_t>((number + count - 1) % count), static_cast<size_t>(count)};
}

std::string HostName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? ValidUtf8(name.data()) : "";
}

void TimeSuite(const bench::Suite& suite, const v1::BenchRun& run, Client& timer, Client& store,
               const CommandFlags& flags) {
  const ProgressLine line;
  const auto [results, taken] = RunSuite(
      suite, run, ShardIn(flags.shard), timer, store,
      {.on_case =
           [&](int round, size_t done, size_t all, const std::string& name) {
             line.Show(fmt::format("Round {} of {}, case {} of {}: {}", round + 1, suite.rounds,
                                   done + 1, all, Printable(name.substr(0, 40))));
           },
       .on_failure =
           [&](const std::string& name, const std::string& error) {
             line.Show("");
             std::cerr << Printable(fmt::format("failed: {}: {}", name, error)) << '\n';
           }});
  line.Show("");
  if (taken == 0 && !results.results().empty())
    std::cerr << "notice: the run was complete already, so nothing was timed; use a new --label to "
                 "time it again\n";
  Print(flags, results, NightlyText(results));
  if (std::ranges::any_of(results.results(),
                          [](const v1::CaseResult& result) { return !result.error().empty(); }))
    throw Finding();
}

// The token goes by the environment, which sbatch passes on.
std::string ShardCommand(const ServerChoice& server, const CommandFlags& flags,
                         const v1::BenchRun& run) {
  std::vector<std::string> words = {
      "exec", ShellQuoted(std::filesystem::read_symlink("/proc/self/exe").string()), "bench",
      "--local"};
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty() && value != "0")
      words.push_back(ShellQuoted(fmt::format("{}={}", flag, value)));
  };
  add("--server", server.address);
  add("--ca", server.login.ca_file);
  add("--cert", server.login.certificate_file);
  add("--key", server.login.key_file);
  if (server.login.tls) words.emplace_back("--tls");
  if (server.login.insecure) words.emplace_back("--insecure");
  words.push_back(ShellQuoted("--label=" + run.label()));
  add("--commit", run.commit());
  add("--build", run.build());
  add("--device", flags.model.device);
  add("--rounds", std::to_string(flags.rounds));
  add("--threads", std::to_string(flags.model.threads));
  add("--budget", fmt::to_string(flags.budget_seconds));
  words.push_back(fmt::format(R"(--shard "$SLURM_ARRAY_TASK_ID/{}" -- {})", flags.shards,
                              ShellQuoted(flags.suite.empty() ? "smoke" : flags.suite)));
  return Join(words, " ");
}

void SubmitShards(const ServerChoice& server, const CommandFlags& flags, const v1::BenchRun& run) {
  if (server.address.empty())
    BadInput("--slurm needs a costd that the nodes can reach; name it with --server");
  Client store(server.address, server.login);
  // So that a refusal comes before the queue.
  store.FileResults({});
  if (!server.login.token.empty()) setenv("COSTD_TOKEN", server.login.token.c_str(), 1);
  std::vector<std::string> words = {"sbatch", "--parsable", "--job-name=costd-bench", "--exclusive",
                                    fmt::format("--array=1-{}", flags.shards)};
  if (flags.wait) words.emplace_back("--wait");
  words.insert(words.end(), flags.sbatch_options.begin(), flags.sbatch_options.end());
  words.push_back("--wrap=" + ShardCommand(server, flags, run));
  const Finished sbatch = RunProcess(words);
  const std::string job(Trim(sbatch.output.substr(0, sbatch.output.find(';'))));
  if (job.empty())
    Fail(ErrorKind::kEnvironment, "{}",
         sbatch.status == 127 ? "--slurm needs sbatch on PATH" : "sbatch refused the job array");
  std::cerr << fmt::format("notice: the shards are Slurm's job array {}\n", Printable(job));
  v1::GetRunResponse results;
  *results.mutable_run() = run;
  if (!flags.wait) return Print(flags, results, job + "\n");
  if (sbatch.status > 1)
    Fail(ErrorKind::kEnvironment,
         "a shard ended with status {}; see slurm-{}_*.out, and submit again to go on",
         sbatch.status, job);
  v1::GetRunRequest request;
  request.set_label(run.label());
  results = store.GetRun(request);
  Print(flags, results, NightlyText(results));
  if (sbatch.status == 1 || results.run().failed_cases() > 0) throw Finding();
}

std::filesystem::path BisectCache(const CommandFlags& flags) {
  if (!flags.cache_folder.empty()) return flags.cache_folder;
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache != nullptr && cache[0] == '/')
    return std::filesystem::path(cache) / "costd/bisect";
  const char* home = std::getenv("HOME");
  if (home == nullptr || home[0] == '\0')
    Fail(ErrorKind::kEnvironment, "HOME is not set; name a folder for builds with --cache");
  return std::filesystem::path(home) / ".cache/costd/bisect";
}

}  // namespace

void BenchCommand(const ServerChoice& server, const CommandFlags& flags) {
  const bench::Suite suite = bench::LoadSuite(
      flags.suite.empty() ? "smoke" : flags.suite,
      {flags.rounds, flags.budget_seconds, flags.model.threads, ValidUtf8(flags.model.device)});
  v1::BenchRun run;
  run.set_label(ValidUtf8(flags.label));
  run.set_commit(ValidUtf8(flags.commit.empty() ? bench::CurrentCommit() : flags.commit));
  run.set_build(flags.build.empty() ? "costd " COSTD_VERSION : ValidUtf8(flags.build));
  run.set_host(server.address.empty() || flags.local ? HostName() : ValidUtf8(server.address));
  if (flags.slurm) return SubmitShards(server, flags, run);
  if (!flags.local) {
    Session session(server.address, server.embedded, server.login);
    return TimeSuite(suite, run, session.client(), session.client(), flags);
  }
  Outpost outpost(server);
  // Later runs then time the same kernels.
  const auto file_choices = [&] { outpost.there().FileResults(outpost.FactsIn(outpost.here())); };
  try {
    TimeSuite(suite, run, outpost.here(), outpost.there(), flags);
  } catch (const Finding&) {
    file_choices();
    throw;
  }
  file_choices();
}

void BisectCommand(const ServerChoice& /*server*/, const CommandFlags& flags) {
  const double threshold = regression::ThresholdOf(flags.threshold);
  bench::Checkouts checkouts(flags.repository, flags.build, BisectCache(flags));
  const v1::Bisection result =
      Bisect(checkouts, {flags.range, flags.run, flags.case_name, threshold,
                         [](const std::string& news) { std::cerr << Printable(news) << '\n'; }});
  Print(flags, result, NightlyText(result));
  if (!result.culprits().empty()) throw Finding();
}

}  // namespace costd
