#include "replay/job.h"

#include "replay/host.h"
#include "trace/base/error.h"

namespace commreplay {

void RunOnAllRanks(Job& job, const std::function<void()>& work) {
  const Place& place = job.place();
  std::exception_ptr reason;
  std::string message;
  try {
    work();
  } catch (const std::exception& error) {
    reason = std::current_exception();
    message = fmt::format("rank {} on {}: {}", place.rank, HostName(), error.what());
  }
  const int32_t first = job.Min(reason ? place.rank : place.ranks);
  if (first == place.ranks) return;
  if (first == 0) throw AgreedError{reason};
  throw AgreedError{std::make_exception_ptr(Error("{}", job.Broadcast(message, first)))};
}

}  // namespace commreplay
