#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "sim/system.h"

namespace commreplay {

inline constexpr int kSystemFormatVersion = 2;

// Gives the system that a file names as its base, or throws an Error that lists them.
using BaseLookup = std::function<System(std::string_view name)>;

// A file names a base and what differs from it, or has every key. An unknown or missing key and an
// impossible value are Errors that name `path` and the line. An older format is migrated, with a
// note.
System ParseSystem(std::string_view text, std::string_view path, const BaseLookup& find_base,
                   Notes& notes);

// Commented TOML that ParseSystem reads back as the same system: with every key, or with those
// that differ from `base`.
std::string FormatSystem(System system);
std::string FormatSystem(System system, System base);

}  // namespace commreplay
