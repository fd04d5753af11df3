#include "cli/messages.h"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <utility>

#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr const char* kClearLine = "\r\x1B[K";
constexpr std::chrono::seconds kBeforeFirstBar(1);
constexpr std::chrono::milliseconds kBetweenBars(200);

std::atomic<bool> ends_on_terminal = false;
std::atomic<bool> bar_is_shown = false;

void ClearBar() {
  if (bar_is_shown.exchange(false)) std::fputs(kClearLine, stderr);
}

void DrawBar(std::string_view activity, int64_t done, int64_t total) {
  constexpr int kWidth = 40;
  const double share = static_cast<double>(done) / static_cast<double>(total);
  const std::string filled(static_cast<size_t>(kWidth * share), '#');
  const std::string bar = fmt::format("{}{} [{:{}}] {}%", kClearLine, activity, filled, kWidth,
                                      static_cast<int>(100 * share));
  bar_is_shown = true;
  std::fputs(bar.c_str(), stderr);
}

}  // namespace

void PrintMessage(std::string_view message) {
  ClearBar();
  std::string text = "commreplay: ";
  while (!message.empty()) text += Printable(TakeLine(message)) + '\n';
  std::fputs(text.c_str(), stderr);
}

ProgressCallback ProgressBar(std::string activity) {
  using std::chrono::steady_clock;
  if (!ends_on_terminal && isatty(STDERR_FILENO) == 0) return {};
  return [name = std::move(activity), due = steady_clock::now() + kBeforeFirstBar](
             int64_t done, int64_t total) mutable {
    if (done >= total) {
      ClearBar();
    } else if (const auto now = steady_clock::now(); now >= due) {
      DrawBar(name, done, total);
      due = now + kBetweenBars;
    }
  };
}

void TreatStandardErrorAsTerminal() { ends_on_terminal = true; }

}  // namespace commreplay
