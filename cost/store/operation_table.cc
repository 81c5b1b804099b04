#include "cost/store/operation_table.h"

#include <chrono>
#include <cmath>

#include "cost/store/page.h"
#include "cost/store/request_ids.h"
#include "cost/store/rows.h"

namespace costd {
namespace {

// The statements spell these as numbers.
static_assert(v1::OPERATION_STATE_QUEUED == 1 && v1::OPERATION_STATE_RUNNING == 2);

constexpr int kDeadlineExceededCode = 4;

constexpr std::string_view kSelectOperations =
    "SELECT id, state, name, priority, submissions, created_unix_ms, deadline_unix_ms, "
    "ended_unix_ms, measurement_id, error_code, error, iif(state = 1, (SELECT count(*) FROM "
    "operations b WHERE b.state IN (1, 2) AND (b.state, b.priority, a.id) > (1, a.priority, "
    "b.id)), "
    "0) FROM operations a";

void SetTime(int64_t unix_ms, google::protobuf::Timestamp& time) {
  time.set_seconds(unix_ms / 1000);
  time.set_nanos(static_cast<int>(unix_ms % 1000 * 1'000'000));
}

v1::Operation ReadOperation(const sqlite::Rows& row) {
  v1::Operation operation;
  operation.set_id(row.Int(0));
  operation.set_state(static_cast<v1::OperationState>(row.Int(1)));
  operation.set_name(row.Bytes(2));
  operation.set_priority(static_cast<int>(row.Int(3)));
  operation.set_submissions(static_cast<int>(row.Int(4)));
  SetTime(row.Int(5), *operation.mutable_create_time());
  if (!row.IsNull(6)) SetTime(row.Int(6), *operation.mutable_deadline());
  if (!row.IsNull(7)) SetTime(row.Int(7), *operation.mutable_end_time());
  operation.set_measurement_id(row.Int(8));
  operation.set_error_code(static_cast<int>(row.Int(9)));
  operation.set_error(row.Bytes(10));
  operation.set_ahead(static_cast<int>(row.Int(11)));
  return operation;
}

// Returns whether it was unfinished.
bool End(sqlite::Database& database, int64_t id, v1::OperationState state, int code = 0,
         const std::string& message = "") {
  database.Execute("DELETE FROM operation_requests WHERE operation_id = ?", {id});
  database.Execute(
      "UPDATE operations SET state = ?, ended_unix_ms = ?, error_code = ?, error = ? "
      "WHERE id = ? AND state IN (1, 2)",
      {int64_t{state}, NowUnixMs(), code, message, id});
  return database.changes() > 0;
}

std::vector<int64_t> Overdue(sqlite::Database& database) {
  std::vector<int64_t> ids;
  sqlite::Rows rows = database.Query(
      "SELECT id FROM operations WHERE state IN (1, 2) AND deadline_unix_ms < ?", {NowUnixMs()});
  while (rows.Next()) ids.push_back(rows.Int(0));
  return ids;
}

void FailOverdue(sqlite::Database& database) {
  for (const int64_t id : Overdue(database)) {
    End(database, id, v1::OPERATION_STATE_FAILED, kDeadlineExceededCode,
        "it did not end by its deadline; submit it with a longer --deadline or a higher "
        "--priority");
  }
}

int64_t QueuedIn(sqlite::Database& database) {
  return database.QueryInt("SELECT count(*) FROM operations WHERE state = 1");
}

RequestId IdOf(const v1::SubmitMeasurementRequest& request) {
  return {request.request_id(), DigestOf(request.measure())};
}

// Of what decides the result.
std::string WorkDigest(v1::MeasureRequest request) {
  request.clear_name();
  request.mutable_workload()->clear_program_name();
  return DigestOf(request);
}

}  // namespace

int64_t NowUnixMs() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
}

std::optional<int64_t> OperationTable::FindEarlier(const v1::SubmitMeasurementRequest& request) {
  return IdOf(request).FindResult(*connections_.Read());
}

