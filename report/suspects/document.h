#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/suspects.pb.h"
#include "report/document.h"

namespace commreplay {

using Suspects = google::protobuf::RepeatedPtrField<results::Suspect>;

// One for each finding: "node5 is slow: it took 1.31x as long as it should, in 3 of 3 runs."
// `noun` is what the observations' sources are.
std::vector<std::string> SentencesOn(const Suspects& suspects, std::string_view noun);

// Its name is "suspects".
Table SuspectsTable(const Suspects& suspects);

}  // namespace commreplay
