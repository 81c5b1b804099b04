#pragma once

#include <algorithm>
#include <filesystem>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"

// What both ends of the API need to log in.
namespace costd {

// An empty path gives an empty text.
inline std::string ReadPem(const std::filesystem::path& file) {
  if (file.empty()) return "";
  std::string text = DecodeText(MappedFile(file).bytes());
  if (text.find("-----BEGIN ") == std::string::npos)
    BadInput("'{}' holds no certificate or key in PEM form; `openssl` converts other forms",
             file.string());
  return text;
}

// Whether it can stand in a header, and as one word in a file.
inline bool IsToken(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

}  // namespace costd