int64_t OperationTable::Submit(const v1::SubmitMeasurementRequest& request,
                               const ProgramSource& source,
                               const std::function<void(int64_t queued)>& admit) {
  const v1::MeasureRequest& measure = request.measure();
  const RequestId request_id = IdOf(request);
  const std::string digest = WorkDigest(measure);
  sqlite::Parameter deadline = sqlite::Null{};
  if (request.timeout_seconds() > 0)
    deadline = NowUnixMs() + static_cast<int64_t>(std::ceil(1000 * request.timeout_seconds()));
  std::optional<int64_t> id;
  connections_.Write([&](sqlite::Database& database) {
    id = request_id.FindResult(database);
    if (id) return;
    FailOverdue(database);
    // The larger of anything and NULL is NULL, which is no deadline.
    id =
        database
            .Query(
                "UPDATE operations SET submissions = submissions + 1, priority = max(priority, ?), "
                "deadline_unix_ms = max(deadline_unix_ms, ?) WHERE state IN (1, 2) AND digest = ? "
                "RETURNING id")
            .RunAgain({request.priority(), deadline, digest});
    if (!id) {
      admit(QueuedIn(database));
      id = database.QueryInt(
          "INSERT INTO operations (state, name, priority, digest, submissions, created_unix_ms, "
          "deadline_unix_ms) VALUES (1, ?, ?, ?, 1, ?, ?) RETURNING id",
          {measure.name(), request.priority(), digest, NowUnixMs(), deadline});
      const std::string& program_id = measure.workload().program_id();
      ProgramTable::Insert(database, program_id, source);
      database.Execute("INSERT INTO operation_requests VALUES (?, ?, ?)",
                       {*id, program_id, sqlite::Blob{measure.SerializeAsString()}});
    }
    request_id.RememberOperation(database, *id);
  });
  return id.value();
}

v1::Operation OperationTable::Get(int64_t id) {
  const auto reader = connections_.Read();
  sqlite::Rows row = reader->Query(fmt::format("{} WHERE id = ?", kSelectOperations), {id});
  if (!row.Next())
    Fail(ErrorKind::kNotFound, "there is no job {}; `costctl jobs list` shows those there are", id);
  return ReadOperation(row);
}

v1::ListOperationsResponse OperationTable::List(const v1::ListOperationsRequest& request) {
  const Page page = PageOf(request);
  const auto reader = connections_.Read();
  sqlite::Rows rows =
      reader->Query(fmt::format("{} WHERE {}id <= ? ORDER BY id DESC LIMIT ?", kSelectOperations,
                                request.unfinished() ? "state IN (1, 2) AND " : ""),
                    {page.first_id, page.size + 1});
  v1::ListOperationsResponse response;
  while (rows.Next()) {
    if (response.operations_size() == page.size) {
      response.set_next_page_token(std::to_string(rows.Int(0)));
    } else {
      *response.add_operations() = ReadOperation(rows);
    }
  }
  return response;
}

int64_t OperationTable::CountQueued() { return QueuedIn(*connections_.Read()); }

std::set<std::string> OperationTable::NeededWeights() {
  const auto reader = connections_.Read();
  std::set<std::string> ids;
  v1::MeasureRequest request;
  for (sqlite::Rows rows = reader->Query("SELECT request FROM operation_requests"); rows.Next();) {
    ReadMessage(rows.Bytes(0), request);
    for (const auto& [name, id] : request.workload().weights()) ids.insert(id);
  }
  return ids;
}

std::optional<int> OperationTable::NextPriority() {
  const auto reader = connections_.Read();
  sqlite::Rows row = reader->Query("SELECT max(priority) FROM operations WHERE state IN (1, 2)");
  if (!row.Next() || row.IsNull(0)) return std::nullopt;
  return static_cast<int>(row.Int(0));
}

std::optional<OperationTable::Work> OperationTable::StartNext() {
  std::optional<Work> work;
  connections_.Write([&](sqlite::Database& database) {
    FailOverdue(database);
    database.Script("UPDATE operations SET state = 1 WHERE state = 2");
    sqlite::Rows row = database.Query(
        "SELECT id, request FROM operations JOIN operation_requests ON operation_id = id "
        "WHERE state = 1 ORDER BY priority DESC, id LIMIT 1");
    if (!row.Next()) return;
    Work& next = work.emplace(Work{row.Int(0)});
    ReadMessage(row.Bytes(1), next.request);
    database.Execute("UPDATE operations SET state = 2 WHERE id = ?", {next.id});
  });
  return work;
}

bool OperationTable::Expire() {
  if (Overdue(*connections_.Read()).empty()) return false;
  connections_.Write(FailOverdue);
  return true;
}

void OperationTable::Requeue(int64_t id) {
  connections_.Write([&](sqlite::Database& database) {
    database.Execute("UPDATE operations SET state = 1 WHERE id = ? AND state = 2", {id});
  });
}

void OperationTable::Cancel(int64_t id) {
  connections_.Write(
      [&](sqlite::Database& database) { End(database, id, v1::OPERATION_STATE_CANCELLED); });
}

void OperationTable::MarkFailed(int64_t id, int code, const std::string& message) {
  connections_.Write([&](sqlite::Database& database) {
    End(database, id, v1::OPERATION_STATE_FAILED, code, message);
  });
}

void OperationTable::MarkSucceeded(sqlite::Database& database, int64_t id, int64_t measurement_id) {
  if (!End(database, id, v1::OPERATION_STATE_SUCCEEDED))
    Fail(ErrorKind::kCancelled, "the job was cancelled");
  database.Execute("UPDATE operations SET measurement_id = ? WHERE id = ?", {measurement_id, id});
}

}  // namespace costd
