#pragma once

#include <cstdint>

#include "tests/replay/launched/launcher.h"

namespace commreplay {

// It takes MPICH's launcher, iproute2 and leave to make namespaces.
bool CanMakeHosts();
bool CanLimitLinks();

// Has `launcher` start its ranks on host1, host2, ..., which are network namespaces on one switch.
// They are dealt out `ranks_in_turn` at a time. Host `slow_host`, from 1, sends at 8 Mbit/s.
void SpreadOverHosts(Launcher& launcher, int32_t hosts, int32_t ranks_in_turn,
                     Maybe<int32_t> slow_host = {});

}  // namespace commreplay
