#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/notes.h"

namespace commreplay {

// A new folder, removed with its contents at the end of the test.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string PathOf(std::string_view name) const;
  // Returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

std::string ContentsOf(const std::string& path);

// The message of the Error or the Finding that `action` throws. The test fails if it throws none.
std::string ErrorOf(const std::function<void()>& action);
std::string FindingOf(const std::function<void()>& action);

// For EXPECT_TRUE, which then shows the text and the part that is missing.
testing::AssertionResult Mentions(std::string_view text,
                                  std::initializer_list<std::string_view> parts);

// The summed count of the notes with this id. `naming` keeps to those that hold a value, such as a
// file's name; it is not for wording.
int64_t CountOfNotes(const Notes& notes, NoteId id, std::string_view naming = {});

struct Outcome {
  int status = 0;  // 128 plus the signal, if one ended it.
  std::string out;
  std::string err;
};

// Runs a program found on the PATH, without a shell.
Outcome RunProgram(const std::vector<std::string>& words);
Outcome RunCommreplay(std::vector<std::string> arguments);

}  // namespace commreplay
