#include "trace/generate/experts.h"

#include <algorithm>
#include <utility>

#include "trace/base/error.h"

namespace commreplay {
namespace {

void RefuseExpertOptions(const ExpertOptions& options) {
  for (const auto& [given, flag] :
       {std::pair<bool, const char*>(options.top_k.has_value(), "top-k"),
        {options.expert_ffn.has_value(), "expert-ffn"},
        {options.dense_layers.has_value(), "dense-layers"},
        {options.dispatch_dtype.has_value(), "dispatch-dtype"},
        {options.basis.has_value(), "expert-basis"},
        {options.routing_skew.has_value(), "routing-skew"}}) {
    if (given) throw Error("--{} needs --ep or --experts", flag);
  }
}

void RouteAsMeasured(const MeasuredRouting& measured, const ExpertOptions& options, Llm& llm) {
  if (options.routing_skew) throw Error("give --routing-skew or --expert-counts, not both");
  if (measured.tokens.empty()) throw Error("{}: no expert has any load", measured.path);
  llm.expert_tokens = measured.tokens;
  llm.experts = static_cast<int32_t>(measured.tokens.front().size());
  if (options.experts.value_or(llm.experts) != llm.experts) {
    throw Error("{}: has {} experts; leave out --experts", measured.path, llm.experts);
  }
  if (!options.top_k && !measured.top_k) {
    throw Error("{}: does not say how many experts a token chooses; give --top-k N", measured.path);
  }
  llm.top_k = options.top_k ? *options.top_k : *measured.top_k;
}

}  // namespace

Llm WithExperts(Llm llm, const ExpertOptions& options) {
  if (options.measured) {
    RouteAsMeasured(*options.measured, options, llm);
  } else if (options.experts || llm.ep > 1) {
    llm.experts = options.experts.value_or(llm.ep);
    llm.top_k = options.top_k.value_or(std::min(2, llm.experts));
  } else {
    RefuseExpertOptions(options);
    return llm;
  }
  llm.expert_ffn = options.expert_ffn.value_or(llm.ffn);
  llm.dense_layers = options.dense_layers.value_or(0);
  llm.dispatch_dtype = options.dispatch_dtype.value_or(llm.dtype);
  llm.expert_basis = options.basis.value_or(ExpertBasis::kPerAssignment);
  llm.routing_skew = options.routing_skew.value_or(0);
  return llm;
}

}  // namespace commreplay
