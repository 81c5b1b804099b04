#include "base/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

namespace costd {
namespace {

// The length of the UTF-8 sequence that starts `text`, or 0 if it is malformed.
size_t SequenceLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  uint32_t code = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    if ((next & 0xC0U) != 0x80) return 0;
    code = (code << 6U) | (next & 0x3FU);
  }
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return overlong || surrogate || code > 0x10FFFF ? 0 : length;
}

void AppendUtf8(uint32_t code, std::string& text) {
  const unsigned tail =
      (code >= 0x80 ? 1 : 0) + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>((tail == 0 ? 0 : 0xFF80U >> tail) | (code >> (6 * tail)));
  for (unsigned left = tail; left-- > 0;)
    text += static_cast<char>(0x80U | ((code >> (6 * left)) & 0x3FU));
}

std::string FromUtf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    return static_cast<uint8_t>(bytes[big_endian ? at : at + 1]) * 256U +
           static_cast<uint8_t>(bytes[big_endian ? at + 1 : at]);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code / 0x400 == 0xD800 / 0x400 && at + 3 < bytes.size() &&
        unit(at + 2) / 0x400 == 0xDC00 / 0x400) {
      at += 2;
      code = 0x10000 + code % 0x400 * 0x400 + unit(at) % 0x400;
    }
    AppendUtf8(code, text);
  }
  return text;
}

std::string Scaled(double value, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= 1000;
  const int decimals = (value < 99.95 ? 1 : 0) + (value < 9.995 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, decimals, *unit);
}

}  // namespace

std::string ValidUtf8(std::string_view text) {
  const auto is_ascii = [](char letter) { return static_cast<unsigned char>(letter) < 0x80; };
  const size_t plain = std::ranges::find_if_not(text, is_ascii) - text.begin();
  std::string valid(text.substr(0, plain));
  for (text.remove_prefix(plain); !text.empty();) {
    const size_t length = SequenceLength(text);
    valid += length == 0 ? "\uFFFD" : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

std::string Printable(std::string_view text) {
  const std::string valid = ValidUtf8(text);
  std::string printable;
  for (size_t i = 0; i < valid.size(); ++i) {
    const auto byte = static_cast<unsigned char>(valid[i]);
    if (byte < 0x20 || byte == 0x7F) {
      printable += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xC2 && static_cast<unsigned char>(valid[i + 1]) < 0xA0) {
      printable += fmt::format("\\x{:02x}", static_cast<unsigned char>(valid[++i]));
    } else {
      printable += valid[i];
    }
  }
  return printable;
}

std::string DecodeText(std::string_view bytes) {
  if (bytes.starts_with("\xFE\xFF") || bytes.starts_with("\xFF\xFE"))
    return ValidUtf8(FromUtf16(bytes.substr(2), /*big_endian=*/bytes[0] == '\xFE'));
  if (bytes.size() > 1 && (bytes[0] == '\0') != (bytes[1] == '\0'))
    return ValidUtf8(FromUtf16(bytes, /*big_endian=*/bytes[0] == '\0'));
  return ValidUtf8(bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0));
}

std::string_view Trim(std::string_view text) {
  const auto is_blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string Lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string Join(const std::vector<std::string>& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::vector<std::string> Split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  ForEachPart(text, separator, [&](std::string_view part) { parts.emplace_back(part); });
  return parts;
}

std::optional<int64_t> ParseInt(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string FormatBytes(int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  return Scaled(static_cast<double>(bytes), {"B", "kB", "MB", "GB", "TB", "PB", "EB"});
}

std::string FormatCount(int64_t count) {
  if (count < 1000) return fmt::to_string(count);
  return Scaled(static_cast<double>(count), {"", "k", "M", "G", "T", "P", "E"});
}

std::string FormatMicroseconds(double microseconds) {
  return Scaled(microseconds * 1000, {"ns", "us", "ms", "s"});
}

std::string UniqueNames::Claim(const std::string& wanted) {
  std::string name = wanted;
  while (!uses_.try_emplace(name, 1).second) name = fmt::format("{}#{}", wanted, ++uses_[wanted]);
  return name;
}

}  // namespace costd
