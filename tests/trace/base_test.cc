#include <csignal>
#include <filesystem>

#include "tests/support/harness.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/maybe.h"
#include "trace/base/output_file.h"
#include "trace/base/parallel.h"
#include "trace/base/text.h"
#include "trace/base/units.h"
#include "trace/dtype.h"
#include "trace/op.h"

namespace commreplay {
namespace {

std::string Gzipped(std::string_view contents) {
  const TempFolder folder;
  return RunProgram({"gzip", "-c", folder.Write("plain", contents)}).out;
}

TEST(Units, ChooseWhatPeopleRead) {
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(63963136), "61.0 MiB");
  EXPECT_EQ(FormatBytes(1048575), "1.00 MiB");
  EXPECT_EQ(FormatMicroseconds(999.7), "1.00 ms");
  EXPECT_EQ(FormatMicroseconds(241191), "241 ms");
  EXPECT_EQ(FormatCount(-123456), "-123,456");
  EXPECT_EQ(FormatRanks(std::vector{0, 1, 2, 8}), "ranks 0-2, 8");
  EXPECT_EQ(FormatRanks(std::vector{INT32_MAX, INT32_MIN}), "ranks 2147483647, -2147483648");
}

TEST(Units, ParseSizesAsNcclTestsDoes) {
  EXPECT_EQ(ParseBytes("4K"), 4096);
  EXPECT_EQ(ParseBytes("1.5 GiB"), 1610612736);
  EXPECT_EQ(ParseBytes("8b"), 8);
  for (const char* bad : {"", "-1", "0.5", "4X", "1e30"}) EXPECT_FALSE(ParseBytes(bad)) << bad;
}

TEST(Text, PrintableKeepsLettersAndDropsEscapes) {
  EXPECT_EQ(Printable("größe 层"), "größe 层");
  EXPECT_EQ(Printable("a\x1B[2J\xC2\x9B\xFF"), "a\uFFFD[2J\uFFFD\uFFFD\uFFFD");
  // They would break a line, reverse the figures after a name, and make JUnit's XML invalid.
  for (const std::string& character :
       {std::string{'\xE2', '\x80', '\xA8'}, std::string{'\xE2', '\x80', '\xAE'},
        std::string{'\xEF', '\xBF', '\xBF'}}) {
    EXPECT_TRUE(Printable(character).starts_with("\uFFFD"));
  }
}

TEST(Names, OtherToolsSpellingsAreUnderstood) {
  EXPECT_EQ(ParseOp("_allgather_base_"), Op::kAllGather);
  EXPECT_EQ(ParseOp("all_gather_into_tensor_coalesced"), Op::kAllGather);
  EXPECT_EQ(ParseOp("all_to_allv"), Op::kAllToAll);
  EXPECT_EQ(ParseOp("recv"), Op::kRecv);
  EXPECT_FALSE(ParseOp("wait"));
  EXPECT_EQ(ParseDtype("c10::BFloat16"), Dtype::kBfloat16);
  EXPECT_EQ(ParseDtype("long int"), Dtype::kInt64);
  EXPECT_FALSE(ParseDtype("quaternion"));
}

TEST(Maybe, AnUnknownValueIsNeverANumber) {
  EXPECT_EQ(*Maybe<int64_t>(-1), -1);
  EXPECT_THROW(*Maybe<int64_t>(), std::logic_error);
}

TEST(InputFile, ReadsGzipOfSeveralMembersAndDropsTheByteOrderMark) {
  const TempFolder folder;
  const std::string path = folder.Write("any-name", Gzipped("\xEF\xBB\xBFone ") + Gzipped("two"));
  EXPECT_EQ(InputFile(path).bytes(), "one two");
}

TEST(InputFile, TellsPaddingAfterGzipFromACutMember) {
  const TempFolder folder;
  const std::string whole = Gzipped("one");
  EXPECT_EQ(InputFile(folder.Write("padded", whole + std::string(512, '\0'))).bytes(), "one");
  const std::string cut = folder.Write("cut", whole + whole.front());
  EXPECT_TRUE(Mentions(ErrorOf([&] { InputFile{cut}; }), {"ends early"}));
}

TEST(InputFile, RefusesCutGzipUnlessSalvaging) {
  const TempFolder folder;
  const std::string whole = Gzipped("some contents");
  const std::string path = folder.Write("cut.gz", whole.substr(0, whole.size() - 3));
  EXPECT_TRUE(Mentions(ErrorOf([&] { InputFile{path}; }), {"cut.gz", "ends early", "--salvage"}));
  EXPECT_EQ(InputFile(path, true).bytes(), "some contents");
}

TEST(InputFile, NoticesACutInAGzipOfExactlyOneChunk) {
  const TempFolder folder;
  const std::string whole = Gzipped(std::string(16 << 20, 'x'));
  for (const size_t lost_bytes : {1, 4, 8, 9, 20, 1000}) {
    const std::string path = folder.Write("cut.gz", whole.substr(0, whole.size() - lost_bytes));
    EXPECT_TRUE(Mentions(ErrorOf([&] { (void)InputFile(path).bytes(); }), {"ends early"}))
        << lost_bytes;
    EXPECT_TRUE(InputFile(path, true).WasCut()) << lost_bytes;
  }
}

TEST(InputFile, TellsEveryCutFromDamage) {
  const TempFolder folder;
  std::string text;
  for (int index = 0; index < 300; ++index) text += std::to_string(index * index) + ' ';
  for (const char* program : {"gzip", "zstd"}) {
    const std::string whole = RunProgram({program, "-c", folder.Write("plain", text)}).out;
    EXPECT_EQ(InputFile(folder.Write("twice", whole + whole)).bytes(), text + text);
    for (size_t size = 4; size < whole.size(); ++size) {
      const InputFile cut(folder.Write("cut", whole.substr(0, size)), /*salvage=*/true);
      EXPECT_TRUE(cut.WasCut() && text.starts_with(cut.bytes())) << program << ' ' << size;
    }
    std::string damaged = whole;
    damaged[whole.size() - 6] ^= 1;
    const std::string path = folder.Write("damaged", damaged);
    EXPECT_TRUE(Mentions(ErrorOf([&] { InputFile(path, true); }), {program, "damaged"}));
  }
}

TEST(InputFile, FindsWhatLiesAcrossTwoPieces) {
  const TempFolder folder;
  const auto has_word = [](std::string_view piece) { return Contains(piece, "word"); };
  for (const size_t offset : {InputFile::kHeadBytes - 2, (size_t{256} << 10) - 2}) {
    const std::string text = std::string(offset, ' ') + "word";
    EXPECT_TRUE(AnyPieceOf(InputFile(folder.Write("with", text)), has_word));
    EXPECT_FALSE(
        AnyPieceOf(InputFile(folder.Write("without", text.substr(0, offset + 3))), has_word));
  }
}

TEST(InputFile, ListsFoldersInNumericOrder) {
  const TempFolder folder;
  for (const char* name : {"t.10.et", "t.9.et", ".hidden"}) folder.Write(name, "");
  const std::vector<ListedFile> files = ListFiles(std::vector{folder.path()});
  ASSERT_EQ(files.size(), 2);
  EXPECT_EQ(FileName(files[0].path), "t.9.et");
}

TEST(OutputFile, LeavesTheOldFileUntilCommitted) {
  const TempFolder folder;
  const std::string path = folder.Write("out", "old");
  OutputFile(path).Write("half");
  EXPECT_EQ(ContentsOf(path), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  WriteFile(path, "new");
  EXPECT_EQ(ContentsOf(path), "new");
}

TEST(OutputFile, KeepsThePermissionsOfTheFileThatItReplaces) {
  const TempFolder folder;
  const std::string path = folder.Write("out", "old");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  WriteFile(path, "new");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms::owner_all);
}

TEST(OutputFile, ASignalLeavesNothingBehind) {
  const TempFolder folder;
  const auto interrupted = [](const std::string& path) {
    RemoveTemporaryOnSignals();
    OutputFile file(path);
    file.Write("half");
    std::raise(SIGTERM);
  };
  const auto interrupted_in_folder = [&](const std::string& staged) {
    WriteFile(staged + "/0", "whole");
    interrupted(staged + "/1");
  };
  const testing::KilledBySignal killed(SIGTERM);
  EXPECT_EXIT(interrupted(folder.PathOf("file")), killed, "");
  EXPECT_EXIT(WriteFolder(folder.PathOf("folder"), interrupted_in_folder), killed, "");
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST(OutputFile, ReportsAFullDisk) {
  EXPECT_TRUE(Mentions(ErrorOf([] { WriteFile("/dev/full", "x"); }), {"/dev/full", "No space"}));
}

TEST(ParallelFor, RethrowsTheFirstFailure) {
  const auto fail_from_five = [](size_t index) {
    if (index >= 5) throw Error("{}", index);
  };
  EXPECT_EQ(ErrorOf([&] { ParallelFor(100, fail_from_five); }), "5");
}

}  // namespace
}  // namespace commreplay
