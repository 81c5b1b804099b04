#include "server/jobs/worker_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "kernels/cpu/host.h"
#include "server/worker/channel.h"
#include "server/worker/worker.h"

namespace costd {
namespace {

constexpr int kPollMilliseconds = 100;

[[noreturn]] void FailToStart(int code) {
  Fail(ErrorKind::kEnvironment, "cannot start a worker: {}", std::generic_category().message(code));
}

// OpenMP reads its settings once, at start-up. These pin each thread, to separate cores first.
std::vector<std::string> WorkerEnvironment(int threads) {
  std::vector<std::string> variables = {fmt::format("OMP_NUM_THREADS={}", threads),
                                        "OMP_PLACES=threads", "OMP_PROC_BIND=spread"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("OMP_") && !variable.starts_with("GOMP_") &&
        !variable.starts_with("COSTD_TOKEN="))
      variables.emplace_back(variable);
  }
  return variables;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

void RequireCleanExit(int status) {
  if (WIFEXITED(status) && WEXITSTATUS(status) == 0) return;
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
    Fail(ErrorKind::kEnvironment,
         "the worker was killed, most likely because the machine ran out of memory; nothing was "
         "stored");
  }
  Fail(ErrorKind::kInternal, "the worker crashed ({}); nothing was stored",
       WIFSIGNALED(status) ? std::string(strsignal(WTERMSIG(status)))
                           : fmt::format("exit status {}", WEXITSTATUS(status)));
}

}  // namespace

WorkerProcess::WorkerProcess(int threads, int64_t memory_limit_bytes, double time_limit_seconds,
                             CancelCheck cancelled)
    : memory_limit_bytes_(memory_limit_bytes),
      time_limit_seconds_(time_limit_seconds),
      cancelled_(std::move(cancelled)) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) FailToStart(errno);
  channel_ = FileDescriptor(ends[0]);
  const FileDescriptor workers_end(ends[1]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, workers_end.get(), kWorkerChannelFd);
  // What a library prints must not mix with results.
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
  // In a group of its own, Ctrl-C reaches it only through the server.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  std::vector<std::string> arguments = {"costd", std::string(kWorkerFlag)};
  std::vector<std::string> variables = WorkerEnvironment(threads);
  int code = 0;
  cpu::OnUsableCores([&] {
    code = posix_spawn(&pid_, "/proc/self/exe", &files, &attributes, Pointers(arguments).data(),
                       Pointers(variables).data());
  });
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (code != 0) FailToStart(code);
}

WorkerProcess::~WorkerProcess() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  Wait();
}

int WorkerProcess::Wait() {
  int status = 0;
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  pid_ = 0;
  return status;
}

void WorkerProcess::Send(const internal::Job& job) {
  sent_at_ = std::chrono::steady_clock::now();
  // If the worker has gone, Receive tells why.
  SendMessage(channel_.get(), job);
}

std::optional<internal::JobEvent> WorkerProcess::Receive() {
  while (true) {
    if (cancelled_()) Fail(ErrorKind::kCancelled, "the job was cancelled");
    if (std::chrono::steady_clock::now() - sent_at_ >
        std::chrono::duration<double>(time_limit_seconds_)) {
      Fail(ErrorKind::kTooLarge,
           "the job passed its time limit of {} s; use smaller dimensions or raise --time-limit",
           time_limit_seconds_);
    }
    pollfd channel{.fd = channel_.get(), .events = POLLIN};
    if (poll(&channel, 1, kPollMilliseconds) > 0) break;
    if (cpu::PrivateBytes(pid_) > memory_limit_bytes_) {
      // The worker refuses what it can foresee. This catches the rest.
      Fail(ErrorKind::kTooLarge,
           "the model is too big for memory: the job passed its limit of {}; use smaller "
           "dimensions, free some memory, or raise --memory-limit if it is set",
           FormatBytes(memory_limit_bytes_));
    }
  }
  if (internal::JobEvent event; ReceiveMessage(channel_.get(), event)) return event;
  RequireCleanExit(Wait());
  return std::nullopt;
}

Error ErrorOf(const internal::JobError& error) {
  return {static_cast<ErrorKind>(error.kind()), error.message()};
}

void RunInWorker(const internal::Job& job, double time_limit_seconds, const CancelCheck& cancelled,
                 const EventSink& on_event) {
  WorkerProcess worker(job.threads(), job.memory_limit_bytes(), time_limit_seconds, cancelled);
  worker.Send(job);
  while (const std::optional<internal::JobEvent> event = worker.Receive()) {
    if (event->has_error()) throw ErrorOf(event->error());
    on_event(*event);
  }
}

}  // namespace costd
