#include "trace/formats/common/rank_in_name.h"

#include <algorithm>
#include <cctype>

#include "trace/base/archive.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/formats/common/recording.h"

namespace commreplay {
namespace {

constexpr std::string_view kDigits = "0123456789";

Maybe<int32_t> LeadingRank(std::string_view text) {
  const auto number = ParseInteger(text.substr(0, text.find_first_not_of(kDigits)));
  if (!number || *number >= kMaxRanks) return {};
  return static_cast<int32_t>(*number);
}

// The number after a word, as in "rank3", "rank_3" and "rank-3", but not "local_rank3".
Maybe<int32_t> RankAfter(std::string_view name, std::string_view word) {
  for (size_t at = name.find(word); at != std::string_view::npos; at = name.find(word, at + 1)) {
    std::string_view before = name.substr(0, at);
    std::string_view after = name.substr(at + word.size());
    if (before.ends_with('_') || before.ends_with('-')) before.remove_suffix(1);
    if (after.find_first_of("_-.=") == 0) after.remove_prefix(1);
    const bool is_partial = before.ends_with("local") || before.ends_with("node");
    if (const Maybe<int32_t> rank = LeadingRank(after); rank && !is_partial) return rank;
  }
  return {};
}

// Only a folder named for nothing else counts: "rank3/trace.json", but not "8-rank-2-node/".
Maybe<int32_t> RankOfFolder(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {};
  const std::string folder = Lowercase(FileName(WithoutArchiveSuffix(path.substr(0, slash))));
  const std::string word = folder.substr(0, folder.find_last_not_of(kDigits) + 1);
  return word == "rank" || word == "rank_" || word == "rank-" ? RankAfter(folder, "rank")
                                                              : Maybe<int32_t>();
}

// The last number that stands on its own: not a time stamp, nor part of a word such as "gpt2".
Maybe<int32_t> LastFreeNumber(std::string_view name) {
  Maybe<int32_t> last;
  const auto is_boundary = [&](size_t at) {
    return at >= name.size() || std::isalnum(static_cast<unsigned char>(name[at])) == 0;
  };
  for (size_t at = name.find_first_of(kDigits); at != std::string_view::npos;) {
    const size_t end = name.find_first_not_of(kDigits, at);
    const Maybe<int32_t> number = LeadingRank(name.substr(at));
    if (number && (at == 0 || is_boundary(at - 1)) && is_boundary(end)) last = number;
    at = name.find_first_of(kDigits, end);
  }
  return last;
}

Maybe<int32_t> RankCalledSo(std::string_view path) {
  const std::string name = Lowercase(FileName(path));
  for (const std::string_view word : {"rank", "worker"}) {
    if (const Maybe<int32_t> rank = RankAfter(name, word)) return rank;
  }
  return RankOfFolder(path);
}

bool IsBareNumber(std::string_view path, int32_t rank) {
  return !RankCalledSo(path) && RankFromFileName(path) == rank;
}

}  // namespace

Maybe<int32_t> RankFromFileName(std::string_view path) {
  const Maybe<int32_t> called_so = RankCalledSo(path);
  return called_so ? called_so : LastFreeNumber(Lowercase(FileName(path)));
}

bool IsUnlikelyRank(std::string_view path, int32_t rank, int32_t ranks_shown) {
  // A few ranks of a job may show only small groups, such as those of one node.
  constexpr int64_t kAlwaysLikelyRanks = 64;
  constexpr int64_t kLikelyFactor = 8;
  return rank >= std::max(kAlwaysLikelyRanks, kLikelyFactor * ranks_shown) &&
         IsBareNumber(path, rank);
}

void DoubtSizeFromName(const std::string& path, int32_t rank, int32_t ranks_shown, Notes& notes) {
  if (rank < ranks_shown || !IsBareNumber(path, rank)) return;
  if (IsUnlikelyRank(path, rank, ranks_shown)) {
    throw Error(
        "{}: its name gives rank {}, but nothing else shows a job of more than {}, so that may be "
        "a process id; rename each file for its rank, as in rank-0.json",
        path, rank, Plural(ranks_shown, "rank"));
  }
  notes.Add(NoteId::kJobSizeFromName,
            fmt::format("The job is taken to have {}, only because of the number in the name {}.",
                        Plural(rank + 1, "rank"), Printable(FileName(path))));
}

}  // namespace commreplay
