#pragma once

#include "runtime/ir/program.h"

namespace costd {

// Throws unless costd can run every op of an imported program. It names them all at once.
void RequireSupportedOps(const Program& source);

}  // namespace costd
