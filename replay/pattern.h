#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "replay/plan/plan.h"

namespace commreplay {

// No output is made of this byte, so it shows where a call has written nothing.
inline constexpr uint8_t kPoisonByte = 0xFF;

// The data that --validate gives one call, and the output that it expects. Both depend on the
// operation, the member and the place in the buffer, and follow from the rank's own plan.
//
// Data that is only moved is pseudo-random. A reduction's operands are small whole numbers, chosen
// so that every partial result is exact in the type, whatever the order of the members.
class Pattern {
 public:
  // A part of a buffer whose contents come from one sender, or from one reduction.
  struct Piece {
    BufferPart part;
    uint64_t key = 0;
    int64_t first_element = 0;  // Of the reduction's whole input.
  };

  Pattern(const RankPlan& plan, const Transfer& transfer);

  [[nodiscard]] const std::vector<Piece>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Piece>& outputs() const { return outputs_; }

  // Each gives a piece's bytes from `offset`, which is a multiple of 8.
  void Input(const Piece& piece, int64_t offset, std::span<std::byte> bytes) const;
  void Output(const Piece& piece, int64_t offset, std::span<std::byte> bytes) const;

  // Describes the first wrong element, if any. `offset` is where both spans start in the output.
  [[nodiscard]] std::optional<std::string> Compare(std::span<const std::byte> found,
                                                   std::span<const std::byte> expected,
                                                   int64_t offset) const;

 private:
  void PlanMoves(const RankPlan& plan, const Membership& own);
  void PlanReduction(const Membership& own);
  void Generate(const std::vector<std::byte>& columns, const Piece& piece, int64_t offset,
                std::span<std::byte> bytes) const;

  const Transfer& transfer_;
  std::vector<Piece> inputs_;
  std::vector<Piece> outputs_;
  // Each element of a reduction is one of a few columns, picked by a hash of its index. These hold,
  // for each column, this member's operand and the result.
  std::vector<std::byte> operands_;
  std::vector<std::byte> results_;
};

}  // namespace commreplay
