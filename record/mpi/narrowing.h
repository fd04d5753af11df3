#pragma once

#include <cstdint>
#include <list>
#include <string_view>
#include <vector>

#include "record/mpi/invocation.h"

namespace commreplay::record::mpi {

// Programs such as mpi4py use MPI 4's large-count functions if the symbols exist, and with this
// library they always do. Where the job's MPI lacks them, the call becomes its plain form.
class Narrowing {
 public:
  // `name` is the plain form's. False if a count does not fit. The call then points into this.
  bool Apply(std::string_view name, Invocation& call);

 private:
  bool NarrowArray(Invocation& call, int argument, int32_t length);

  std::list<std::vector<int32_t>> arrays_;
};

}  // namespace commreplay::record::mpi
