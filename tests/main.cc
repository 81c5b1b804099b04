#include <gmock/gmock.h>

#include "server/worker/worker.h"

int main(int argc, char** argv) {
  if (const std::optional<int> status = costd::RunWorkerIfAsked(argc, argv)) return *status;
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
