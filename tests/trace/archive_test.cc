#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/harness.h"
#include "tests/support/seeds.h"
#include "tests/trace/pytorch_inputs.h"
#include "trace/base/input_file.h"
#include "trace/base/note_ids.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

using Names = std::vector<std::string>;

// A folder with job/rank0.json and job/rank1.json.
class Archive : public testing::Test {
 protected:
  Archive() {
    std::filesystem::create_directory(folder_.PathOf("job"));
    for (const int rank : {0, 1}) {
      ProfileWriter profile(rank, 2);
      // Long enough to be compressed in the scratch file.
      for (int index = 0; index < kCalls; ++index) profile.Call("allreduce", 1000.0 * index);
      folder_.Write(fmt::format("job/rank{}.json", rank), profile.Text());
    }
  }

  void Run(const std::string& script) const {
    const Outcome outcome = RunProgram({"bash", "-ec", "cd \"$0\"; " + script, folder_.path()});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }

  [[nodiscard]] Trace Read(std::string_view name, bool salvage = false) const {
    return ReadTrace(Names{folder_.PathOf(name)}, {.salvage = salvage});
  }

  [[nodiscard]] std::string ErrorOfReading(std::string_view name) const {
    return ErrorOf([&] { (void)Read(name); });
  }

  [[nodiscard]] Names NamesIn(std::string_view name) const {
    KeepAsSeed(ContentsOf(folder_.PathOf(name)));
    Names names;
    for (const ListedFile& file : ListFiles(Names{folder_.PathOf(name)})) {
      names.push_back(file.path.substr(folder_.PathOf(name).size()));
    }
    return names;
  }

  static constexpr int kCalls = 200;
  TempFolder folder_;
};

TEST_F(Archive, ReadsAsTheFolderThatItHolds) {
  Run("tar cf a.tar job; tar czf b job; tar c job | zstd -q > c.tar.zst; zip -qr d.zip job;"
      "zip -qr - job | cat > streamed.zip;"
      "cp b b.tgz; zip -q nested.zip b.tgz; gzip job/rank0.json; zstd -q --rm job/rank1.json;"
      "tar czf e.tgz ./job; zip -qr0 f.zip job");
  for (const char* name : {"a.tar", "b", "c.tar.zst", "d.zip", "streamed.zip", "nested.zip",
                           "e.tgz", "f.zip", "job"}) {
    const Trace trace = Read(name);
    EXPECT_EQ(CountCalls(trace), 2 * kCalls) << name;
    EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFilesLeftOut), 0) << name;
  }
}

TEST_F(Archive, ListsMembersInNumericOrderWithoutHiddenOnes) {
  Run("mkdir -p x/__MACOSX/d x/d; cd x; touch d/9 d/10 d/.DS_Store __MACOSX/d/._9 'w\\1' é;"
      "LC_ALL=C.UTF-8 zip -qr ../x.zip .");
  EXPECT_EQ(NamesIn("x.zip"), (Names{"/d/9", "/d/10", "/w/1", "/é"}));
}

TEST_F(Archive, NoNameLeadsOutAndNothingIsWritten) {
  Run("touch a b; tar cPf x.tar --transform 's,^a,../../up,;s,^b,/top,' a b; rm a b");
  EXPECT_EQ(NamesIn("x.tar"), (Names{"/top", "/up"}));
  EXPECT_EQ(ListFiles(Names{folder_.path()}).size(), 3);
}

TEST_F(Archive, FollowsLinksOnlyWithinItself) {
  Run("mkdir x; cd x; echo one > a; ln a hard; ln -s a soft; ln -s ../x folder;"
      "ln -s ../job/rank0.json out; cd ..; tar cf x.tar x");
  const std::vector<ListedFile> files = ListFiles(Names{folder_.PathOf("x.tar")});
  ASSERT_EQ(NamesIn("x.tar"), (Names{"/x/a", "/x/hard", "/x/out", "/x/soft"}));
  for (const int index : {0, 1, 3}) EXPECT_EQ(InputFile(files[index]).bytes(), "one\n");
  EXPECT_EQ(RealPath(files[3]), RealPath(files[0]));
  EXPECT_NE(RealPath(files[1]), RealPath(files[0]));
  EXPECT_TRUE(Mentions(ErrorOf([&] { InputFile{files[2]}; }), {"x.tar/x/out", "tar -h"}));
}

