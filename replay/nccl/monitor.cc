#include "replay/nccl/monitor.h"

namespace commreplay {

GpuMonitor::GpuMonitor(const std::string& bus_id) : is_open_(nvml_.init()) {
  nvml_.find_device(bus_id.c_str(), &device_);
}

GpuMonitor::~GpuMonitor() {
  if (is_open_) nvml_.shut_down();
}

GpuSample GpuMonitor::Sample() const {
  const auto clock_mhz = [&](int clock) {
    unsigned mhz = 0;
    return nvml_.get_clock_mhz(device_, clock, &mhz) ? static_cast<int32_t>(mhz) : Maybe<int32_t>();
  };
  GpuSample sample{clock_mhz(Nvml::kSmClock), clock_mhz(Nvml::kMemoryClock)};
  if (uint64_t reasons = 0; nvml_.get_throttle_reasons(device_, &reasons)) {
    sample.throttle_reasons = static_cast<int64_t>(reasons);
  }
  return sample;
}

std::string GpuMonitor::DriverVersion() const {
  std::array<char, 80> text{};
  nvml_.get_driver_version(text.data(), unsigned{text.size()});
  return text.data();
}

std::optional<NvlinkFabric> GpuMonitor::Fabric() const {
  NvmlFabricInfo info{};
  // A host whose NVSwitches serve only itself registers with a cluster of zeros.
  if (!nvml_.get_fabric(device_, &info) || info.state != Nvml::kFabricRegistered ||
      info.status != 0 || info.cluster == decltype(info.cluster){}) {
    return std::nullopt;
  }
  return NvlinkFabric{info.cluster, info.clique};
}

std::optional<bool> GpuMonitor::HasNvlinkTo(const std::string& bus_id) const {
  NvmlDevice other = nullptr;
  int status = 0;
  if (!nvml_.find_device(bus_id.c_str(), &other) ||
      !nvml_.get_peer_status(device_, other, Nvml::kNvlinkCapability, &status)) {
    return std::nullopt;
  }
  return status == Nvml::kPeerIsJoined;
}

}  // namespace commreplay
