#include "sim/system_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>

#include "sim/corrections_file.h"
#include "sim/nccl/variables.h"
#include "sim/nccl/version.h"
#include "sim/parameters.h"
#include "sim/version1/migrate.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

constexpr std::string_view kVersionKey = "format_version";
constexpr std::string_view kBaseKey = "base";
constexpr std::string_view kCalibratedTable = "calibrated";
// The TOML library follows the parts of a dotted key by recursion, so their number needs a bound.
constexpr size_t kMaxLineBytes = 2000;
constexpr size_t kMaxSystemBytes = size_t{1} << 20;

// Moves a parsed file's values to where the parameters point.
class FileReader {
 public:
  FileReader(const toml::table& root, std::string_view path) : root_(root), path_(path) {}

  [[nodiscard]] bool Has(std::string_view name) const {
    return root_.at_path(name).node() != nullptr;
  }

  // A file that names a base may leave it out.
  [[nodiscard]] int64_t Version() const {
    if (!Has(kVersionKey) && !Has(kBaseKey)) {
      throw Error(
          "{}: not a system file, as it has no {} or {}; `commreplay systems NAME` prints one",
          path_, kBaseKey, kVersionKey);
    }
    if (!Has(kVersionKey)) return kSystemFormatVersion;
    const int64_t version = root_[kVersionKey].value_exact<int64_t>().value_or(0);
    if (version < 1) Refuse(kVersionKey, "must be a whole number from 1");
    if (version > kSystemFormatVersion) {
      Refuse(kVersionKey, fmt::format("is {}, and this commreplay reads up to {}; use a newer one",
                                      version, kSystemFormatVersion));
    }
    return version;
  }

  [[nodiscard]] System Base(const BaseLookup& find_base) const {
    const std::optional<std::string_view> name = root_[kBaseKey].value<std::string_view>();
    if (!name) Refuse(kBaseKey, "must be text in quotes");
    try {
      return find_base(*name);
    } catch (const Error& error) {
      Refuse(kBaseKey, error.what());
    }
  }

  // Without a base, every key must be there.
  void Read(const std::vector<ParameterTable>& tables) {
    for (const ParameterTable& table : tables) {
      for (const Parameter& parameter : table.parameters) {
        parameters_.emplace(FullName(table, parameter), parameter);
      }
    }
    ReadTable(root_, "");
    if (Has(kBaseKey)) return;
    for (const auto& [name, parameter] : parameters_) {
      if (Has(name) || name.starts_with(kCalibratedTable)) continue;
      throw Error("{}: {} is missing; `commreplay systems NAME` prints a whole system", path_,
                  name);
    }
  }

  [[nodiscard]] std::shared_ptr<const Corrections> OwnCorrections() const {
    if (!Has(kCorrectionsKey)) return nullptr;
    return std::make_shared<Corrections>(ReadCorrections(*root_.get(kCorrectionsKey), path_));
  }

  // Names the line of the first of these keys that the file has.
  [[noreturn]] void RefuseOneOf(std::initializer_list<std::string_view> names,
                                std::string_view fault) const {
    const auto* own = std::ranges::find_if(names, [&](std::string_view name) { return Has(name); });
    const toml::node& node = own == names.end() ? root_ : *root_.at_path(*own).node();
    Refuse(*names.begin(), node, fault);
  }

 private:
  [[noreturn]] void Refuse(std::string_view name, const toml::node& node,
                           std::string_view fault) const {
    throw Error("{}: line {}: {} {}", path_, node.source().begin.line, name, fault);
  }
  [[noreturn]] void Refuse(std::string_view name, std::string_view fault) const {
    RefuseOneOf({name}, fault);
  }

  void ReadTable(const toml::table& table, const std::string& prefix) {
    for (const auto& [key, node] : table) {
      const std::string name = prefix + std::string(key.str());
      if (name == kVersionKey || name == kBaseKey || name == kCorrectionsKey) continue;
      const auto inner = parameters_.lower_bound(name + ".");
      if (const auto found = parameters_.find(name); found != parameters_.end()) {
        if (const std::string need = Assign(found->second, node); !need.empty()) {
          Refuse(name, node, "must be " + need);
        }
      } else if (node.is_table() && inner != parameters_.end() &&
                 inner->first.starts_with(name + ".")) {
        ReadTable(*node.as_table(), name + ".");
      } else {
        Refuse(name, node, "is an unknown key; " + AdviceOn(key.str()));
      }
    }
  }

