#pragma once

#include "client/costctl/commands.h"
#include "client/costctl/server_choice.h"

// The commands with --local, which work on this machine and file their results with a server.
namespace costd {

void MeasureHere(const ServerChoice& server, const CommandFlags& flags);
void CalibrateHere(const ServerChoice& server, const CommandFlags& flags);

}  // namespace costd
