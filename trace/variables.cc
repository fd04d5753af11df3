#include "trace/variables.h"

#include <algorithm>
#include <array>

#include "trace/base/text.h"

namespace commreplay {

bool IsSettingToRecord(std::string_view name) {
  // Open MPI's are left out, since its launcher passes each job's addresses and keys in them.
  constexpr auto kPrefixes = std::to_array<std::string_view>(
      {"NCCL_", "RCCL_", "OFI_NCCL_", "FI_", "UCX_", "MPIR_CVAR_", "COMMREPLAY_TUNER_"});
  // MPICH's launcher sets the last for each process.
  constexpr auto kLeftOut =
      std::to_array<std::string_view>({"TOKEN", "SECRET", "PASSW", "_KEY", "INTERFACE_HOSTNAME"});
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view one) { return name.starts_with(one); }) &&
         std::ranges::none_of(kLeftOut, [&](std::string_view one) { return Contains(name, one); });
}

}  // namespace commreplay
