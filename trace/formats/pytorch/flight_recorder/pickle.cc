#include "trace/formats/pytorch/flight_recorder/pickle.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>
#include <vector>

#include "trace/base/error.h"
#include "trace/base/limits.h"
#include "trace/json/writer.h"

namespace commreplay {
namespace {

// Python's own names, from pickletools.
enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kMemoize = 0x94,
  kFrame = 0x95,
};

// GLOBAL, INST, OBJ, REDUCE, BUILD, PERSID, BINPERSID, NEWOBJ, EXT1 to 4, NEWOBJ_EX, STACK_GLOBAL.
constexpr std::string_view kOpcodesThatRunCode = "cioRbPQ\x81\x82\x83\x84\x92\x93";

struct Node {
  enum class Kind : uint8_t { kLiteral, kList, kDict };
  Kind kind = Kind::kLiteral;
  std::string text;           // A literal as JSON.
  std::vector<size_t> items;  // A dict's keys and values in turn.
};

// Python's stack machine, less all that it can do besides building plain values.
class Machine {
 public:
  explicit Machine(std::string_view bytes) : bytes_(bytes) {}

  // False if the bytes end before the pickle does.
  bool Run() {
    while (at_ < bytes_.size()) {
      const size_t start = at_;
      const auto opcode = static_cast<Opcode>(bytes_[at_++]);
      try {
        if (opcode == Opcode::kStop) return Stop();
        if (!PushValue(opcode) && !Rearrange(opcode)) Refuse(bytes_[start]);
      } catch (const EndsEarly&) {
        return false;
      } catch (const Error& error) {
        throw Error("offset {}: {}", start, error.what());
      }
    }
    return false;
  }

  // Closes the outer dict and its last member after a cut, without the item that was being built.
  void CloseWhatIsOpen() {
    if (marks_.size() > 2) stack_.resize(std::max(marks_[2], marks_[1] + 1) - 1);
    marks_.resize(std::min<size_t>(marks_.size(), 2));
    for (bool is_innermost = true; !marks_.empty(); is_innermost = false) {
      std::vector<size_t> items = PopToMark();
      const Node::Kind kind = nodes_[Top()].kind;
      const bool is_dict = kind == Node::Kind::kDict;
      if (is_dict ? items.size() % 2 != 0
                  : is_innermost && !items.empty() && nodes_[items.back()].items.empty()) {
        items.pop_back();
      }
      Extend(is_dict ? kind : Node::Kind::kList, items);
    }
    stack_.resize(std::min<size_t>(stack_.size(), 1));
  }

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

  [[nodiscard]] size_t Top() const {
    if (stack_.size() <= Floor()) throw Error("the pickle is damaged: a value is missing");
    return stack_.back();
  }

 private:
  struct EndsEarly : std::exception {};

  [[noreturn]] static void Refuse(char opcode) {
    const auto code = static_cast<uint8_t>(opcode);
    if (kOpcodesThatRunCode.find(opcode) != std::string_view::npos) {
      throw Error(
          "the pickle's opcode {:#04x} imports or calls code, and is refused; a Flight Recorder "
          "dump holds plain data only",
          code);
    }
    throw Error("the pickle is damaged, or its opcode {:#04x} is not one for plain data", code);
  }

  [[nodiscard]] bool Stop() const {
    if (stack_.size() != 1 || !marks_.empty() || at_ != bytes_.size()) {
      throw Error("the pickle is damaged: it stops before its end");
    }
    return true;
  }

  std::string_view Take(uint64_t count) {
    if (count > bytes_.size() - at_) throw EndsEarly();
    at_ += count;
    return bytes_.substr(at_ - count, count);
  }

  uint64_t TakeUnsigned(size_t width) {
    const std::string_view digits = Take(width);
    uint64_t value = 0;
    for (size_t index = width; index-- > 0;)
      value = value << 8 | static_cast<uint8_t>(digits[index]);
    return value;
  }

  int64_t TakeSigned(size_t width) {
    if (width > sizeof(int64_t)) throw Error("the pickle holds a number of more than 64 bits");
    if (width == 0) return 0;
    const size_t spare_bits = 64 - 8 * width;
    return static_cast<int64_t>(TakeUnsigned(width) << spare_bits) >> spare_bits;
  }

  std::string TakeReal() {
    const auto value = std::bit_cast<double>(__builtin_bswap64(TakeUnsigned(sizeof(double))));
    return std::isfinite(value) ? fmt::format("{}", value) : "null";
  }

  bool Push(Node node) {
    stack_.push_back(nodes_.size());
    nodes_.push_back(std::move(node));
    return true;
  }

