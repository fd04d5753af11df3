#include "trace/base/archive.h"

#include <zstd.h>

#include <algorithm>
#include <map>
#include <new>
#include <optional>
#include <utility>

#include "trace/base/archive_reader.h"
#include "trace/base/file_error.h"
#include "trace/base/limits.h"
#include "trace/base/scratch_file.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

using Kind = ArchiveReader::Entry::Kind;

constexpr int kMaxDepth = 4;  // An archive can hold itself.
constexpr int64_t kMaxMembers = 2 * int64_t{kMaxRanks};

bool IsZip(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

// The name within the archive's folder, out of which none leads. Windows may write backslashes.
std::string PlainName(std::string name) {
  std::ranges::replace(name, '\\', '/');
  std::string plain;
  for (std::string_view rest = name; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    if (part == "..") {
      plain.erase(plain.empty() ? 0 : plain.rfind('/'));
    } else if (!part.empty() && part != ".") {
      plain.append("/").append(part);
    }
  }
  return plain;
}

// Appends one member after another to a scratch file, compressed unless that would gain little.
class MemberWriter {
 public:
  MemberWriter() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
  }

  void Add(std::string_view bytes) {
    constexpr size_t kSmallBytes = 64 << 10;
    if (!repacks_) {
      if (start_.append(bytes).size() < kSmallBytes) return;
      repacks_ = !IsCompressed(start_) && !IsZip(start_);
      bytes = start_;
    }
    if (*repacks_) {
      Compress(bytes, ZSTD_e_continue);
    } else {
      scratch_.Append(bytes);
    }
  }

  void Finish(StoredFile& member) {
    member.is_repacked = repacks_.value_or(false);
    if (!repacks_) scratch_.Append(start_);
    if (member.is_repacked) Compress({}, ZSTD_e_end);
    const StoredFile written = scratch_.From(std::exchange(offset_, scratch_.size_bytes()));
    member.descriptor = written.descriptor;
    member.offset = written.offset;
    member.size_bytes = written.size_bytes;
    start_.clear();
    repacks_.reset();
  }

 private:
  void Compress(std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer from{bytes.data(), bytes.size(), 0};
    for (bool is_done = false; !is_done;) {
      ZSTD_outBuffer to{packed_.data(), packed_.size(), 0};
      const size_t pending = ZSTD_compressStream2(context_.get(), &to, &from, directive);
      if (ZSTD_isError(pending) != 0) throw std::bad_alloc();
      scratch_.Append({packed_.data(), to.pos});
      is_done = directive == ZSTD_e_end ? pending == 0 : from.pos == from.size;
    }
  }

  ScratchFile scratch_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::vector<char> packed_ = std::vector<char>(ZSTD_CStreamOutSize());
  int64_t offset_ = 0;
  std::string start_;
  std::optional<bool> repacks_;  // Known once the member is no longer small.
};

class Unpacker {
 public:
  explicit Unpacker(const StoredFile& packed)
      : archive_(packed),
        reader_(packed),
        totals_(packed.totals ? packed.totals : std::make_shared<ArchiveTotals>()) {}

  std::vector<ArchiveMember> Unpack(bool salvage) && {
    try {
      while (const std::optional<ArchiveReader::Entry> entry = reader_.Next()) Add(*entry);
      if (reader_.was_cut() && (!salvage || !latest_)) {
        throw Error("the archive ends early; copy it again{}",
                    latest_ ? ", or keep a trace's whole records with --salvage" : "");
      }
    } catch (const FileError& error) {
      throw FileError(place_, "{}", error.reason());
    } catch (const Error& error) {
      throw FileError(place_, "{}", error.what());
    }
    if (reader_.was_cut()) latest_->is_cut = true;
    if (archive_.depth == 0) totals_->packed_bytes = archive_.size_bytes;
    std::vector<ArchiveMember> members;
    for (const auto& [name, file] : files_) members.push_back({PathOf(name), file});
    for (const auto& [name, target] : links_) {
      if (auto file = Follow(name)) members.push_back({PathOf(name), std::move(file)});
    }
    return members;
  }

 private:
  [[nodiscard]] std::string PathOf(const std::string& name) const {
    return archive_.path + Printable(name);
  }

  [[nodiscard]] std::shared_ptr<StoredFile> NewMember(const std::string& name) const {
    return std::make_shared<StoredFile>(
        StoredFile{.path = PathOf(name),
                   .totals = totals_,
                   .counted_bytes = std::make_shared<std::atomic<int64_t>>(0),
                   .depth = archive_.depth + 1});
  }

