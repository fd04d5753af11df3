#include "trace/formats/nccl/log/line.h"

#include <algorithm>
#include <cctype>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/common/recording.h"

namespace commreplay {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kCallMark = ": opCount ";
constexpr size_t kLevelLength = std::string_view("NCCL INFO").size();

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsNameCharacter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '-';
}

std::string_view TakeLast(std::string_view& text, bool (*belongs)(char)) {
  const size_t length = std::find_if_not(text.rbegin(), text.rend(), belongs) - text.rbegin();
  const std::string_view last = text.substr(text.size() - length);
  text.remove_suffix(length);
  return last;
}

bool DropLast(std::string_view& text, std::string_view ending) {
  if (!text.ends_with(ending)) return false;
  text.remove_suffix(ending.size());
  return true;
}

size_t FindLevel(std::string_view line) {
  for (size_t at = line.find("NCCL "); at != kNowhere; at = line.find("NCCL ", at + 1)) {
    const std::string_view level = line.substr(at, kLevelLength);
    if (level == "NCCL INFO" || level == "NCCL CALL") return at;
  }
  return kNowhere;
}

// Reads backwards, since a launcher may put anything in front. Leaves what is before the prefix.
std::optional<LogPrefix> TakePrefix(std::string_view& before_level) {
  std::string_view text = before_level;
  LogPrefix prefix;
  if (DropLast(text, "] ")) {
    const int64_t device = ParseInteger(TakeLast(text, IsNameCharacter)).value_or(0);
    prefix.device = static_cast<int32_t>(std::clamp<int64_t>(device, 0, kMaxRanks));
    if (!DropLast(text, "[")) return std::nullopt;
  }
  if (!DropLast(text, " ")) return std::nullopt;
  const std::optional<int64_t> thread = ParseInteger(TakeLast(text, IsDigit));
  if (!thread || !DropLast(text, ":")) return std::nullopt;
  const std::optional<int64_t> pid = ParseInteger(TakeLast(text, IsDigit));
  if (!pid || !DropLast(text, ":")) return std::nullopt;
  prefix.host = TakeLast(text, IsNameCharacter);
  prefix.pid = *pid;
  prefix.thread = *thread;
  before_level = text;
  return prefix;
}

// The word after a label; fields are found by name because RCCL adds its own among them.
std::string_view Field(std::string_view text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == kNowhere) return {};
  text.remove_prefix(at + label.size());
  return text.substr(0, text.find(' '));
}

std::string_view LeadingDigits(std::string_view word) {
  return word.substr(0, std::find_if_not(word.begin(), word.end(), IsDigit) - word.begin());
}

uint64_t AddressOf(std::string_view word) {
  if (word.starts_with("0x")) word.remove_prefix(2);
  return static_cast<uint64_t>(ParseInteger(word, 16).value_or(0));
}

int32_t CheckedSize(int64_t size) {
  if (size < 1 || size > kMaxRanks) {
    throw Error("a communicator cannot have {} ranks; the limit is {}", size, kMaxRanks);
  }
  return static_cast<int32_t>(size);
}

int32_t CheckedPosition(int64_t position, int32_t size) {
  if (position < 0 || position >= size) {
    throw Error("a communicator of {} has no rank {}", size, position);
  }
  return static_cast<int32_t>(position);
}

// Fills in the four numbers that both forms of a call have.
bool ReadNumbers(std::string_view count, std::string_view datatype, std::string_view reduction,
                 std::string_view root, CallMessage& call) {
  const std::optional<int64_t> numbers[] = {ParseInteger(count), ParseInteger(datatype),
                                            ParseInteger(reduction), ParseInteger(root)};
  if (std::count(std::begin(numbers), std::end(numbers), std::nullopt) > 0) return false;
  call.elements = numbers[0].value_or(0);
  call.datatype = numbers[1].value_or(0);
  call.reduction = numbers[2].value_or(0);
  call.root = numbers[3].value_or(0);
  return true;
}

CallMessage ParseInfoCall(std::string_view text, size_t mark) {
  std::string_view before = text.substr(0, mark);
  CallMessage call{.function = TakeLast(before, IsNameCharacter)};
  text.remove_prefix(mark);
  call.communicator = Field(text, " comm ");
  call.stream = Field(text, " stream ");
  std::string_view size_text = Field(text, " [nranks=");
  if (!DropLast(size_text, "]")) return call;
  const std::optional<int64_t> size = ParseInteger(size_text);
  call.is_whole = size && !call.communicator.empty() &&
                  ReadNumbers(Field(text, " count "), Field(text, " datatype "),
                              Field(text, " op "), Field(text, " root "), call);
  if (!size || !call.is_whole) return call;
  call.size = CheckedSize(*size);
  call.input_address = AddressOf(Field(text, " sendbuff "));
  call.output_address = AddressOf(Field(text, " recvbuff "));
  if (const auto count = ParseInteger(Field(text, kCallMark), 16)) call.op_count = *count;
  // Despite its name, this is the rank in the communicator.
  const int64_t position = ParseInteger(LeadingDigits(Field(text, " globalrank "))).value_or(-1);
  if (position >= 0 && position < *size) call.position = static_cast<int32_t>(position);
  return call;
}

