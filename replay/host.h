#pragma once

#include <cstdint>
#include <string>

namespace commreplay {

std::string HostName();

// The same for all containers on one machine. Empty if the kernel does not say.
std::string KernelIdentity();

// The same for processes that share a name, a kernel and a network, and so not for containers on
// different machines that have been given one name.
std::string HostIdentity();

// What the kernel says is available, or the least limit of this process's control groups.
int64_t FreeHostBytes();

}  // namespace commreplay
