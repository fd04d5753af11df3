#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace commreplay {

enum class Dtype : uint8_t {
  kUnknown,
  kBool,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat8E4m3,
  kFloat8E5m2,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
};
inline constexpr int kDtypeCount = static_cast<int>(Dtype::kComplex128) + 1;

std::string_view Name(Dtype dtype);

// Data of unknown type counts in single bytes.
int ElementBytes(Dtype dtype);

constexpr bool IsFloatingPoint(Dtype dtype) {
  return dtype >= Dtype::kFloat8E4m3 && dtype <= Dtype::kFloat64;
}

// Takes our names and those of PyTorch, PARAM, NCCL and XLA, whatever the letter case and
// punctuation: "Float", "c10::BFloat16", "long int", "torch.int64", "ncclFloat16", "bf16", "s32".
std::optional<Dtype> ParseDtype(std::string_view name);

// The size of so many elements. An Error if it is negative or past the limit.
int64_t MessageBytes(int64_t elements, Dtype dtype);

}  // namespace commreplay
