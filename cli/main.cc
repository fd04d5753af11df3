#include <algorithm>
#include <csignal>
#include <new>

#include "cli/command.h"
#include "cli/help.h"
#include "cli/manual.h"
#include "cli/messages.h"
#include "trace/base/error.h"
#include "trace/base/input_guard.h"
#include "trace/base/output_file.h"
#include "trace/base/temporary_path.h"
#include "trace/base/text.h"
#include "trace/formats/read.h"

namespace commreplay {
namespace {

bool AsksForHelp(std::span<const std::string> words) {
  return std::any_of(words.begin(), std::ranges::find(words, "--"),
                     [](const std::string& word) { return word == "--help" || word == "-h"; });
}

ExitStatus Print(std::string_view text) {
  WriteStandardOutput(text);
  return ExitStatus::kDone;
}

ExitStatus RunCommand(const Command& command, const std::vector<std::string>& words) {
  if (AsksForHelp(words)) return Print(CommandHelp(command));
  std::optional<Arguments> arguments;
  try {
    arguments.emplace(command.flags, words);
  } catch (const Error& error) {
    if (command.refuse == nullptr) throw;
    command.refuse(error);
    return ExitStatus::kDone;
  }
  if (command.operands.empty() && !arguments->operands().empty()) {
    throw Error("{} takes only flags, not \"{}\"", command.name, arguments->operands().front());
  }
  ProtectInputs(arguments->operands(), IsTrace);
  return command.run(*arguments);
}

ExitStatus Run(std::vector<std::string> words) {
  if (words.empty()) throw Error("a command is needed\n\n{}", ProgramHelp());
  if (words.front() == "--version") return Print("commreplay " COMMREPLAY_VERSION "\n");
  if (words.front() == "--manual-page") return Print(ManualPage(COMMREPLAY_VERSION));
  if (words.front() == "--completion") return Print(CompletionScript());
  if (words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  std::string family;
  for (const Command& command : Commands()) {
    const std::vector<std::string_view> name = Split(command.name, ' ');
    if (name.front() != words.front()) continue;
    family = words.front();
    if (words.size() >= name.size() && std::equal(name.begin(), name.end(), words.begin())) {
      return RunCommand(command, {words.begin() + std::ssize(name), words.end()});
    }
  }
  if (AsksForHelp(words)) return Print(ProgramHelp(family));
  if (!family.empty())
    throw Error("{} needs one of these after it\n\n{}", family, ProgramHelp(family));
  throw Error("\"{}\" is not a command\n\n{}", words.front(), ProgramHelp());
}

ExitStatus RunAndReportFailure(std::vector<std::string> words) {
  try {
    return Run(std::move(words));
  } catch (const Finding& finding) {
    PrintMessage(finding.what());
    return ExitStatus::kFinding;
  } catch (const Error& error) {
    PrintMessage(error.what());
  } catch (const std::bad_alloc&) {
    PrintMessage("out of memory; take less of the trace, or use a machine with more");
  } catch (const std::exception& fault) {
    PrintMessage(fmt::format("internal error, please report it: {}", fault.what()));
  }
  return ExitStatus::kBadInput;
}

}  // namespace
}  // namespace commreplay

int main(int argc, char** argv) {
  // A closed pipe or a file size limit should fail the write, so that it is reported.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  commreplay::RemoveTemporaryOnSignals();
  return static_cast<int>(commreplay::RunAndReportFailure({argv + 1, argv + argc}));
}
