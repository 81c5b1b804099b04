#pragma once

#include <string>

#include "costd/v1/device.pb.h"
#include "costd/v1/lookup.pb.h"

// The tables of `list` and `devices`.
namespace costd {

std::string ListingText(const v1::ListMeasurementsResponse& response);
std::string ListingText(const v1::LookupOpResponse& response);
std::string ListingText(const v1::ListDevicesResponse& response);
std::string ListingText(const v1::DiagnoseResponse& response);

}  // namespace costd
