#include "server/worker.h"

#include <sys/prctl.h>

#include <csignal>
#include <fstream>

#include "base/error.h"
#include "base/text.h"
#include "server/channel.h"
#include "server/job.h"

namespace costd {
namespace {

void Send(const internal::JobEvent& event) {
  if (!SendMessage(kWorkerChannelFd, event)) Fail(ErrorKind::kCancelled, "the server has gone");
}

}  // namespace

std::optional<int> RunWorkerIfAsked(int argc, char** argv) {
  if (argc != 2 || argv[1] != kWorkerFlag) return std::nullopt;
  // Never outlive the server, and be the first to go when memory runs out.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "costd-worker");
  std::ofstream("/proc/self/oom_score_adj") << 1000;

  internal::Job job;
  if (!ReceiveMessage(kWorkerChannelFd, job)) return 1;
  try {
    RunJob(job, Send);
    return 0;
  } catch (...) {
    const Error error = CurrentError();
    internal::JobEvent event;
    event.mutable_error()->set_kind(static_cast<int>(error.kind()));
    event.mutable_error()->set_message(ValidUtf8(error.what()));
    SendMessage(kWorkerChannelFd, event);
    return 1;
  }
}

}  // namespace costd
