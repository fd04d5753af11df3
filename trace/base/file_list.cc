#include "trace/base/file_list.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <set>
#include <utility>

#include "trace/base/archive.h"
#include "trace/base/file_error.h"
#include "trace/base/input_guard.h"
#include "trace/base/name_pattern.h"

namespace commreplay {
namespace {

namespace fs = std::filesystem;

bool InNumericOrder(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

// Links to folders are followed last, so that a folder is listed once, under its real name.
std::vector<std::string> FilesUnder(const std::string& folder) {
  // A link that leads back up would take in everything beside the folder.
  std::set<fs::path> entered;
  for (fs::path above = fs::canonical(folder); above.has_relative_path();) {
    above = above.parent_path();
    entered.insert(above);
  }
  const auto enter = [&](const fs::path& path) {
    return entered.insert(fs::canonical(path)).second;
  };
  std::vector<std::string> files;
  for (std::deque<fs::path> roots = {folder}; !roots.empty(); roots.pop_front()) {
    if (!enter(roots.front())) continue;
    for (auto entry = fs::recursive_directory_iterator(roots.front()); entry != fs::end(entry);
         ++entry) {
      if (entry->path().filename().native().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file() || !entry->exists()) {  // A broken link must be reported.
        files.push_back(entry->path());
      } else if (entry->is_directory() && entry->is_symlink()) {
        roots.push_back(entry->path());
      } else if (entry->is_directory() && !enter(entry->path())) {
        entry.disable_recursion_pending();
      }
    }
  }
  std::ranges::sort(files, InNumericOrder);
  return files;
}

StoredFile Open(const ListedFile& file) {
  return file.member ? *file.member : OpenStoredFile(file.path);
}

// In a folder the name has to show it too, since many kinds of file are zip files inside.
ListedFile Listed(ListedFile file) {
  try {
    file.is_archive =
        (file.named || WithoutArchiveSuffix(file.path) != file.path) && IsArchive(Open(file));
  } catch (const Error&) {
    file.is_archive = false;  // Whoever reads the file will say what is wrong with it.
  }
  return file;
}

void AddMembers(const ListedFile& archive, bool salvage, std::vector<ListedFile>& files) {
  MarkAsInput(archive.path);
  std::vector<ArchiveMember> members = UnpackArchive(Open(archive), salvage);
  std::ranges::stable_sort(members, InNumericOrder, &ArchiveMember::path);
  for (ArchiveMember& member : members) {
    files.push_back(Listed({.path = std::move(member.path), .member = std::move(member.file)}));
  }
}

// "a/b.json.gz" gives itself, "a/b.json" and "a/b".
void AddStems(std::string_view path, std::set<std::string>& stems) {
  for (stems.emplace(path); FileName(path).find('.') != std::string_view::npos;) {
    path = path.substr(0, path.rfind('.'));
    stems.emplace(path);
  }
}

}  // namespace

std::vector<ListedFile> ListFiles(std::span<const std::string> paths, bool salvage) {
  std::vector<ListedFile> files;
  std::set<std::string> seen;
  const auto add = [&](const std::string& path, bool named) {
    if (!seen.insert(fs::absolute(path).lexically_normal()).second) return;
    ListedFile file = Listed({path, named});
    if (named && file.is_archive) {
      AddMembers(file, salvage, files);
    } else {
      files.push_back(std::move(file));
    }
  };
  for (const std::string& path : paths) {
    try {
      if (!fs::exists(path)) throw FileError(path, "no such file or folder");
      if (fs::is_directory(path)) {
        for (const std::string& file : FilesUnder(path)) add(file, false);
      } else {
        add(path, true);
      }
    } catch (const fs::filesystem_error& error) {
      throw FileError(path, "{}", error.code().message());
    }
  }
  const auto is_of_use = [](size_t /*index*/) { return false; };
  while (!files.empty() && std::ranges::all_of(files, &ListedFile::is_archive)) {
    OpenArchivesInFolders(files, is_of_use, salvage);
  }
  return files;
}

bool OpenArchivesInFolders(std::vector<ListedFile>& files,
                           const std::function<bool(size_t index)>& is_of_use, bool salvage) {
  if (std::ranges::none_of(files, &ListedFile::is_archive)) return false;
  std::set<std::string> stems;
  for (size_t index = 0; index < files.size(); ++index) {
    if (is_of_use(index)) AddStems(files[index].path, stems);
  }
  std::set<std::string> patterns;
  for (const std::string& stem : stems) patterns.insert(NamePattern(stem));

  std::vector<ListedFile> opened;
  bool any_opened = false;
  for (ListedFile& file : files) {
    const std::string stem(WithoutArchiveSuffix(file.path));
    if (file.is_archive &&
        (stems.empty() || (patterns.contains(NamePattern(stem)) && !stems.contains(stem)))) {
      AddMembers(file, salvage, opened);
      any_opened = true;
    } else {
      opened.push_back(std::move(file));
    }
  }
  files = std::move(opened);
  return any_opened;
}

std::string RealPath(const ListedFile& file) {
  std::error_code broken;
  return file.member ? file.member->path : fs::canonical(file.path, broken).native();
}

int64_t StoredBytes(const ListedFile& file) {
  if (file.member) return file.member->size_bytes;
  std::error_code unreadable;
  const auto size = static_cast<int64_t>(fs::file_size(file.path, unreadable));
  return unreadable ? 0 : size;
}

bool EndsCutArchive(const ListedFile& file) { return file.member && file.member->is_cut; }

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace commreplay
