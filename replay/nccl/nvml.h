#pragma once

#include <dlfcn.h>

#include <array>
#include <cstdint>

#include "record/loaded_function.h"

// The little that a replay asks of NVML, declared as in api.h.
//
// Checked against <nvml.h>

namespace commreplay {

using NvmlDevice = struct NvmlDeviceState*;  // nvmlDevice_t

struct NvmlFabricInfo {                   // nvmlGpuFabricInfo_t
  std::array<unsigned char, 16> cluster;  // clusterUuid
  int status;                             // status
  unsigned clique;                        // cliqueId
  unsigned char state;                    // state
};

struct Nvml {
  static constexpr int kSmClock = 1;                     // NVML_CLOCK_SM
  static constexpr int kMemoryClock = 2;                 // NVML_CLOCK_MEM
  static constexpr int kNvlinkCapability = 2;            // NVML_P2P_CAPS_INDEX_NVLINK
  static constexpr int kPeerIsJoined = 0;                // NVML_P2P_STATUS_OK
  static constexpr unsigned char kFabricRegistered = 3;  // NVML_GPU_FABRIC_STATE_COMPLETED

  static constexpr int64_t kPowerCap = 0x04;          // nvmlClocksThrottleReasonSwPowerCap
  static constexpr int64_t kHardwareSlowdown = 0x08;  // nvmlClocksThrottleReasonHwSlowdown
  static constexpr int64_t kSoftwareHeat = 0x20;      // nvmlClocksThrottleReasonSwThermalSlowdown
  static constexpr int64_t kHardwareHeat = 0x40;      // nvmlClocksThrottleReasonHwThermalSlowdown
  static constexpr int64_t kPowerBrake = 0x80;  // nvmlClocksThrottleReasonHwPowerBrakeSlowdown

  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);  // It stays loaded.
  LoadedFunction<> init{library, "nvmlInit_v2"};
  LoadedFunction<> shut_down{library, "nvmlShutdown"};
  LoadedFunction<char*, unsigned> get_driver_version{library, "nvmlSystemGetDriverVersion"};
  LoadedFunction<const char*, NvmlDevice*> find_device{library, "nvmlDeviceGetHandleByPciBusId_v2"};
  LoadedFunction<NvmlDevice, int, unsigned*> get_clock_mhz{library, "nvmlDeviceGetClockInfo"};
  LoadedFunction<NvmlDevice, uint64_t*> get_throttle_reasons{
      library, "nvmlDeviceGetCurrentClocksThrottleReasons"};
  LoadedFunction<NvmlDevice, NvmlFabricInfo*> get_fabric{library, "nvmlDeviceGetGpuFabricInfo"};
  LoadedFunction<NvmlDevice, NvmlDevice, int, int*> get_peer_status{library,
                                                                    "nvmlDeviceGetP2PStatus"};
};

}  // namespace commreplay