// Empty unless the text is "ncclName(a, b, ...)".
std::vector<std::string_view> ArgumentsOf(std::string_view text) {
  const size_t open = text.find('(');
  if (!text.starts_with("nccl") || open == kNowhere) return {};
  size_t close = text.find(')', open);
  while (close != kNowhere && text.substr(0, close).ends_with("(nil"))
    close = text.find(')', close + 1);
  if (close == kNowhere) return {};
  return Split(text.substr(open + 1, close - open - 1), ',');
}

std::optional<CommunicatorMessage> WithPlace(CommunicatorMessage message, std::string_view position,
                                             std::string_view size, std::string_view device) {
  const std::optional<int64_t> position_number = ParseInteger(position);
  const std::optional<int64_t> size_number = ParseInteger(size);
  if (!position_number || !size_number || message.communicator.empty()) return std::nullopt;
  message.size = CheckedSize(*size_number);
  message.position = CheckedPosition(*position_number, message.size);
  const int64_t device_number = ParseInteger(device).value_or(-1);
  if (device_number >= 0 && device_number < kMaxRanks) {
    message.device = static_cast<int32_t>(device_number);
  }
  return message;
}

std::optional<CommunicatorMessage> ParseTraceCreation(std::string_view text) {
  const std::vector<std::string_view> words = ArgumentsOf(text);
  if (text.starts_with("ncclCommInitRank(") && words.size() == 5) {
    return WithPlace({.communicator = words[0], .id = words[2]}, words[3], words[1], words[4]);
  }
  if (text.starts_with("ncclCommSplit(") && words.size() == 6) {
    return WithPlace({.communicator = words[3], .parent = words[0], .color = words[1]}, words[4],
                     words[5], "");
  }
  return std::nullopt;
}

CommunicatorMessage::Stage StageOf(std::string_view text) {
  using Stage = CommunicatorMessage::Stage;
  if (Contains(text, "Init START")) return Stage::kStarts;
  if (Contains(text, "Init COMPLETE")) return Stage::kIsReady;
  if (Contains(text, "Destroy COMPLETE") || Contains(text, "Abort COMPLETE")) return Stage::kEnds;
  return Stage::kIsInUse;
}

}  // namespace

void FindMessages(std::string_view line, std::vector<LogMessage>& messages) {
  messages.clear();
  LogMessage message;
  for (bool more = true; more;) {
    const size_t level = FindLevel(line);
    more = level != kNowhere;
    message.text = line.substr(0, level);
    std::optional<LogPrefix> next = more ? TakePrefix(message.text) : std::nullopt;
    const std::string_view before_next = message.text;
    message.text = Trim(message.text);
    if (message.prefix || Contains(message.text, kCallMark) || Contains(message.text, " - Init ")) {
      messages.push_back(message);
    }
    message.prefix = next;
    message.lead = before_next;
    if (more) line.remove_prefix(level + kLevelLength);
  }
}

std::string_view LeadingPointer(std::string_view word) {
  if (word.starts_with("(nil)")) return word.substr(0, 5);
  return word.substr(0, word.find_first_not_of("0123456789abcdefx"));
}

bool IsVersionMessage(std::string_view text) {
  return text.starts_with("NCCL version ") || text.starts_with("RCCL version ");
}

std::string VersionInLine(std::string_view line) {
  constexpr std::string_view kMark = "CCL version ";
  const size_t mark = line.find(kMark);
  if (mark == kNowhere || mark == 0 || !IsVersionMessage(line.substr(mark - 1))) return {};
  line.remove_prefix(mark + kMark.size());
  if (line.starts_with(": ")) line.remove_prefix(2);  // As RCCL prints it.
  return NcclVersionOf(line);
}

std::optional<CallMessage> ParseCallMessage(std::string_view text) {
  if (const size_t mark = text.find(kCallMark); mark != kNowhere) return ParseInfoCall(text, mark);
  const std::vector<std::string_view> words = ArgumentsOf(text);
  if (words.size() != 8) return std::nullopt;
  CallMessage call{.function = text.substr(0, text.find('(')),
                   .is_trace_level = true,
                   .input_address = AddressOf(words[0]),
                   .output_address = AddressOf(words[1]),
                   .communicator = words[6],
                   .stream = words[7]};
  call.is_whole = ReadNumbers(words[2], words[3], words[4], words[5], call);
  return call;
}

std::optional<CommunicatorMessage> ParseCommunicatorMessage(std::string_view text) {
  const size_t start = text.find("comm 0x");
  if (start == kNowhere) return ParseTraceCreation(text);
  text.remove_prefix(start);
  const auto either = [&](std::string_view label, std::string_view other_label) {
    return Field(text, Contains(text, label) ? label : other_label);
  };
  // A value may be cut short unless something follows it.
  if (!Contains(text, " cudaDev ") && !Contains(text, " nNodes ") && !Contains(text, " - ")) {
    return std::nullopt;
  }
  return WithPlace({.stage = StageOf(text),
                    .communicator = Field(text, "comm "),
                    .bus_id = Contains(text, " - ") ? Field(text, " busId ") : "",
                    .id = Field(text, " commId "),
                    .parent = Field(text, " parent "),
                    .split_count = either(" splitCount ", " childCount "),
                    .color = Field(text, " color ")},
                   Field(text, " rank "), either(" nranks ", " nRanks "), Field(text, " cudaDev "));
}

}  // namespace commreplay
