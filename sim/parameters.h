#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sim/system.h"

namespace commreplay {

// The values that a number may take, and how far a fit expects it to move.
struct Range {
  double least = 0;
  double most = 0;
  double spread = 0;  // The usual distance from the base value, as a natural logarithm.
};

// What a parameter is a property of, which decides the evidence that may move it.
enum class Scope : uint8_t {
  kFact,     // Of the hardware or the run. No fit moves it.
  kMachine,  // Each built-in system has its own.
  kGpu,      // Built-in systems with one kind of GPU have it in common.
  kLibrary,  // All have it in common.
  kScale,    // The same, and a run on a few nodes cannot tell it from a bump of its own.
};

// An enumerator, which a file spells as one of these names.
struct Keyword {
  uint8_t* index = nullptr;
  std::span<const std::string_view> names;
};

// One key of a system file. Reading, writing and fitting all work from this one list.
struct Parameter {
  std::string_view key;
  std::variant<double*, int32_t*, bool*, std::string*, Keyword> value;
  Range range;
  Scope scope = Scope::kFact;
  std::string_view comment;
};

struct ParameterTable {
  std::string name;  // Empty for the keys at the top of the file.
  std::string_view comment;
  std::vector<Parameter> parameters;
};

// In the order of the file. The values point into `system`.
std::vector<ParameterTable> ParameterTables(System& system);

// Equal for systems that differ only in their names and descriptions, in the ranges that they give,
// or in what Overrides can set.
std::string FingerprintOf(System system);

// "link.gb_per_s".
std::string FullName(const ParameterTable& table, const Parameter& parameter);

}  // namespace commreplay
