#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trace/base/stored_file.h"

namespace commreplay {

// Whether the contents are those of a zip or a tar file. PyTorch's checkpoints are not counted.
bool IsArchive(const StoredFile& file);

// "job.tar.gz" gives "job". Other names stay.
std::string_view WithoutArchiveSuffix(std::string_view path);

struct ArchiveMember {
  std::string path;  // The archive's, a slash, and the member's name.
  // A symbolic link has its target's, whose path is another.
  std::shared_ptr<const StoredFile> file;
};

// The files of an archive, without hidden ones. A compressed tar file can only be read in order, so
// they are copied to one scratch file, compressed. Their names are never given to the system.
//
// An archive that ends early is an Error, unless `salvage` asks for what it holds.
std::vector<ArchiveMember> UnpackArchive(const StoredFile& archive, bool salvage);

}  // namespace commreplay
