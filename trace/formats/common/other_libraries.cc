#include "trace/formats/common/other_libraries.h"

#include <algorithm>
#include <cctype>
#include <string>
#include <utility>

#include "trace/base/limits.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

// A name matches if it has both runs of words. See WordsOf.
struct Signature {
  std::string_view scope;
  std::string_view function;
  std::optional<Library> library;  // None for compute.
  std::optional<Op> op;            // If none, the op that the name holds, if any.
};

constexpr std::optional<Library> kCompute;
constexpr std::string_view kAny = " ";
// Stands for any name in kOpWords.
constexpr std::string_view kAnOp;

// The first match decides.
constexpr Signature kSignatures[] = {
    // torch.compile names a kernel after the operators around it, collectives included.
    {" triton ", " fused ", kCompute},
    {" at native ", kAny, kCompute},

    // Early DeepEP is dpsk::ep. Its notify kernels exchange the counts of tokens.
    {" dpsk ep ", " layout ", kCompute},
    {" dpsk ep ", " clean ", Library::kDeepEp, Op::kBarrier},
    {" dpsk ep ", " dispatch ", Library::kDeepEp, Op::kAllToAll},
    {" dpsk ep ", " combine ", Library::kDeepEp, Op::kAllToAll},
    {" dpsk ep ", " notify ", Library::kDeepEp, Op::kAllToAll},
    {" dpsk ep ", " barrier ", Library::kDeepEp},
    {" deep ep ", " layout ", kCompute},
    {" deep ep ", " epilogue ", kCompute},
    {" deep ep ", " mask buffer ", kCompute},
    {" deep ep ", " clean ", Library::kDeepEp, Op::kBarrier},
    {" deep ep ", " dispatch ", Library::kDeepEp, Op::kAllToAll},
    {" deep ep ", " combine ", Library::kDeepEp, Op::kAllToAll},
    {" deep ep ", " notify ", Library::kDeepEp, Op::kAllToAll},
    {" deep ep ", " send ", Library::kDeepEp, Op::kSend},
    {" deep ep ", " recv ", Library::kDeepEp, Op::kRecv},
    {" deep ep ", kAny, Library::kDeepEp},

    {" hybrid ep ", " dispatch ", Library::kHybridEp, Op::kAllToAll},
    {" hybrid ep ", " combine ", Library::kHybridEp, Op::kAllToAll},
    {" hybrid ep ", " sync ", Library::kHybridEp, Op::kBarrier},
    {kAny, " ag nvl kernel ", Library::kHybridEp, Op::kAllGather},

    {kAny, " nvshmem", Library::kNvshmem},
    {" symm mem ", kAnOp, Library::kSymmetricMemory},
    {" symmetric memory ", kAny, Library::kSymmetricMemory},
    {" multimem ", kAnOp, Library::kSymmetricMemory},
    {" userbuffers ", kAny, Library::kTransformerEngine},
    {" kuserbuffers ", kAny, Library::kTransformerEngine},

    // These fuse a norm into the all-reduce, and still communicate.
    {" flashinfer ", kAnOp, Library::kFlashInfer},
    {" tensorrt llm ", kAnOp, Library::kTensorRtLlm},
    {" trtllm ", kAnOp, Library::kTensorRtLlm},
    {" aiter ", kAnOp, Library::kAiter},
    {" sglang ", kAnOp, Library::kSglang},
    {" vllm ", kAnOp, Library::kVllm},
    {" custom ar ", kAnOp, Library::kVllm},
    // PyTorch's own are in an anonymous namespace.
    {kAny, " shot all reduce kernel ", Library::kSymmetricMemory},

    {kAny, " fused ", kCompute},
    {kAny, " block all reduce ", kCompute},
    {kAny, " warp all reduce ", kCompute},
    {kAny, kAnOp, Library::kCustomKernels},
};

constexpr std::pair<std::string_view, Op> kOpWords[] = {
    {" all reduce ", Op::kAllReduce},
    {" allreduce ", Op::kAllReduce},
    {" cross device reduce ", Op::kAllReduce},
    {" quickreduce ", Op::kAllReduce},
    {" all gather ", Op::kAllGather},
    {" allgather ", Op::kAllGather},
    {" reduce scatter ", Op::kReduceScatter},
    {" reducescatter ", Op::kReduceScatter},
    {" all to all ", Op::kAllToAll},
    {" alltoall ", Op::kAllToAll},
    {" alltoallv ", Op::kAllToAll},
};

// "void ns::oneShotKernel<half>(int*)" gives " void ns one shot kernel ". Template arguments and
// parameters do not count, and whole words keep "small_reduce" apart from "all_reduce".
std::string WordsOf(std::string_view name) {
  std::string words = " ";
  int depth = 0;
  bool after_lowercase = false;
  for (const unsigned char c : name) {
    if (c == '<' || c == '(') ++depth;
    const bool is_letter = depth == 0 && std::isalpha(c) != 0;
    const bool ends_word = !is_letter || (after_lowercase && std::isupper(c) != 0);
    if (ends_word && words.back() != ' ') words += ' ';
    if (is_letter) words += static_cast<char>(std::tolower(c));
    after_lowercase = std::islower(c) != 0;
    if (depth > 0 && (c == '>' || c == ')')) --depth;
  }
  return words + ' ';
}

std::optional<Op> OpIn(std::string_view words) {
  for (const auto& [op_words, op] : kOpWords) {
    if (Contains(words, op_words)) return op;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Traffic> TrafficOf(std::string_view name) {
  const std::string words = WordsOf(name);
  std::optional<Op> op = OpIn(words);
  for (const Signature& signature : kSignatures) {
    const bool has_function =
        signature.function == kAnOp ? op.has_value() : Contains(words, signature.function);
    if (!has_function || !Contains(words, signature.scope)) continue;
    if (!signature.library) return std::nullopt;
    // Outside these libraries, a barrier may be one within a GPU.
    if (!op && Contains(words, " barrier ")) op = Op::kBarrier;
    return Traffic{*signature.library, signature.op ? signature.op : op};
  }
  return std::nullopt;
}

bool IsWrappersOperator(std::string_view name) {
  constexpr std::string_view kScopes[] = {
      "vllm::", "sglang::", "sgl_kernel::", "trtllm::", "flashinfer::", "aiter::"};
  return std::ranges::any_of(kScopes,
                             [&](std::string_view scope) { return name.starts_with(scope); });
}

Maybe<int32_t> RanksInKernelName(std::string_view name) {
  const size_t function = name.find("cross_device_reduce");
  const size_t open = name.find('<', function);
  if (open == std::string_view::npos) return {};
  for (const std::string_view argument :
       Split(name.substr(open + 1, name.find('>', open) - open - 1), ',')) {
    const int64_t ranks = ParseInteger(argument).value_or(0);
    if (ranks > 1 && ranks <= kMaxRanks) return static_cast<int32_t>(ranks);
  }
  return {};
}

}  // namespace commreplay
