#include "cli/help.h"

#include <fmt/core.h>

#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr size_t kColumns = 100;

// `lead`, then `text` filled into the columns from `indent` on.
std::string Paragraph(std::string lead, std::string_view text, size_t indent) {
  std::string done;
  std::string line = std::move(lead);
  bool needs_break = !line.empty() && line.size() + 2 > indent;
  for (const std::string_view word : Split(text, ' ')) {
    if (needs_break || (line.size() > indent && line.size() + 1 + word.size() > kColumns)) {
      done += line + '\n';
      line.clear();
      needs_break = false;
    }
    line.resize(line.size() > indent ? line.size() + 1 : indent, ' ');
    line += word;
  }
  return done + line + '\n';
}

}  // namespace

std::string Dashed(std::string_view flag_name) {
  return fmt::format("{}{}", flag_name.size() == 1 ? "-" : "--", flag_name);
}

std::string Synopsis(const Flag& flag) {
  std::string text = Dashed(flag.name);
  for (const std::string_view alias : flag.aliases) text += ", " + Dashed(alias);
  if (!flag.value.empty()) text += fmt::format(" {}", flag.value);
  return flag.count == Flag::kManyWords ? text + "..." : text;
}

std::string ProgramHelp(std::string_view prefix) {
  constexpr size_t kSummaryColumn = 18;
  std::string help =
      fmt::format("commreplay: {}\n\nUsage: commreplay COMMAND [FLAGS]\n\n", kProgramSummary);
  for (const Command& command : Commands()) {
    if (!command.name.starts_with(prefix)) continue;
    help += Paragraph(fmt::format("  {}", command.name), command.summary, kSummaryColumn);
  }
  help +=
      "\n`commreplay COMMAND --help` gives a command's flags and examples.\n"
      "--version, --manual-page and --completion (for bash) print what they name.\n";
  return help + Paragraph("Exit status:", kExitStatuses, 14);
}

std::string CommandHelp(const Command& command) {
  constexpr size_t kHelpColumn = 28;
  std::string arguments = "[FLAGS]";
  if (command.operands.starts_with("--")) {
    arguments += fmt::format(" {}", command.operands);
  } else if (!command.operands.empty()) {
    arguments.insert(0, fmt::format("{} ", command.operands));
  }
  std::string help = fmt::format("Usage: commreplay {} {}\n\n", command.name, arguments);
  for (const std::string_view line : Split(command.description, '\n')) {
    help += Paragraph("", line, 0);
  }
  for (const FlagGroup& group : command.flags) {
    help += fmt::format("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) {
      help += Paragraph("  " + Synopsis(flag), flag.help, kHelpColumn);
    }
  }
  help += "\nExamples:\n";
  for (const std::string_view example : command.examples) help += fmt::format("  {}\n", example);
  return help;
}

}  // namespace commreplay
