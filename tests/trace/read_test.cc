#include "trace/formats/read.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <algorithm>

#include "tests/support/harness.h"
#include "tests/support/traces.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/note_ids.h"
#include "trace/formats/ctrace/ctrace.h"

namespace commreplay {
namespace {

std::string ProfileOf(int rank, int world_size = 2) {
  return ProfileWriter(rank, world_size).Call("allreduce", 1000).Text();
}

std::string Gzipped(std::string_view contents) {
  const TempFolder folder;
  return RunProgram({"gzip", "-9c", folder.Write("plain", contents)}).out;
}

std::string ErrorOfReading(const std::vector<NamedContents>& files) {
  return ErrorOf([&] { ReadFiles(files); });
}

TEST(ReadTrace, ListsAFoldersOtherFilesAsSkipped) {
  const Trace trace = ReadFiles({{"a.json", ProfileOf(1)},
                                 {"b.bin", Gzipped(ProfileOf(0))},
                                 {"config.json", R"({"schemaVersion": 2, "layers": [)"},
                                 {"empty", ""},
                                 {"launcher.json", R"({"traceEvents": []})"},
                                 {".hidden.json", ProfileOf(0)}});
  EXPECT_EQ(trace.ranks.size(), 2);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFilesLeftOut, "config.json, empty."), 2);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFilesWithoutCalls), 1);
}

TEST(ReadTrace, ShortensALongListOfSkippedFiles) {
  std::vector<NamedContents> files = {{"profile.json", ProfileOf(0)}};
  for (int index = 0; index < 12; ++index) files.push_back({fmt::format("{}.txt", index), "x"});
  EXPECT_EQ(CountOfNotes(ReadFiles(files).notes, NoteId::kFilesLeftOut, "6.txt, 7.txt and more."),
            12);
}

TEST(ReadTrace, UsesTheRicherOfTwoFormatsAndSaysSo) {
  const Trace trace = ReadFiles(
      {{"0.json", R"([{"comms": "barrier", "world_size": 2}])"}, {"1.json", ProfileOf(0)}});
  EXPECT_EQ(trace.format, "kineto");
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFilesLeftOut, "0.json"), 1);
}

TEST(ReadTrace, LeavesOutNoTraceThatWasNamed) {
  const TempFolder folder;
  const std::vector<std::string> paths = {
      folder.Write("0.json", R"([{"comms": "barrier", "world_size": 2}])"),
      folder.Write("1.json", ProfileOf(0))};
  EXPECT_TRUE(Mentions(ErrorOf([&] { ReadTrace(paths); }),
                       {"1.json (kineto)", "0.json (param)", "one format"}));
}

TEST(ReadTrace, AConvertedTraceDoesNotStandInForTheFilesBesideIt) {
  const NamedContents profile{"rank0.json", ProfileOf(0)};
  const NamedContents converted{"small.ctrace", EncodeCtrace(ReadFiles({profile}))};
  EXPECT_TRUE(
      Mentions(ErrorOfReading({profile, converted}), {"small.ctrace", "rank0.json", "move"}));
  EXPECT_EQ(CountCalls(ReadFiles({converted, {"notes.txt", "hello"}})), 1);
}

TEST(ReadTrace, RefusesANamedFileThatIsNoTrace) {
  const TempFolder folder;
  const std::vector<std::string> paths = {folder.Write("0.json", ProfileOf(0)),
                                          folder.Write("notes.txt", "hello")};
  EXPECT_TRUE(Mentions(ErrorOf([&] { ReadTrace(paths); }), {"notes.txt", "known format"}));
}

TEST(ReadTrace, SaysWhyThereIsNothingToRead) {
  EXPECT_TRUE(Mentions(ErrorOfReading({{"notes.txt", "hello"}}), {"no trace", "notes.txt"}));
  EXPECT_TRUE(Mentions(ErrorOfReading({{"0.json", ProfileWriter().Text()}}),
                       {"no communication", "ProfilerActivity.CPU"}));
  EXPECT_TRUE(Mentions(ErrorOfReading({{"0.json", std::string("\xFF\xFE{\0", 4)}}), {"UTF-16"}));
}

TEST(ReadTrace, TwoFilesOfOneRankAreBothNamed) {
  const std::vector<NamedContents> files = {{"rank0.json", ProfileOf(0)},
                                            {"rank1.json", ProfileOf(0)}};
  EXPECT_TRUE(Mentions(ErrorOfReading(files), {"rank0.json", "rank1.json", "--rank-from-name"}));
  EXPECT_EQ(ReadFiles(files, {.rank_from_name = true}).ranks.at(1).rank, 1);
}

TEST(ReadTrace, TheContentsGiveTheRankBeforeTheName) {
  EXPECT_EQ(ReadFiles({{"rank0.json", ProfileOf(1)}}).ranks.at(0).rank, 1);
}

TEST(ReadTrace, FilesOfTwoJobsAreRefused) {
  EXPECT_TRUE(Mentions(ErrorOfReading({{"a.json", ProfileOf(0, 2)}, {"b.json", ProfileOf(1, 4)}}),
                       {"a.json", "b.json", "one job"}));
}

TEST(ReadTrace, OneDamagedFileFailsTheWhole) {
  std::string damaged = Gzipped(ProfileOf(1));
  damaged[damaged.size() / 2] ^= 0x55;
  EXPECT_TRUE(Mentions(ErrorOfReading({{"a.json", ProfileOf(0)}, {"b.gz", damaged}}), {"b.gz"}));
}

