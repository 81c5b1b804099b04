#pragma once

#include <algorithm>
#include <limits>

#include "base/error.h"
#include "base/text.h"

namespace costd {

// Rows come newest first, and a token is the id of the first row of the next page.
struct Page {
  int64_t size;
  int64_t first_id;
};

template <typename Request>
Page PageOf(const Request& request) {
  constexpr int kDefaultSize = 50;
  constexpr int kLargestSize = 1000;
  const std::optional<int64_t> first_id = request.page_token().empty()
                                              ? std::numeric_limits<int64_t>::max()
                                              : ParseInt(request.page_token());
  if (!first_id || request.page_size() < 0) {
    BadInput("page_size cannot be negative, and page_token must come from an earlier reply");
  }
  return {request.page_size() == 0 ? kDefaultSize : std::min(request.page_size(), kLargestSize),
          *first_id};
}

}  // namespace costd
