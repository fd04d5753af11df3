#include "trace/folding.h"

namespace commreplay {

std::vector<RankClass> RankClasses(const Folding* folding, size_t ranks) {
  std::vector<RankClass> classes(folding == nullptr ? ranks : folding->ranks.first.size());
  for (int32_t index = 0; index < std::ssize(classes); ++index) {
    classes[index] = folding == nullptr
                         ? RankClass{index, 1}
                         : RankClass{folding->ranks.first[index], folding->ranks.size[index]};
  }
  return classes;
}

}  // namespace commreplay
