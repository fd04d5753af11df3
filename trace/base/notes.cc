#include "trace/base/notes.h"

#include <algorithm>
#include <array>
#include <functional>

#include "trace/base/note_ids.h"

namespace commreplay {
namespace {

struct NoteType {
  std::string_view name;
  NoteKind kind;
};

#define COMMREPLAY_NOTE_TYPE(id, name, kind) NoteType{name, NoteKind::kind},
constexpr auto kNoteTypes = std::to_array({COMMREPLAY_NOTES(COMMREPLAY_NOTE_TYPE)});
#undef COMMREPLAY_NOTE_TYPE

const NoteType& TypeOf(NoteId id) { return kNoteTypes.at(static_cast<size_t>(id)); }

}  // namespace

std::string_view Name(NoteKind kind) {
  constexpr std::array kNames = {"skipped", "repaired", "assumed", "changed", "caution"};
  return kNames.at(static_cast<size_t>(kind));
}

std::string_view Name(NoteId id) { return TypeOf(id).name; }

NoteId NoteIdNamed(std::string_view name) {
  const auto type = std::ranges::find(kNoteTypes, name, &NoteType::name);
  return type == kNoteTypes.end() ? NoteId::kOther : static_cast<NoteId>(type - kNoteTypes.begin());
}

void Notes::Add(NoteId id, std::string_view text, int64_t count) {
  Add(id, TypeOf(id).kind, text, count);
}

void Notes::Add(const Note& note) { Add(note.id, note.kind, note.text, note.count); }

void Notes::Add(NoteId id, NoteKind kind, std::string_view text, int64_t count) {
  if (count == 0) return;
  const size_t hash = std::hash<std::string_view>()(text);
  for (auto [same, end] = entries_by_hash_.equal_range(hash); same != end; ++same) {
    if (Note& note = entries_[same->second]; note.id == id && note.text == text) {
      note.count += count;
      return;
    }
  }
  entries_by_hash_.emplace(hash, entries_.size());
  entries_.push_back({id, kind, std::string(text), count});
}

void Notes::Merge(const Notes& other) {
  for (const Note& note : other.entries_) Add(note);
}

const Note* Notes::Find(NoteId id) const {
  const auto note = std::ranges::find(entries_, id, &Note::id);
  return note == entries_.end() ? nullptr : &*note;
}

int64_t Notes::Count(NoteId id) const {
  int64_t count = 0;
  for (const Note& note : entries_) count += note.id == id ? note.count : 0;
  return count;
}

}  // namespace commreplay
