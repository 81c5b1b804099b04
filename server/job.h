#pragma once

#include <functional>

#include "costd/internal/worker.pb.h"

namespace costd {

using EventSink = std::function<void(const internal::JobEvent&)>;

// What a worker does: compiles the job's program, then measures or runs it.
void RunJob(const internal::Job& job, const EventSink& emit);

}  // namespace costd
