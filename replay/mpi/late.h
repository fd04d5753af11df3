#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

// Loading MPICH and UCX takes longer than a small simulation, so the program does not link to MPI's
// functions, but finds each at its first call: COMMREPLAY_MPI_CALL(MPI_Wait)(&request, &status).
// Open MPI's handles are variables of its library, which is therefore still loaded at the start.
#ifdef COMMREPLAY_MPI_LIBRARY
#define COMMREPLAY_MPI_CALL(function) ::commreplay::LateMpi<#function, decltype(function)>::Call
#else
#define COMMREPLAY_MPI_CALL(function) function
#endif

namespace commreplay {

// Prefers what was preloaded, such as a profiler. An Error if the library cannot be loaded.
void* FindMpiFunction(const char* name);

template <size_t kSize>
struct MpiFunctionName {
  // NOLINTNEXTLINE(google-explicit-constructor): a template's argument converts to it.
  constexpr MpiFunctionName(const char (&name)[kSize]) { std::copy_n(name, kSize, text.begin()); }

  std::array<char, kSize> text{};
};

template <MpiFunctionName kName, typename Function>
struct LateMpi;

template <MpiFunctionName kName, typename... Parameters>
struct LateMpi<kName, int(Parameters...)> {
  static int Call(Parameters... arguments) {
    static const auto function =
        reinterpret_cast<int (*)(Parameters...)>(FindMpiFunction(kName.text.data()));
    return function(arguments...);
  }
};

}  // namespace commreplay
