#pragma once

#include <span>
#include <string>

#include "report/load.h"

namespace commreplay {

// As LoadResults. But where `paths` hold no result and no log, each trace among them is a run with
// its recorded times. A folder's files are one trace, and so are neighbouring folders that each
// hold other ranks of a job. A converted trace or an archive stands alone. A damaged trace is an
// Error.
LoadedResults LoadResultsOrTraces(std::span<const std::string> paths,
                                  const LogAssumptions& assumed = {},
                                  const OtherFileReader& read_other = {});

}  // namespace commreplay
