#include "server/jobs/session_relay.h"

#include "base/text.h"
#include "proto/status.h"

namespace costd {
namespace {

v1::SessionResponse FailedCall(const Error& error) {
  v1::SessionResponse response;
  response.mutable_error()->set_code(StatusCodeOf(error.kind()));
  response.mutable_error()->set_message(ValidUtf8(error.what()));
  return response;
}

internal::JobEvent Ask(WorkerProcess& worker, const internal::Job& job) {
  worker.Send(job);
  std::optional<internal::JobEvent> event = worker.Receive();
  if (!event) Fail(ErrorKind::kInternal, "the session's worker ended");
  return std::move(*event);
}

}  // namespace

v1::SessionResponse SessionRelay::Start(const internal::Job& first) const {
  const internal::JobEvent event = Ask(worker, first);
  if (event.has_error()) throw ErrorOf(event.error());
  return event.session();
}

v1::SessionResponse SessionRelay::Forward(v1::SessionRequest request) const {
  if (request.has_start())
    return FailedCall({ErrorKind::kBadInput, "the session has started already"});
  if (request.has_allocate_buffer() && !local) {
    return FailedCall({ErrorKind::kEnvironment, "only a client on a Unix socket can share memory"});
  }
  // A step must not run beside a measurement.
  Turns::Turn turn;
  try {
    if (request.has_step()) turn = await_turn();
  } catch (const Error& error) {
    // A full queue is no reason to lose the session's variables.
    return FailedCall(error);
  }
  internal::Job job;
  *job.mutable_session() = std::move(request);
  internal::JobEvent event = Ask(worker, job);
  if (event.needs_source()) {
    try {
      job.MergeFrom(find_source(job.session().step().workload()));
    } catch (const Error& error) {
      return FailedCall(error);
    }
    event = Ask(worker, job);
  }
  return event.has_error() ? FailedCall(ErrorOf(event.error()))
                           : std::move(*event.mutable_session());
}

}  // namespace costd
