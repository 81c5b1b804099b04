#pragma once

#include <filesystem>

#include "cost/store/connections.h"
#include "costd/v1/upkeep.pb.h"

// Looking after a store that is in use.
namespace costd {

// Gives the bytes of a compact copy of one state of it, which is made in that folder first.
void BackUp(Connections& connections, const std::filesystem::path& folder,
            const std::function<void(std::string_view)>& write);
v1::CheckStoreResponse Check(Connections& connections);
v1::PruneStoreResponse Prune(Connections& connections, const v1::PruneStoreRequest& request);

}  // namespace costd
