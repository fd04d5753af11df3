#include "tune/runs/command_line.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <optional>

#include "record/job/environment.h"
#include "trace/base/error.h"
#include "trace/base/text.h"

namespace commreplay::tune {
namespace {

bool IsAmong(char character, std::string_view characters) {
  return characters.find(character) != std::string_view::npos;
}

// torchrun takes its command for a Python script, unless it is told otherwise.
bool NeedsNoPython(const Words& launcher) {
  const auto is_torchrun = [](const std::string& word) {
    return std::filesystem::path(word).filename() == "torchrun" || word == "torch.distributed.run";
  };
  const auto says_so = [](const std::string& word) {
    return word == "--no-python" || word == "--no_python";
  };
  return std::ranges::any_of(launcher, is_torchrun) && std::ranges::none_of(launcher, says_so);
}

}  // namespace

Words SplitLauncher(std::string_view text) {
  Words words;
  bool is_in_word = false;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(character)) != 0) {
      is_in_word = false;
      continue;
    }
    if (!is_in_word) words.emplace_back();
    is_in_word = true;
    const bool escapes = character == '\\' && quote != '\'' && at + 1 < text.size() &&
                         (quote == 0 || IsAmong(text[at + 1], "\"\\$`"));
    if (escapes) {
      words.back() += text[++at];
    } else if (quote == 0 ? IsAmong(character, "'\"") : character == quote) {
      quote = quote == 0 ? character : '\0';
    } else if (quote != '\'' && IsAmong(character, quote == 0 ? "$`|&;<>" : "$`")) {
      throw Error(
          "--launcher is not given to a shell, so its {} would do nothing; let your own shell "
          "expand it, or put it in single quotes to pass it on as it is",
          character);
    } else {
      words.back() += character;
    }
  }
  if (quote != 0) throw Error("--launcher opens a {} quote and does not close it", quote);
  if (words.empty()) throw Error("--launcher is empty; give one such as 'mpiexec -n 8'");
  return words;
}

Words CommandFor(const ReplayRecipe& recipe, const Settings& settings, const Words& more) {
  Words command = recipe.launcher;
  if (NeedsNoPython(command)) command.emplace_back("--no-python");
  command.emplace_back("env");
  Words flags = recipe.flags;
  std::string library = recipe.library;
  for (const auto& [name, value] : settings) {
    if (name == kLibrary) {
      library = value;
    } else {
      command.push_back(name + '=' + value);
      const std::string flag = "--show-env=" + name;
      if (std::ranges::count(flags, flag) == 0) flags.push_back(flag);
    }
  }
  if (!library.empty()) flags.push_back("--nccl-library=" + library);
  command.insert(command.end(), {recipe.program, "replay"});
  command.insert(command.end(), flags.begin(), flags.end());
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

std::string OwnProgram() {
  namespace fs = std::filesystem;
  fs::path program = fs::read_symlink("/proc/self/exe");
  const fs::path script = program.parent_path().parent_path() / "bin" / program.filename();
  if (program.parent_path().filename() == "libexec" && fs::exists(script)) program = script;
  if (Contains(program.string(), "=")) {
    throw Error("{}: env cannot start a program whose path holds a =; move commreplay",
                program.string());
  }
  return program;
}

Words ExportLines(const Settings& settings) {
  Words lines;
  for (const auto& [name, value] : settings) {
    const std::string quoted = record::QuotedForShell(value);
    // PyTorch finds its own NCCL before any on the library path.
    lines.push_back(name == kLibrary
                        ? "export LD_PRELOAD=" + quoted + "\"${LD_PRELOAD:+:$LD_PRELOAD}\""
                        : fmt::format("export {}={}", name, quoted));
  }
  return lines;
}

}  // namespace commreplay::tune
