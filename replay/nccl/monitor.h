#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "replay/gpu_health.h"
#include "replay/nccl/nvml.h"

namespace commreplay {

// Names the GPUs that NVLink joins across hosts.
struct NvlinkFabric {
  std::array<unsigned char, 16> cluster{};
  unsigned clique = 0;

  friend bool operator==(const NvlinkFabric&, const NvlinkFabric&) = default;
};

// What NVML says of one GPU. It is optional: whatever it lacks or refuses stays unknown.
class GpuMonitor {
 public:
  explicit GpuMonitor(const std::string& bus_id);
  GpuMonitor(const GpuMonitor&) = delete;
  GpuMonitor& operator=(const GpuMonitor&) = delete;
  ~GpuMonitor();

  [[nodiscard]] GpuSample Sample() const;
  [[nodiscard]] std::string DriverVersion() const;
  [[nodiscard]] std::optional<NvlinkFabric> Fabric() const;
  // Whether NVLink joins it to another GPU of its host.
  [[nodiscard]] std::optional<bool> HasNvlinkTo(const std::string& bus_id) const;

 private:
  Nvml nvml_;
  bool is_open_ = false;
  NvmlDevice device_ = nullptr;
};

}  // namespace commreplay
