#pragma once

// What a user of the installed package includes.
#include "client/cpp/client.h"  // IWYU pragma: export
