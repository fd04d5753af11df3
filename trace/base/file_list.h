#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace commreplay {

struct StoredFile;

struct ListedFile {
  std::string path;
  bool named = false;       // The user gave this very file, so it may not be skipped.
  bool is_archive = false;  // In a folder, and not opened.
  // Set for a file in an archive, whose path then goes through the archive as through a folder.
  std::shared_ptr<const StoredFile> member;
};

// The files among `paths` and, at any depth, in the folders and archives among them, each once. A
// folder's files are sorted with numbers in numeric order; hidden ones are left out. An archive
// that ends early is an Error, unless `salvage` asks for what it holds.
std::vector<ListedFile> ListFiles(std::span<const std::string> paths, bool salvage = false);

// An archive in a folder is often a copy of the files beside it, or something else altogether. So
// it is opened only if none of them is of use, or if it is named like those that are, as rank1.zip
// is beside rank0.json. Puts the members in its place, and returns whether there was such a one.
bool OpenArchivesInFolders(std::vector<ListedFile>& files,
                           const std::function<bool(size_t index)>& is_of_use,
                           bool salvage = false);

// The same for all the links to a file. Empty for a broken one.
std::string RealPath(const ListedFile& file);
// As it is stored. 0 if it cannot be opened.
int64_t StoredBytes(const ListedFile& file);
// Whether it is the last member of an archive that ends early.
bool EndsCutArchive(const ListedFile& file);

// "a/b/c.json" gives "c.json".
std::string_view FileName(std::string_view path);

}  // namespace commreplay
