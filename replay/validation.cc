#include "replay/validation.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "replay/pattern.h"

namespace commreplay {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;

class Validator {
 public:
  Validator(Backend& backend, const RankPlan& plan, Progress& progress)
      : backend_(backend), plan_(plan), progress_(progress) {}

  std::optional<std::string> RunLaunch(int32_t index) {
    const PlannedLaunch& launch = plan_.launches[index];
    progress_.At(launch.first_call);
    std::vector<Pattern> patterns;
    for (const Transfer& transfer : TransfersOf(plan_, launch)) {
      // In this order, since the input may lie in the output.
      backend_.Fill({transfer.out_offset, transfer.out_bytes}, kPoisonByte);
      WriteInputs(patterns.emplace_back(plan_, transfer));
    }
    backend_.Stage(index, index + 1);
    backend_.Start();
    backend_.Await(index);
    for (int32_t call = launch.first_call; call < launch.end_call; ++call) {
      const auto fault = CheckOutputs(patterns[call - launch.first_call], plan_.transfers[call]);
      if (fault) return fmt::format("{}: {}", DescribeTransfer(plan_, call), *fault);
    }
    return std::nullopt;
  }

 private:
  std::span<std::byte> Chunk(std::vector<std::byte>& scratch, BufferPart part, int64_t offset) {
    progress_.Beat();
    return std::span(scratch).first(std::min(kChunkBytes, part.bytes - offset));
  }

  void WriteInputs(const Pattern& pattern) {
    for (const Pattern::Piece& piece : pattern.inputs()) {
      for (int64_t offset = 0; offset < piece.part.bytes; offset += kChunkBytes) {
        const std::span<std::byte> bytes = Chunk(generated_, piece.part, offset);
        pattern.Input(piece, offset, bytes);
        backend_.Write(piece.part.offset + offset, bytes);
      }
    }
  }

  std::optional<std::string> CheckOutputs(const Pattern& pattern, const Transfer& transfer) {
    for (const Pattern::Piece& piece : pattern.outputs()) {
      for (int64_t offset = 0; offset < piece.part.bytes; offset += kChunkBytes) {
        const std::span<std::byte> expected = Chunk(generated_, piece.part, offset);
        const std::span<std::byte> found = Chunk(found_, piece.part, offset);
        pattern.Output(piece, offset, expected);
        backend_.Read(piece.part.offset + offset, found);
        const int64_t in_output = piece.part.offset + offset - transfer.out_offset;
        if (auto fault = pattern.Compare(found, expected, in_output)) return fault;
      }
    }
    return std::nullopt;
  }

  Backend& backend_;
  const RankPlan& plan_;
  Progress& progress_;
  std::vector<std::byte> generated_ = std::vector<std::byte>(kChunkBytes);
  std::vector<std::byte> found_ = std::vector<std::byte>(kChunkBytes);
};

}  // namespace

WrongData ValidatePass(Backend& backend, const RankPlan& plan, Progress& progress) {
  Validator validator(backend, plan, progress);
  WrongData wrong;
  backend.BeginPass();
  for (int32_t launch = 0; launch < LaunchCount(plan); ++launch) {
    std::optional<std::string> fault = validator.RunLaunch(launch);
    if (fault) wrong.calls.push_back(plan.launches[launch].first_call);
    if (!wrong.first) wrong.first = std::move(fault);
  }
  backend.EndPass();
  progress.At(Progress::kNowhere);
  return wrong;
}

}  // namespace commreplay