  void Add(const ArchiveReader::Entry& entry) {
    const std::string name = PlainName(entry.name);
    if (entry.kind == Kind::kOther) return;
    if (name.empty()) throw Error("a member has no readable name; unpack it and give the folder");
    if (++entries_ > kMaxMembers) throw Error("holds more than {} files, the limit", kMaxMembers);
    place_ = PathOf(name);
    const std::shared_ptr<StoredFile> member = NewMember(name);
    // macOS adds a hidden "._NAME" for each file.
    const bool is_hidden = Contains(name, "/.");
    if (entry.kind == Kind::kFile) Copy(*member, is_hidden);
    if (!reader_.was_cut()) place_ = archive_.path;
    if (is_hidden) return;
    // Of two entries with one name, the later counts.
    files_.erase(name);
    links_.erase(name);
    if (entry.kind == Kind::kSymbolicLink) {
      const std::string folder = name.substr(0, name.rfind('/') + 1);
      links_[name] = entry.target.starts_with('/') ? "" : PlainName(folder + entry.target);
      return;
    }
    if (entry.kind == Kind::kHardLink) Link(*member, PlainName(entry.target));
    files_[name] = latest_ = member;
  }

  // What is hidden has to be unpacked too, to get past it.
  void Copy(StoredFile& member, bool is_hidden) {
    int64_t size_bytes = 0;
    reader_.ReadContents([&](std::string_view bytes) {
      Count(member, size_bytes += std::ssize(bytes));
      if (!is_hidden) writer_.Add(bytes);
    });
    if (!is_hidden) writer_.Finish(member);
  }

  void Count(const StoredFile& member, int64_t size_bytes) {
    if (archive_.depth == 0) {
      totals_->packed_bytes = std::min(reader_.used_bytes(), archive_.size_bytes);
    }
    CountInArchive(member, size_bytes);
  }

  // A hard link is a file of its own, and counts as one.
  void Link(StoredFile& member, const std::string& target) {
    const auto found = files_.find(target);
    if (found == files_.end()) {
      member.fault = kLinkLeadsOut;
      return;
    }
    StoredFile copy = *found->second;
    copy.path = member.path;
    const int64_t size_bytes = *std::exchange(copy.counted_bytes, member.counted_bytes);
    member = std::move(copy);
    Count(member, size_bytes);
  }

  // Null for a link to a folder, whose files are listed under their own names.
  [[nodiscard]] std::shared_ptr<const StoredFile> Follow(const std::string& link) const {
    constexpr int kMaxHops = 16;
    std::string name = link;
    for (int hop = 0; hop < kMaxHops && links_.contains(name); ++hop) name = links_.at(name);
    if (const auto file = files_.find(name); file != files_.end()) return file->second;
    const auto inside = files_.lower_bound(name + '/');
    if (!name.empty() && inside != files_.end() && inside->first.starts_with(name + '/')) return {};
    const std::shared_ptr<StoredFile> broken = NewMember(link);
    broken->fault = kLinkLeadsOut;
    return broken;
  }

  static constexpr std::string_view kLinkLeadsOut =
      "is a link to a file that the archive does not show; pack the file itself, as tar -h does";

  const StoredFile& archive_;
  ArchiveReader reader_;
  MemberWriter writer_;
  std::shared_ptr<ArchiveTotals> totals_;
  std::string place_ = archive_.path;  // For errors.
  int64_t entries_ = 0;
  std::map<std::string, std::shared_ptr<StoredFile>> files_;
  std::map<std::string, std::string> links_;  // Symbolic ones, with their targets.
  std::shared_ptr<StoredFile> latest_;
};

}  // namespace

bool IsArchive(const StoredFile& file) {
  using std::string_view_literals::operator""sv;
  constexpr size_t kTarMagicOffset = 257;
  if (file.path.ends_with(".pt") || file.path.ends_with(".pth")) return false;
  StreamEnd end = StreamEnd::kNotReached;
  const std::string start = ContentStream(file, /*salvage=*/true, end).Read(2 * kTarMagicOffset);
  const auto magic = std::string_view{start}.substr(std::min(kTarMagicOffset, start.size()));
  return IsZip(start) || magic.starts_with("ustar\0"sv) || magic.starts_with("ustar  \0"sv);
}

std::string_view WithoutArchiveSuffix(std::string_view path) {
  const std::string lowercase = Lowercase(path);
  for (const std::string_view suffix : {".zip", ".tar", ".tar.gz", ".tgz", ".tar.zst", ".tzst"}) {
    if (lowercase.ends_with(suffix)) return path.substr(0, path.size() - suffix.size());
  }
  return path;
}

std::vector<ArchiveMember> UnpackArchive(const StoredFile& archive, bool salvage) {
  if (archive.depth >= kMaxDepth) {
    throw FileError(archive.path, "is an archive inside {} others, the limit; unpack them",
                    kMaxDepth);
  }
  return Unpacker(archive).Unpack(salvage);
}

}  // namespace commreplay
