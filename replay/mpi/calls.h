#pragma once

#include <cstddef>
#include <vector>

#include "replay/mpi/library.h"
#include "replay/plan/plan.h"

namespace commreplay {

// A plan's transfers as MPI calls, with all that takes time to work out done beforehand.
class MpiCalls {
 public:
  // A permute is a receive and a send.
  static constexpr int kMostRequests = 2;

  // An Error if a count is too large for this MPI. The communicators are needed only later.
  MpiCalls(const RankPlan& plan, const std::vector<MpiCommunicator>& communicators);

  // A blocking collective does not match a non-blocking one, so all members must choose alike.
  void Run(int32_t call, std::byte* memory) const;
  // Appends its requests.
  void Post(int32_t call, std::byte* memory, std::vector<MPI_Request>& requests) const;

 private:
  struct Elements {
    MpiCount count = 0;
    MPI_Datatype type = MPI_BYTE;
    MPI_Op op = MPI_OP_NULL;
  };
  struct UnevenSide {
    std::vector<MpiCount> counts;
    std::vector<MpiOffset> offsets;
  };
  struct Uneven {
    UnevenSide send;
    UnevenSide recv;
  };
  // The type and the operation for a reduction that MPI lacks.
  struct Custom {
    Arithmetic arithmetic;
    MpiOwner<MPI_Datatype, COMMREPLAY_MPI_CALL(MPI_Type_free)> type;
    MpiOwner<MPI_Op, COMMREPLAY_MPI_CALL(MPI_Op_free)> op;
  };

  static UnevenSide SideOf(const std::vector<int64_t>& offsets);
  Elements ElementsOf(const Transfer& transfer);
  const Custom& CustomFor(Arithmetic arithmetic);

  // `request` is empty to block, or else where the call's requests go.
  template <typename... Request>
  int Issue(int32_t call, std::byte* memory, Request... request) const;

  const RankPlan& plan_;
  const std::vector<MpiCommunicator>& communicators_;
  std::vector<Elements> elements_;  // By call.
  std::vector<Uneven> uneven_;      // As RankPlan::splits.
  std::vector<Custom> customs_;
};

}  // namespace commreplay