TEST(ReadTrace, SalvagesACutGzipStream) {
  ProfileWriter profile;
  for (int index = 0; index < 200; ++index) profile.Call("allreduce", 1000.0 * index);
  const std::string whole = Gzipped(profile.Text());
  const std::vector<NamedContents> cut = {{"cut.gz", whole.substr(0, whole.size() / 2)}};
  EXPECT_TRUE(Mentions(ErrorOfReading(cut), {"cut.gz", "--salvage"}));
  const Trace trace = ReadFiles(cut, {.salvage = true});
  EXPECT_GT(CountCalls(trace), 50);
  EXPECT_LT(CountCalls(trace), 150);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFileCut, "gzip"), 1);
}

TEST(ReadTrace, RefusesAGzipBombLongBeforeItsEnd) {
  const std::string member = Gzipped(std::string(8 << 20, ' '));
  std::string bomb;
  for (int index = 0; index < 1024; ++index) bomb += member;  // 8 GiB.
  EXPECT_TRUE(Mentions(ErrorOfReading({{"bomb.gz", bomb}}), {"bomb.gz", "expands more than"}));
}

TEST(ReadTrace, RefusesDeepNesting) {
  const std::string deep = R"({"traceEvents": [)" + std::string(100'000, '[');
  EXPECT_TRUE(Mentions(ErrorOfReading({{"deep.json", deep}}), {"deep.json", "nested too deeply"}));
}

TEST(ReadTrace, ReportsProgressInBytesAlsoWithinAFile) {
  const TempFolder folder;
  std::string text = R"([{"comms": "barrier", "world_size": 2})";
  while (text.size() < (1 << 20)) text += R"(, {"comms": "barrier", "world_size": 2})";
  text += "]";
  for (const char* name : {"0.json", "1.json"}) folder.Write(name, text);
  std::vector<int64_t> reports;
  ReadTrace({&folder.path(), 1}, {}, [&](int64_t done, int64_t total) {
    EXPECT_EQ(total, 2 * std::ssize(text));
    reports.push_back(done);
  });
  ASSERT_GT(reports.size(), 4);
  EXPECT_TRUE(std::is_sorted(reports.begin(), reports.end()));
  EXPECT_EQ(reports.back(), 2 * std::ssize(text));
}

TEST(ReadTrace, RefusesARanksFileThatIsTooDamagedToRecognise) {
  for (const char* const remains : {"", "{\"schemaV"}) {
    const std::vector<NamedContents> files = {{"rank9.json", ProfileOf(0)},
                                              {"rank10.json", remains}};
    EXPECT_TRUE(Mentions(ErrorOfReading(files), {"rank10.json", "--salvage"}));
    EXPECT_EQ(ReadFiles(files, {.salvage = true}).ranks.size(), 1);
  }
}

TEST(ReadTrace, SaysWhyNoReaderTakesAFile) {
  const auto error = [](const std::string& contents) { return ErrorOfReading({{"t", contents}}); };
  EXPECT_TRUE(Mentions(error("```json\n" + ProfileOf(0) + "\n```\n"), {"Markdown fence"}));
  EXPECT_TRUE(Mentions(error(Gzipped(Gzipped(ProfileOf(0)))), {"decompress"}));
  EXPECT_TRUE(Mentions(error("PK\x03\x04"), {"unpack"}));
  EXPECT_TRUE(Mentions(error("version https://git-lfs.github.com/spec/v1\n"), {"git lfs pull"}));
}

TEST(ReadTrace, AFolderNamedForARankGivesIt) {
  EXPECT_EQ(RankFromFileName("run/rank_3/step_12.json"), 3);
  EXPECT_EQ(RankFromFileName("rank3/rank4.json"), 4);
  EXPECT_EQ(RankFromFileName("8-rank-2/5.json"), 5);
}

TEST(ReadTrace, LeavesOutAnEventPastMendingUnlessItIsACalls) {
  const auto profile = [](std::string_view name) {
    return ProfileWriter().Annotation(name, 1, 1).Call("allreduce", 1000).Text();
  };
  const Trace trace = ReadFiles({{"t.json", profile(R"(f({"a": "b", "c": [1]}, x))")}});
  EXPECT_EQ(CountCalls(trace), 1);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kInvalidRecord), 1);
  EXPECT_TRUE(Mentions(ErrorOfReading({{"t.json", profile(R"(nccl:{"a": "b", "c": [1]}, x)")}}),
                       {"t.json: line 3"}));
}

TEST(ReadTrace, AMissingCommaLosesNoMember) {
  std::string text = ProfileOf(0);
  text.replace(text.find(", \"In msg nelems\""), 1, "\n");
  EXPECT_EQ(Each(ReadFiles({{"t.json", text}}), &Call::in_bytes), Numbers{400});
}

TEST(ReadTrace, AProfilesMetadataNamesTheOp) {
  ProfileWriter profile;
  profile.Operator("c10d::allreduce_", 990, 90).Call("_allgather_base", 1000);
  profile.Operator("c10d::barrier", 1990, 90).Call("allreduce", 2000);
  EXPECT_EQ(Ops(profile.Read()), "all_gather barrier");
}

TEST(ReadTrace, AScatterSizedOnlyAtItsRootNeedsNoSetting) {
  ProfileWriter profile;
  profile.Call("allreduce", 1000).Annotation("nccl:scatter", 2000, 10);
  const Trace trace = profile.Read();
  EXPECT_EQ(Ops(trace), "all_reduce scatter");
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kSizesNotRecorded), 0);
}

}  // namespace
}  // namespace commreplay
