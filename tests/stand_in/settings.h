#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

namespace stand_in {

inline constexpr int kFailingCall = 20;

inline int Setting(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::atoi(text) : otherwise;
}

inline int Rank() {
  return Setting("PMI_RANK", Setting("PMIX_RANK", Setting("RANK", Setting("SLURM_PROCID", 0))));
}

inline int NcclVersion() { return Setting("STAND_IN_NCCL_VERSION", 22809); }

inline bool IsChosen(const char* variable) { return Setting(variable, -1) == Rank(); }

[[noreturn]] inline void Breach(const std::string& rule) {
  fmt::print(stderr, "stand-in: breach: rank {}: {}\n", Rank(), rule);
  _exit(70);
}

inline void Require(bool holds, const char* rule) {
  if (!holds) Breach(rule);
}

inline std::string PathOf(const std::string& name) {
  const char* folder = std::getenv("STAND_IN_FOLDER");
  Require(folder != nullptr, "STAND_IN_FOLDER is not set");
  return fmt::format("{}/{}", folder, name);
}

inline void Log(const std::string& line) {
  std::ofstream(PathOf(fmt::format("log.{}", Rank())), std::ios::app) << line + '\n';
}

}  // namespace stand_in