TEST_F(Archive, TheLaterOfTwoEntriesCountsAndHolesAreFilled) {
  Run("echo old > a; tar cf x.tar a; rm a; truncate -s 300000 a; echo new >> a;"
      "truncate -s 700000 a; tar rSf x.tar a");
  const std::vector<ListedFile> files = ListFiles(Names{folder_.PathOf("x.tar")});
  ASSERT_EQ(files.size(), 1);
  EXPECT_TRUE(InputFile(files[0]).bytes() == ContentsOf(folder_.PathOf("a")));
}

TEST_F(Archive, ErrorsNameTheArchiveAndTheMember) {
  Run("zip -qrP secret locked.zip job; zip -qr0 flipped.zip job/rank1.json;"
      "printf X | dd of=flipped.zip bs=1 seek=5000 conv=notrunc status=none;"
      "echo '{\"traceEvents\": [{\"a\" 1}]}' > job/rank1.json; tar czf bad.tgz job");
  EXPECT_TRUE(Mentions(ErrorOfReading("bad.tgz"), {"bad.tgz/job/rank1.json: line 1"}));
  EXPECT_TRUE(Mentions(ErrorOfReading("flipped.zip"), {"flipped.zip/job/rank1.json", "again"}));
  EXPECT_TRUE(Mentions(ErrorOfReading("locked.zip"), {"locked.zip", "job/rank", "encrypted"}));
}

TEST_F(Archive, ACutIsRefusedOrSalvaged) {
  Run("cd job; tar cf ../a.tar rank0.json rank1.json; zip -q ../b.zip rank0.json rank1.json; cd ..;"
      "gzip -k a.tar; for f in a.tar b.zip a.tar.gz; do"
      "  head -c $(($(stat -c %s $f) * 3 / 4)) $f > cut-$f; done;"
      "head -c $((($(stat -c %s job/rank0.json) + 1023) / 512 * 512)) a.tar > between.tar");
  for (const char* name : {"cut-a.tar", "cut-b.zip", "cut-a.tar.gz", "between.tar"}) {
    EXPECT_TRUE(Mentions(ErrorOfReading(name), {name, "ends early", "--salvage"}));
    const Trace trace = Read(name, /*salvage=*/true);
    EXPECT_GE(CountCalls(trace), kCalls) << name;
    EXPECT_LT(CountCalls(trace), 2 * kCalls) << name;
    EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFileCut, "archive"), 1) << name;
  }
}

TEST_F(Archive, ExpansionCountsInTotal) {
  // Each member alone is harmless.
  Run("mkdir x; head -c 48M /dev/zero | zstd -q > x/0; for n in 1 2 3; do cp x/0 x/$n; done;"
      "tar cf x.tar x");
  EXPECT_TRUE(Mentions(ErrorOfReading("x.tar"), {"x.tar/x/", "500 times in all"}));
}

TEST_F(Archive, NestingHasALimit) {
  Run("mv job/rank0.json 0.tar; for n in 1 2 3 4 5; do tar cf $n.tar $((n - 1)).tar; done");
  EXPECT_EQ(CountCalls(Read("4.tar")), kCalls);
  EXPECT_TRUE(Mentions(ErrorOfReading("5.tar"), {"5.tar/4.tar/3.tar/2.tar/1.tar", "limit"}));
}

TEST_F(Archive, InAFolderItIsOpenedUnlessItIsACopyOrAStranger) {
  Run("tar czf backup.tgz job; mv backup.tgz job; cd job; zip -q rank0.zip rank0.json");
  Trace trace = Read("job");
  EXPECT_EQ(CountCalls(trace), 2 * kCalls);
  EXPECT_EQ(CountOfNotes(trace.notes, NoteId::kFilesLeftOut, "backup.tgz, rank0.zip"), 2);

  Run("rm job/rank0.json");
  EXPECT_EQ(CountCalls(Read("job")), 2 * kCalls);

  Run("cd job; rm rank*; echo hello > README");
  EXPECT_EQ(CountCalls(Read("job")), 2 * kCalls);
}

}  // namespace
}  // namespace commreplay
