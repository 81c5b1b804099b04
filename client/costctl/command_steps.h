#pragma once

#include <string>

#include "client/costctl/commands.h"

// What most commands do first and last.
namespace costd {

v1::Workload UploadWorkload(Client& client, const ModelFlags& flags, Weights weights);
v1::MeasureRequest UploadMeasurement(Client& client, const CommandFlags& flags);
// "models/det/" is "det", and a file that every model has is told apart by its folder.
std::string ModelName(const std::string& model);

// The reply with --json, and else the text.
void Print(const CommandFlags& flags, const google::protobuf::Message& reply,
           const std::string& text);
void PrintNotices(const google::protobuf::RepeatedPtrField<std::string>& notices);
void PrintReport(const CommandFlags& flags, const v1::CostReport& report);
// Throws if standard output could not be written.
void FinishOutput();

// Joins pages until there are `limit` rows.
template <typename Request, typename Response>
Response ReadPages(Client& client, Response (Client::*method)(const Request&), Request request,
                   int (Response::*row_count)() const, int limit) {
  Response all;
  do {
    request.set_page_size(limit - (all.*row_count)());
    request.set_page_token(all.next_page_token());
    all.clear_next_page_token();
    all.MergeFrom((client.*method)(request));
  } while (!all.next_page_token().empty() && (all.*row_count)() < limit);
  return all;
}

}  // namespace costd