  bool PushValue(Opcode opcode) {
    using enum Opcode;
    const auto string = [&](size_t length_width) {
      return Push({.text = QuoteJson(Take(TakeUnsigned(length_width)))});
    };
    switch (opcode) {
      case kNone:
        return Push({.text = "null"});
      case kNewTrue:
        return Push({.text = "true"});
      case kNewFalse:
        return Push({.text = "false"});
      case kBinInt1:
        return Push({.text = std::to_string(TakeUnsigned(1))});
      case kBinInt2:
        return Push({.text = std::to_string(TakeUnsigned(2))});
      case kBinInt:
        return Push({.text = std::to_string(TakeSigned(4))});
      case kLong1:
        return Push({.text = std::to_string(TakeSigned(TakeUnsigned(1)))});
      case kBinFloat:
        return Push({.text = TakeReal()});
      case kShortBinUnicode:
      case kShortBinString:
      case kShortBinBytes:
        return string(1);
      case kBinUnicode:
      case kBinString:
      case kBinBytes:
        return string(4);
      case kEmptyDict:
        return Push({.kind = Node::Kind::kDict});
      case kEmptyList:
      case kEmptyTuple:
        return Push({.kind = Node::Kind::kList});
      case kTuple:
        return Push({.kind = Node::Kind::kList, .items = PopToMark()});
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return Push({.kind = Node::Kind::kList,
                     .items = Pop(static_cast<size_t>(opcode) - static_cast<size_t>(kTuple1) + 1)});
      default:
        return false;
    }
  }

  bool Rearrange(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kProto:
      case kFrame:
        Take(opcode == kProto ? 1 : 8);
        return true;
      case kMark:
        marks_.push_back(stack_.size());
        return true;
      case kAppend:
      case kAppends:
        Extend(Node::Kind::kList, opcode == kAppend ? Pop(1) : PopToMark());
        return true;
      case kSetItem:
      case kSetItems:
        Extend(Node::Kind::kDict, opcode == kSetItem ? Pop(2) : PopToMark());
        return true;
      case kMemoize:
        memo_.insert_or_assign(memo_.size(), Top());
        return true;
      case kBinPut:
      case kLongBinPut:
        memo_.insert_or_assign(TakeUnsigned(opcode == kBinPut ? 1 : 4), Top());
        return true;
      case kBinGet:
      case kLongBinGet:
        Recall(TakeUnsigned(opcode == kBinGet ? 1 : 4));
        return true;
      default:
        return false;
    }
  }

  void Recall(uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) throw Error("the pickle is damaged: it recalls a value never stored");
    stack_.push_back(found->second);
  }

  [[nodiscard]] size_t Floor() const { return marks_.empty() ? 0 : marks_.back(); }

  std::vector<size_t> Pop(size_t count) {
    if (stack_.size() < Floor() + count) throw Error("the pickle is damaged: a value is missing");
    std::vector<size_t> items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  std::vector<size_t> PopToMark() {
    if (marks_.empty()) throw Error("the pickle is damaged: a mark is missing");
    std::vector<size_t> items = Pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return items;
  }

  void Extend(Node::Kind kind, const std::vector<size_t>& items) {
    Node& node = nodes_[Top()];
    if (node.kind != kind || (kind == Node::Kind::kDict && items.size() % 2 != 0)) {
      throw Error("the pickle is damaged: it adds items that do not fit their container");
    }
    node.items.insert(node.items.end(), items.begin(), items.end());
  }

  std::string_view bytes_;
  size_t at_ = 0;
  std::vector<Node> nodes_;
  std::vector<size_t> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, size_t> memo_;
};

// A pickle can use one value many times, or inside itself, so its JSON needs limits.
struct Translator {
  const std::vector<Node>& nodes;
  std::string unwanted_key;  // With its quotes.
  size_t steps_left = 0;
  std::string json;

  void Write(const Node& node, int depth) {  // NOLINT(misc-no-recursion): the depth is limited.
    const size_t steps = 1 + node.text.size() + node.items.size();
    if (depth > kMaxNesting || steps > steps_left) {
      throw Error("the pickle nests or repeats its values more than any dump does");
    }
    steps_left -= steps;
    if (node.kind == Node::Kind::kLiteral) {
      json += node.text;
      return;
    }
    const bool is_dict = node.kind == Node::Kind::kDict;
    json += is_dict ? '{' : '[';
    for (size_t index = 0; index < node.items.size(); ++index) {
      if (is_dict) {
        const Node& key = nodes[node.items[index++]];
        if (key.text == unwanted_key) continue;
        Write({.text = key.text.starts_with('"') ? key.text : QuoteJson(key.text)}, depth);
        json += ':';
      }
      Write(nodes[node.items[index]], depth + 1);
      json += ',';
    }
    if (json.back() == ',') json.pop_back();
    json += is_dict ? '}' : ']';
  }
};

}  // namespace

bool IsPickle(std::string_view bytes) {
  return bytes.size() >= 2 && static_cast<Opcode>(bytes[0]) == Opcode::kProto && bytes[1] >= 2 &&
         bytes[1] <= 5;
}

Unpickled PickleToJson(std::string_view bytes, std::string_view unwanted_key, bool salvage) {
  Machine machine(bytes);
  const bool was_cut = !machine.Run();
  if (was_cut && !salvage) {
    throw Error("offset {}: the pickle ends early; --salvage reads its whole entries",
                bytes.size());
  }
  if (was_cut) machine.CloseWhatIsOpen();
  constexpr size_t kMaxGrowth = 32;  // A dump grows about fourfold.
  Translator writer{machine.nodes(), QuoteJson(unwanted_key), kMaxGrowth * bytes.size()};
  writer.Write(machine.nodes()[machine.Top()], 0);
  return {std::move(writer.json), was_cut};
}

}  // namespace commreplay
