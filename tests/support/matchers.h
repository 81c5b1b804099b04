#pragma once

#include <gmock/gmock.h>

#include <string>

#include "base/error.h"

namespace costd {

// For a function that must throw an Error with these words.
inline auto FailsWith(const std::string& words) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(words));
}

}  // namespace costd
