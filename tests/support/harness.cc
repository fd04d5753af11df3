#include "tests/support/harness.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/support/paths.h"
#include "tests/support/seeds.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

template <typename Exception>
std::string MessageOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Exception& exception) {
    return exception.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

}  // namespace

TempFolder::TempFolder() : path_(testing::TempDir() + "commreplay-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw Error("cannot make {}", path_);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempFolder::PathOf(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::string TempFolder::Write(std::string_view name, std::string_view contents) const {
  const std::filesystem::path path = PathOf(name);
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << contents;
  KeepAsSeed(contents);
  return path;
}

std::string ContentsOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  EXPECT_TRUE(file.is_open()) << path;
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string ErrorOf(const std::function<void()>& action) { return MessageOf<Error>(action); }

std::string FindingOf(const std::function<void()>& action) { return MessageOf<Finding>(action); }

testing::AssertionResult Mentions(std::string_view text,
                                  std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (!Contains(text, part)) {
      return testing::AssertionFailure() << '"' << part << "\" is not in:\n" << text;
    }
  }
  return testing::AssertionSuccess() << "all is in:\n" << text;
}

int64_t CountOfNotes(const Notes& notes, NoteId id, std::string_view naming) {
  int64_t count = 0;
  for (const Note& note : notes.entries()) {
    count += note.id == id && Contains(note.text, naming) ? note.count : 0;
  }
  return count;
}

Outcome RunProgram(const std::vector<std::string>& words) {
  const TempFolder folder;
  const std::string out = folder.Write("out", "");
  const std::string err = folder.Write("err", "");
  std::vector<char*> argv;
  for (const std::string& word : words) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, argv[0], &files, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  int status = 0;
  if (failure != 0 || waitpid(child, &status, 0) != child) throw Error("cannot run {}", words[0]);
  const std::string errors = ContentsOf(err);
  // A sanitizer exits with 1, as a finding does, so the status would not tell.
  EXPECT_FALSE(Contains(errors, "Sanitizer") || Contains(errors, ": runtime error: ")) << errors;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), ContentsOf(out),
          errors};
}

Outcome RunCommreplay(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), BuildPath("commreplay"));
  return RunProgram(arguments);
}

}  // namespace commreplay
