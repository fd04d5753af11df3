#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tests/stand_in/device.h"
#include "tests/stand_in/exchange.h"

// Calls the library in NCCL_PROFILER_PLUGIN as the NCCL of STAND_IN_NCCL_VERSION does. All but
// ProfileJoin need the device's lock.
namespace stand_in {

// The first communicator loads the plugin, and the last unloads it.
void ProfileJoin(Communicator& communicator);
void ProfileDestroy(Communicator& communicator);

void ProfileCall(Call& call, Stream* stream);
void ProfileGroupEnd();

class ProfiledKernel {
 public:
  // A replay is reported only when the device reaches it, and so is whatever is launched behind it.
  void Launch(const std::vector<Call>& calls, bool is_replay);
  // On the device's thread. The channels' events follow late, on yet another.
  void Start();
  void End();

 private:
  struct Work {
    Call call;
    void* handle = nullptr;
    std::shared_ptr<std::vector<void*>> channels = std::make_shared<std::vector<void*>>();
  };

  void Report();

  std::vector<Work> works_;
  bool awaits_device_ = false;
  uint64_t start_stamp_ = 0;
};

}  // namespace stand_in
