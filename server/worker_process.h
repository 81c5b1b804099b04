#pragma once

#include <functional>

#include "server/job.h"

namespace costd {

// Polled while a job waits or runs.
using CancelCheck = std::function<bool()>;

// Runs a job in a new process and passes its events on. Throws the job's own error, or one for a
// crash, a limit that was passed, or a cancellation. The process is gone when this returns.
void RunInWorker(const internal::Job& job, double time_limit_seconds, const CancelCheck& cancelled,
                 const EventSink& on_event);

}  // namespace costd
