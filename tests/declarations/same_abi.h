#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

// Whether a type that we declare may stand for one of NVIDIA's in a call or a struct.
namespace commreplay {

// Specialised for each of our handles, enums and structs, with NVIDIA's as its Type.
template <typename Ours>
struct NvidiaTwin {};

template <typename Ours, typename Theirs>
constexpr bool SameAbi();

template <typename OurResult, typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool SameSignature(OurResult (*)(Ours...), TheirResult (*)(Theirs...)) {
  if constexpr (sizeof...(Ours) == sizeof...(Theirs)) {
    return SameAbi<OurResult, TheirResult>() && (SameAbi<Ours, Theirs>() && ...);
  }
  return false;
}

template <typename Ours, typename Theirs>
constexpr bool SameAbi() {
  if constexpr (requires { typename NvidiaTwin<Ours>::Type; }) {
    return std::is_same_v<typename NvidiaTwin<Ours>::Type, Theirs>;
  } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using OurTarget = std::remove_pointer_t<Ours>;
    using TheirTarget = std::remove_pointer_t<Theirs>;
    if constexpr (std::is_function_v<OurTarget> && std::is_function_v<TheirTarget>) {
      return SameSignature(Ours{}, Theirs{});
    } else {
      const bool writes_to_const = std::is_const_v<OurTarget> && !std::is_const_v<TheirTarget>;
      return !writes_to_const &&
             SameAbi<std::remove_const_t<OurTarget>, std::remove_const_t<TheirTarget>>();
    }
  } else if constexpr (std::is_array_v<Theirs>) {
    return std::is_same_v<Ours, std::array<std::remove_extent_t<Theirs>, std::extent_v<Theirs>>>;
  } else if constexpr (std::is_integral_v<Ours> && std::is_enum_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs);
  } else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  } else {
    return std::is_same_v<Ours, Theirs>;
  }
}

}  // namespace commreplay

#define SAME_FIELD(Ours, our_field, Theirs, their_field)                      \
  static_assert(offsetof(Ours, our_field) == offsetof(Theirs, their_field) && \
                SameAbi<decltype(Ours::our_field), decltype(Theirs::their_field)>())
