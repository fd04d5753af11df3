#pragma once

#include <cstdint>

#include "replay/socket/endpoint.h"
#include "trace/base/descriptor.h"

namespace commreplay {

// One that was free a moment ago.
inline uint16_t FreePort() { return PortOf(LocalEndpoint(Descriptor(ListenOn(0)).get())); }

}  // namespace commreplay
