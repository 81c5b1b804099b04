#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "costd/internal/worker.pb.h"

// What a worker does.
namespace costd {

using EventSink = std::function<void(const internal::JobEvent&)>;

void MeasureJob(const internal::Job& job, const EventSink& emit);
void RunJob(const internal::Job& job, const EventSink& emit);
void ConvertJob(const internal::Job& job, const EventSink& emit);

// `totals` are the samples so far.
void Announce(const EventSink& emit, v1::Stage stage, std::span<const float> totals = {});
// `field` is part of `event`.
void SendInChunks(const EventSink& emit, std::string_view bytes, const internal::JobEvent& event,
                  std::string& field);

}  // namespace costd
