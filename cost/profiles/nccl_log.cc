#include "cost/profiles/nccl_log.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <sstream>

#include "base/csv.h"
#include "base/error.h"
#include "base/text.h"
#include "cost/records/collective.h"

namespace costd {
namespace {

using Words = std::vector<std::string>;

// In lower case, and without the launcher's "[1,0]<stdout>:" or "0:".
Words WordsOf(std::string_view line) {
  if (const size_t tag = line.find("<stdout>:"); tag != std::string_view::npos)
    line.remove_prefix(line.find(':', tag) + 1);
  std::string text = Lowercase(line);
  // A log that was pasted from a web page has spaces that do not break.
  for (size_t at = 0; (at = text.find("\xC2\xA0", at)) != std::string::npos;)
    text.replace(at, 2, " ");
  std::istringstream stream(text);
  Words words;
  for (std::string word; stream >> word;) words.push_back(std::move(word));
  if (!words.empty() && words[0].ends_with(':')) words.erase(words.begin());
  return words;
}

// Empty if there is none.
std::string WordAfter(const Words& words, std::string_view word) {
  const auto at = std::ranges::find(words, word);
  return words.end() - at > 1 ? at[1] : "";
}

bool IsTableHead(const Words& words) { return WordAfter(words, "algbw") == "busbw"; }

struct NcclRow {
  double bytes = 0;
  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
  bool reduces = false;
  bool rooted = false;
  bool wrong = false;
};

struct NcclTest {
  std::string name;
  std::string device;
  // By rank.
  std::map<int64_t, std::string> hosts;
  bool has_table = false;
  bool has_redop_column = false;
  std::vector<NcclRow> rows;

  Group group() const {
    std::set<std::string> distinct;
    for (const auto& [rank, host] : hosts) distinct.insert(host);
    return {std::ssize(hosts), std::ssize(distinct)};
  }
};

// Size, count, type, perhaps redop and root, and then time, algbw, busbw and a check, twice.
std::optional<NcclRow> ReadNcclRow(const Words& words, bool has_root) {
  if (words.size() < 11 || !ParseInt(words[0]) || !ParseInt(words[1])) return std::nullopt;
  size_t at = 3;
  NcclRow row{.bytes = ParseNumber(words[0]).value_or(0)};
  if (!ParseNumber(words[at])) row.reduces = words[at++] != "none";
  if (has_root) row.rooted = words[at++] != "-1";
  if (words.size() < at + 8) return std::nullopt;
  row.time_us = ParseNumber(words[at]).value_or(0);
  row.algbw = ParseNumber(words[at + 1]).value_or(0);
  row.busbw = ParseNumber(words[at + 2]).value_or(0);
  row.wrong = ParseInt(words[at + 3]).value_or(0) > 0;
  return row.bytes > 0 && row.time_us > 0 ? std::optional(row) : std::nullopt;
}

// Older versions do not name the test. Its columns, and how it reckons busbw, tell it.
std::optional<Collective> IdentifyTest(const NcclTest& test) {
  if (!test.name.empty()) return CollectiveNamed(test.name.substr(0, test.name.rfind("_perf")));
  const NcclRow row = std::ranges::max(test.rows, {}, &NcclRow::algbw);
  if (row.rooted) return row.reduces ? std::nullopt : std::optional(Collective::kBroadcast);
  const auto reckons_as = [&](Collective collective) {
    return std::abs(CollectiveCall{collective, test.group(), row.algbw}.BusBytes() - row.busbw) <
           0.02;
  };
  if (row.algbw < 0.1) return std::nullopt;
  if (row.reduces && reckons_as(Collective::kAllReduce)) return Collective::kAllReduce;
  if (!reckons_as(Collective::kAllGather))
    return reckons_as(Collective::kSendRecv) ? std::optional(Collective::kSendRecv) : std::nullopt;
  if (row.reduces) return Collective::kReduceScatter;
  return test.has_redop_column ? Collective::kAllToAll : Collective::kAllGather;
}

// On a sound link, large messages go no slower than smaller ones.
bool IsUnhealthy(const std::vector<NcclRow>& rows) {
  double best = 0;
  for (const NcclRow& row : rows) {
    if (row.wrong || (row.bytes > 1e8 && row.algbw < best / 2)) return true;
    best = std::max(best, row.algbw);
  }
  return false;
}

class NcclReader {
 public:
  NcclLog Read(std::string_view text) && {
    for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
      end = text.find_first_of("\r\n");
      ReadLine(WordsOf(text.substr(0, end)));
    }
    FinishTest();
    if (log_.records.empty())
      BadInput("this nccl-tests log holds no times{}{}", log_.notices.empty() ? "" : ": ",
               Join(log_.notices, "; "));
    return std::move(log_);
  }

 private:
  void ReadLine(const Words& words) {
    if (words.empty()) return;
    if (const std::string name = WordAfter(words, "starting:"); name.ends_with("_perf")) {
      FinishTest();
      test_.name = name;
    } else if (const auto rank = ParseInt(WordAfter(words, "rank"));
               rank && words[0].starts_with('#')) {
      if (test_.has_table) FinishTest();
      test_.hosts[*rank] = WordAfter(words, "on");
      const auto bus =
          std::ranges::find_if(words, [](const std::string& word) { return word.ends_with(']'); });
      if (bus != words.end()) test_.device = Join({bus + 1, words.end()}, " ");
    } else if (IsTableHead(words)) {
      if (test_.has_table) FinishTest();
      test_.has_table = true;
      has_root_ = std::ranges::count(words, "root") > 0;
      test_.has_redop_column = std::ranges::count(words, "redop") > 0;
    } else if (const std::optional<NcclRow> row = ReadNcclRow(words, has_root_);
               row && test_.has_table) {
      test_.rows.push_back(*row);
    }
  }

  void FinishTest() {
    const NcclTest test = std::exchange(test_, {});
    if (!test.has_table && test.name.empty()) return;
    ++tests_;
    const auto notice = [&](std::string_view text) {
      log_.notices.push_back(fmt::format(
          "{} {}", test.name.empty() ? fmt::format("test {}", tests_) : test.name, text));
    };
    if (test.rows.empty()) return notice("failed or was cut short before its first time");
    if (test.hosts.size() < 2) return notice("is left out, as it lists fewer than two ranks");
    const std::optional<Collective> collective = IdentifyTest(test);
    if (!collective) return notice("is left out, as it is no collective that costd prices");
    if (test.name.empty() && has_root_ && collective == Collective::kAllToAll) {
      return notice(
          "is left out, as it may be all_gather or alltoall; put a line such as '# Collective test "
          "starting: all_gather_perf' above it");
    }
    const bool unhealthy = IsUnhealthy(test.rows);
    if (unhealthy) notice("shows an unhealthy link; its times are stored, but price nothing");
    for (const NcclRow& row : test.rows) {
      log_.records.push_back({.target = {.device = test.device, .engine = kCollectivesEngine},
                              .kernel = KernelOf({*collective, test.group(), row.bytes}),
                              .time_us = row.time_us,
                              .disturbed = unhealthy});
    }
  }

  NcclLog log_;
  NcclTest test_;
  bool has_root_ = false;
  int tests_ = 0;
};

}  // namespace

bool IsNcclLog(std::string_view text) {
  const std::string lower = Lowercase(text);
  return lower.find("busbw") != std::string::npos || lower.find("# nthread ") != std::string::npos;
}

NcclLog ReadNcclLog(std::string_view text) { return NcclReader().Read(text); }

}  // namespace costd
