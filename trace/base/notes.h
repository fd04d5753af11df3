#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace commreplay {

enum class NoteKind : uint8_t { kSkipped, kRepaired, kAssumed, kChanged, kCaution };

// Defined in note_ids.h, so that a new note recompiles only the files that name one.
enum class NoteId : uint16_t;

std::string_view Name(NoteKind kind);
std::string_view Name(NoteId id);

// NoteId::kOther if the table lacks the name, as it may for a later release's file.
NoteId NoteIdNamed(std::string_view name);

// Something that a reader of a report must know, and how often it happened. Code tests the id. The
// text is a sentence for people, and holds no count, so that equal notes from many files add up.
struct Note {
  NoteId id{};
  NoteKind kind = NoteKind::kCaution;
  std::string text;
  int64_t count = 1;

  friend bool operator==(const Note&, const Note&) = default;
};

// A note that is chosen in one place and counted in another.
struct NoteText {
  NoteId id{};
  std::string_view text;
};

// Notes in order of first appearance.
class Notes {
 public:
  // A count of zero adds nothing, so callers can tally first and add without a test.
  void Add(NoteId id, std::string_view text, int64_t count = 1);
  void Add(const Note& note);
  void Merge(const Notes& other);

  // The first with this id, or null.
  [[nodiscard]] const Note* Find(NoteId id) const;
  // Summed over all with this id.
  [[nodiscard]] int64_t Count(NoteId id) const;
  [[nodiscard]] const std::vector<Note>& entries() const { return entries_; }

  friend bool operator==(const Notes& a, const Notes& b) { return a.entries_ == b.entries_; }

 private:
  void Add(NoteId id, NoteKind kind, std::string_view text, int64_t count);

  std::vector<Note> entries_;
  std::unordered_multimap<size_t, size_t> entries_by_hash_;  // Of the text.
};

}  // namespace commreplay
