#include "record/writer.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <set>
#include <thread>

#include "record/mpi/records.h"
#include "tests/support/harness.h"
#include "trace/formats/recorder/file.h"

namespace commreplay::record {
namespace {

using mpi::ListRecord;

constexpr uint64_t kMany = 20'000;  // The file grows several times.

void AppendMany(Writer& writer, uint64_t first = 0) {
  for (uint64_t item = first; item < first + kMany; ++item)
    writer.Append(ListRecord{.items = {item}});
}

// A writer stays for the life of its process, so each test's job is a process of its own.
class RecordWriter : public testing::Test {
 protected:
  // Returns what waitpid() says. The job is killed if it returns false.
  int Run(const std::function<bool(Writer&)>& job) {
    const pid_t child = fork();
    if (child == 0) {
      Writer* const writer = Writer::Open(Source::kMpi, settings_);
      if (writer == nullptr) _exit(1);
      if (!job(*writer)) raise(SIGKILL);
      writer->Close();
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
  }

  [[nodiscard]] std::string Path() const {
    return std::filesystem::directory_iterator(settings_.folder)->path();
  }

  // Sets header_.
  std::multiset<uint64_t> ReadItems() {
    const InputFile file(Path());
    const auto [process, records] = OpenRecorderFile(file, {});
    header_ = process.header;
    std::multiset<uint64_t> items;
    for (size_t number = 0; number < records.size(); ++number) {
      if (records.KindOf(number) != kUnwritten)
        items.insert(records.Get<ListRecord>(number).items[0]);
    }
    return items;
  }

  TempFolder folder_;
  Settings settings_{.folder = folder_.PathOf("a/b")};
  FileHeader header_{};
};

TEST_F(RecordWriter, ThreadsLoseNothingWhenTheProcessIsKilled) {
  const int status = Run([](Writer& writer) {
    std::thread other([&] { AppendMany(writer, kMany); });
    AppendMany(writer);
    other.join();
    return false;
  });
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
  const std::multiset<uint64_t> items = ReadItems();
  EXPECT_EQ(items.size(), 2 * kMany);
  EXPECT_EQ(std::set(items.begin(), items.end()).size(), 2 * kMany);
  EXPECT_EQ(header_.exited_ns, 0);
}

TEST_F(RecordWriter, StopsAtItsCapAndCountsTheRest) {
  settings_.max_bytes = sizeof(FileHeader) + 5000 * kRecordBytes;
  EXPECT_EQ(Run([](Writer& writer) {
              AppendMany(writer);
              return true;
            }),
            0);
  EXPECT_EQ(ReadItems().size(), 5000);
  EXPECT_EQ(header_.stop, Stop::kCapReached);
  EXPECT_EQ(header_.dropped, kMany - 5000);
}

TEST_F(RecordWriter, SurvivesALimitOnFileSizes) {
  EXPECT_EQ(Run([](Writer& writer) {
              const rlimit limit{300'000, 300'000};
              setrlimit(RLIMIT_FSIZE, &limit);
              AppendMany(writer);
              return true;
            }),
            0);
  const size_t kept = ReadItems().size();
  EXPECT_EQ(kept + header_.dropped, kMany);
  EXPECT_EQ(header_.stop, Stop::kCannotWrite);
  EXPECT_EQ(header_.stop_errno, EFBIG);
}

TEST_F(RecordWriter, SurvivesItsFileBeingEmptied) {
  EXPECT_EQ(Run([&](Writer& writer) {
              AppendMany(writer);
              std::filesystem::resize_file(Path(), 0);
              AppendMany(writer);
              return true;
            }),
            0);
}

TEST_F(RecordWriter, NeverWritesToAFileThatTookItsDescriptor) {
  const std::string jobs_own = folder_.Write("own", "data");
  EXPECT_EQ(Run([&](Writer& writer) {
              const int own = open(jobs_own.c_str(), O_RDWR);
              for (int number = 3; number < own; ++number) dup2(own, number);
              AppendMany(writer);
              return true;
            }),
            0);
  EXPECT_EQ(ContentsOf(jobs_own), "data");
}

TEST_F(RecordWriter, AForkedChildLeavesTheFileAlone) {
  EXPECT_EQ(Run([](Writer& writer) {
              ListRecord* const first = writer.Append(ListRecord{.items = {1}});
              if (fork() == 0) {
                first->items[0] = 7;
                AppendMany(writer);
                writer.Close();
                _exit(0);
              }
              int status = 1;
              wait(&status);
              return status == 0 && writer.Append(ListRecord{.items = {2}}) != nullptr;
            }),
            0);
  EXPECT_EQ(ReadItems(), (std::multiset<uint64_t>{1, 2}));
}

TEST_F(RecordWriter, AWindowByTimeOpensOnceAndCloses) {
  settings_.delay_ms = 1'000'000;
  settings_.duration_ms = 500'000;
  EXPECT_EQ(Run([](Writer& writer) {
              const auto is_open_after = [&](int64_t seconds) {
                return writer.InWindow(NowNs() + seconds * 1'000'000'000);
              };
              return !is_open_after(0) && is_open_after(1000) && is_open_after(1200) &&
                     !is_open_after(1500);
            }),
            0);
  ReadItems();
  EXPECT_EQ(header_.stop, Stop::kWindowClosed);
  EXPECT_EQ(header_.stopped_ns - header_.opened_ns, 500'000'000'000);
}

TEST_F(RecordWriter, ASignalThatComesBothWaysCountsOnce) {
  settings_.signal = SIGUSR2;
  EXPECT_EQ(Run([](Writer& writer) {
              const bool was_open = writer.InWindow(NowNs());
              raise(SIGUSR2);
              sigqueue(getpid(), SIGUSR2, {});
              const bool is_open = writer.InWindow(NowNs());
              raise(SIGUSR2);
              return !was_open && is_open && !writer.InWindow(NowNs());
            }),
            0);
}

}  // namespace
}  // namespace commreplay::record
