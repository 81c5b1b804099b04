#pragma once

#include "costd/v1/device.pb.h"

namespace costd {

// It watches the machine for a quarter of a second.
v1::DiagnoseResponse Diagnose();

}  // namespace costd