  // A short file easily has a key under the wrong heading, or under none.
  [[nodiscard]] std::string AdviceOn(std::string_view key) const {
    if (key == kBaseKey) return "it belongs above the first [table]";
    for (const auto& [name, parameter] : parameters_) {
      if (parameter.key == key && !name.starts_with(kCalibratedTable))
        return fmt::format("did you mean {}?", name);
    }
    return "`commreplay systems NAME` prints all that exist";
  }

  // Returns what the value must be if it is not, and else nothing.
  static std::string Assign(const Parameter& parameter, const toml::node& node) {
    return std::visit([&](auto value) { return Assign(value, node, parameter.range); },
                      parameter.value);
  }
  template <typename Number>
  static std::string Assign(Number* value, const toml::node& node, Range range) {
    // The library would cast 1e308 to an integer before it checks the range.
    const std::optional<double> number = node.value<double>();
    if (!number || !(*number >= range.least && *number <= range.most) ||
        static_cast<Number>(*number) != *number) {
      return fmt::format("a {}number from {} to {}", std::is_integral_v<Number> ? "whole " : "",
                         range.least, range.most);
    }
    *value = static_cast<Number>(*number);
    return {};
  }
  static std::string Assign(bool* value, const toml::node& node, Range /*range*/) {
    *value = node.value_or(false);
    return node.is_boolean() ? "" : "true or false";
  }
  static std::string Assign(std::string* value, const toml::node& node, Range /*range*/) {
    *value = Printable(node.value_or(std::string_view()));
    return node.is_string() ? "" : "text in quotes";
  }
  static std::string Assign(Keyword value, const toml::node& node, Range /*range*/) {
    const auto found = std::ranges::find(value.names, Lowercase(node.value_or(std::string_view())));
    if (found == value.names.end())
      return fmt::format("one of \"{}\"", fmt::join(value.names, "\", \""));
    *value.index = static_cast<uint8_t>(found - value.names.begin());
    return {};
  }

  const toml::table& root_;
  std::string_view path_;
  std::map<std::string, Parameter> parameters_;
};

void CheckAgreement(const System& system, const FileReader& file) {
  const System::Node& node = system.node;
  if (node.gpus_used > node.gpus) file.RefuseOneOf({"node.gpus_used"}, "is more than node.gpus");
  if ((node.mesh || system.is_pcie()) && node.nodes_per_domain > 1) {
    file.RefuseOneOf({"node.nodes_per_domain", "node.mesh", "node.gpus_per_bridge"},
                     "must be 1 on a mesh and on PCIe");
  }
  if ((node.mesh || system.is_pcie()) && system.nvls.available) {
    file.RefuseOneOf({"nvls.available", "node.mesh", "node.gpus_per_bridge"},
                     "needs switches; set it to false on a mesh and on PCIe");
  }
  if (node.mesh && system.is_pcie()) {
    file.RefuseOneOf({"node.gpus_per_bridge", "node.mesh"}, "must be 0 where node.mesh is true");
  }
  if (!system.nccl.version.empty() && !ParseNcclRelease(system.nccl.version)) {
    file.RefuseOneOf({"nccl.version"}, "must be a release of NCCL 2, such as \"2.27.3\"");
  }
  try {
    static_cast<void>(AllowedChoices(system.nccl.variables));
  } catch (const Error& error) {
    file.RefuseOneOf({"nccl"}, error.what());
  }
}

// Says with which machine the parameters and corrections were found, where the file does not.
void CompleteOrigin(int32_t base_gpus, System& system) {
  System::Network& network = system.network;
  NetworkWiring& calibrated = system.calibrated.network;
  if (system.corrections || system.calibrated.gpus_used > 0) {
    if (calibrated.nics_per_node == 0) calibrated = NetworkOf(system);
    if (calibrated.nic_gbps == 0) calibrated.nic_gbps = network.nic_gbps;
  }
  // The base's count says nothing of another kind of node.
  if (system.node.gpus != base_gpus) network.fitted_nics_per_node = network.nics_per_node;
  if (calibrated.nics_per_node > 0) network.fitted_nics_per_node = calibrated.nics_per_node;
}

