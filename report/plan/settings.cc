#include "report/plan/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <type_traits>
#include <variant>

#include "trace/base/text.h"

namespace commreplay {
namespace {

using results::Scenario;

template <auto kField>
Value ValueOf(const Scenario& scenario) {
  if constexpr (std::is_arithmetic_v<decltype((scenario.*kField)())>) {
    return static_cast<double>((scenario.*kField)());
  } else {
    return (scenario.*kField)();
  }
}

std::string Spelt(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? fmt::format("{}", *number) : FormatValue(value, Unit::kText);
}

std::string_view ValueOfFlag(const Scenario& scenario, std::string_view flag) {
  const auto& words = scenario.flags();
  const auto found = std::find(words.begin(), words.end(), fmt::format("--{}", flag));
  return words.end() - found >= 2 ? std::string_view{found[1]} : std::string_view();
}

}  // namespace

std::vector<ScenarioSetting> SettingsOf(const results::CapacityPlan& plan) {
  using enum Unit;
  std::vector<ScenarioSetting> settings = {
      {{"system", "system"}, "system", "{}", ValueOf<&Scenario::system>},
      {{"ranks", "ranks", kCount}, "ranks", "{} rank{}", ValueOf<&Scenario::ranks>},
      {{"gpus_per_node", "GPUs", kCount},
       "gpus-per-node",
       "{} GPU{} a node",
       ValueOf<&Scenario::gpus_per_node>},
      {{"fabric", "fabric"}, "fabric", "{}", ValueOf<&Scenario::fabric>},
      {{"nics_per_node", "NICs", kCount},
       "nics-per-node",
       "{} NIC{} a node",
       ValueOf<&Scenario::nics_per_node>},
      {{"nic_gbps", "Gb/s", kCount}, "nic-gbps", "{} Gb/s", ValueOf<&Scenario::nic_gbps>},
      {{"oversubscription", "oversub.", kCount},
       "oversubscription",
       "oversubscription {}",
       ValueOf<&Scenario::oversubscription>},
      {{"compute_scale", "compute", kRatio},
       "compute-scale",
       "compute x{}",
       ValueOf<&Scenario::compute_scale>}};
  for (ScenarioSetting& setting : settings) {
    setting.varies = std::ranges::any_of(plan.scenarios(), [&](const Scenario& scenario) {
      return setting.of(scenario) != setting.of(plan.scenarios(0));
    });
    setting.is_listed = std::ranges::any_of(plan.scenarios(), [&](const Scenario& scenario) {
      return ValueOfFlag(scenario, setting.flag) != ValueOfFlag(plan.scenarios(0), setting.flag);
    });
  }
  return settings;
}

std::string NameOf(const Scenario& scenario, const std::vector<ScenarioSetting>& settings,
                   Naming naming) {
  std::vector<std::string> parts;
  for (const ScenarioSetting& setting : settings) {
    const bool is_named = naming == Naming::kWhatIsShared ? !setting.varies : setting.is_listed;
    if (!is_named || (naming == Naming::kWhatIsListedButRanks && setting.flag == "ranks")) continue;
    const std::string value = Spelt(setting.of(scenario));
    parts.push_back(fmt::format(fmt::runtime(setting.words), value, value == "1" ? "" : "s"));
  }
  return Join(parts, ", ");
}

}  // namespace commreplay