System Read(FileReader file, std::string_view path, const BaseLookup& find_base, Notes& notes) {
  const bool has_base = file.Has(kBaseKey);
  if (file.Version() == 1 && !has_base) {
    Version1System old;
    file.Read(ParameterTables(old));
    CheckAgreement(old.wiring, file);
    notes.Add(
        NoteId::kSystemFileMigrated,
        fmt::format("{0} is of format 1, so the present model was calibrated to the times that it "
                    "gave. `commreplay systems {0}` prints the outcome to keep.",
                    Printable(path)));
    return Migrate(old, find_base);
  }
  System system = has_base ? file.Base(find_base) : System();
  system.name = Printable(std::filesystem::path(path).stem().string());
  const int32_t base_gpus = system.node.gpus;
  file.Read(ParameterTables(system));
  if (file.Has("node.gpus") && !file.Has("node.gpus_used"))
    system.node.gpus_used = system.node.gpus;
  CheckAgreement(system, file);
  system.corrections = file.OwnCorrections();
  CompleteOrigin(base_gpus, system);
  return system;
}

std::string Quoted(std::string_view text) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value<std::string>(text),
                              toml::format_flags::allow_unicode_strings);
  return out.str();
}

std::string LiteralOf(const Parameter& parameter) {
  return std::visit(
      []<typename Value>(Value value) {
        if constexpr (std::is_same_v<Value, Keyword>) {
          return Quoted(value.names[*value.index]);
        } else if constexpr (std::is_same_v<Value, std::string*>) {
          return Quoted(*value);
        } else {
          return fmt::format("{}", *value);
        }
      },
      parameter.value);
}

// Leaves out what `base` has too, if there is one.
std::string Format(System& system, System* base) {
  system.nccl.version = system.nccl.given_version.value_or(system.nccl.version);
  std::string text =
      fmt::format("# A system for commreplay; give this file's path to --system.\n{} = {}\n",
                  kVersionKey, kSystemFormatVersion);
  if (!system.base.empty()) {
    text += fmt::format("{:28} # Whatever this file leaves out is as there.\n",
                        fmt::format("{} = {}", kBaseKey, Quoted(system.base)));
  }
  const std::vector<ParameterTable> tables = ParameterTables(system);
  const std::vector<ParameterTable> base_tables = ParameterTables(base != nullptr ? *base : system);
  for (size_t at = 0; at < tables.size(); ++at) {
    const ParameterTable& table = tables[at];
    if (table.name == kCalibratedTable && system.calibrated == System::Calibrated()) continue;
    std::string lines;
    for (size_t index = 0; index < table.parameters.size(); ++index) {
      const Parameter& parameter = table.parameters[index];
      const std::string literal = LiteralOf(parameter);
      // Left out, it would follow node.gpus.
      const bool is_needed =
          parameter.key == "gpus_used" && system.node.gpus_used != system.node.gpus;
      if (base != nullptr && !is_needed && literal == LiteralOf(base_tables[at].parameters[index]))
        continue;
      const std::string line = fmt::format("{} = {}", parameter.key, literal);
      lines += parameter.comment.empty() ? line + "\n"
                                         : fmt::format("{:28} # {}\n", line, parameter.comment);
    }
    if (!lines.empty() && !table.name.empty()) {
      text += "\n";
      if (base == nullptr && !table.comment.empty()) text += fmt::format("# {}\n", table.comment);
      text += fmt::format("[{}]\n", table.name);
    }
    text += lines;
  }
  return system.corrections ? text + FormatCorrections(*system.corrections) : text;
}

void CheckSize(std::string_view text, std::string_view path) {
  if (text.size() > kMaxSystemBytes) {
    throw Error("{}: too large for a system file; `commreplay systems NAME` prints one", path);
  }
  for (int line = 1; !text.empty(); ++line) {
    if (TakeLine(text).size() > kMaxLineBytes) {
      throw Error("{}: line {}: too long for a system file; lines end in LF or CRLF", path, line);
    }
  }
}

}  // namespace

System ParseSystem(std::string_view text, std::string_view path, const BaseLookup& find_base,
                   Notes& notes) {
  CheckSize(text, path);
  try {
    return Read(FileReader(toml::parse(text), path), path, find_base, notes);
  } catch (const toml::parse_error& error) {
    throw Error("{}: line {}: not valid TOML: {}", path, error.source().begin.line,
                error.description());
  }
}

std::string FormatSystem(System system) { return Format(system, nullptr); }

std::string FormatSystem(System system, System base) { return Format(system, &base); }

}  // namespace commreplay
