#include "trace/formats/pytorch/kineto/profile_event.h"

#include <algorithm>
#include <functional>

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/pytorch/kineto/event.h"
#include "trace/formats/pytorch/kineto/work_events.h"
#include "trace/formats/pytorch/tensor_parallel.h"

namespace commreplay {
namespace {

void ReadDeviceEvent(JsonValue event, JsonValue args, ProfileEvent& read) {
  const Maybe<double> start_us = event["ts"].IfReal();
  const CallTime time = read.kind == EventKind::kStatedWait
                            ? CallTime()
                            : KernelTime(start_us, event["dur"].IfReal());
  // Without a time of its own, an event still belongs to some capture.
  constexpr double kLatestUs = 4e15;
  read.start_ns = time.start_ns ? *time.start_ns
                                : Nanoseconds(std::clamp(start_us.value_or(0), 0.0, kLatestUs));
  read.duration_ns = time.duration_ns;
  read.thread = IdOf(event["tid"]);
  read.correlation = args["correlation"].IfInteger();
  read.stream = StreamOf(args);
  if (read.kind == EventKind::kKernel) {
    read.external_id = args["External id"].IfInteger();
  } else if (read.kind == EventKind::kCopy) {
    read.bytes = args["bytes"].IfInteger();
  } else {
    read.awaited_stream = StreamOf(args, "wait_on_stream");
    read.awaited_correlation = args["wait_on_cuda_event_record_corr_id"].IfInteger();
  }
}

// A merge tool may have put a label in front, as in "[TP01] 4242".
int64_t ProcessIdIn(JsonValue id) {
  const std::string_view text = id.IfString();
  return ParseInteger(text.substr(text.rfind(' ') + 1)).value_or(IdOf(id));
}

// Where a product is scattered, the operands are not the message.
bool TakesMessage(EventKind kind, std::string_view name) {
  if (kind == EventKind::kGradientOperator) return !IsBackwardOperator(name);
  if (kind != EventKind::kOtherLibrarysOperator) return false;
  const std::optional<Traffic> traffic = TrafficOf(name);
  return traffic && (traffic->op != Op::kReduceScatter || !Contains(name, "matmul"));
}

}  // namespace

// The capitalised categories are those of 2021.
std::optional<EventKind> KindOfEvent(std::string_view category, std::string_view name) {
  if (category == "cuda_runtime" || category == "cuda_driver" || category == "Runtime") {
    return EventKind::kLaunch;
  }
  if (category == "kernel" || category == "Kernel") return EventKind::kKernel;
  if (category == "gpu_memcpy" || category == "gpu_memset" || category == "Memcpy" ||
      category == "Memset") {
    return EventKind::kCopy;
  }
  if (category == "cuda_sync") return EventKind::kStatedWait;
  if (category == "python_function") {
    if (KindOfFrame(name) == FrameKind::kLibrary) return std::nullopt;
    return EventKind::kFrame;
  }
  if (category == "gpu_user_annotation") {
    if (MayBeCommunication(name)) return std::nullopt;
    return EventKind::kDeviceAnnotation;
  }
  if (MayBeCommunication(name)) return EventKind::kCall;
  if (category == "user_annotation" || name.starts_with(kStepPrefix)) return EventKind::kAnnotation;
  if (IsOtherLibrarysOperator(name) || IsWrappersOperator(name))
    return EventKind::kOtherLibrarysOperator;
  if (category != "cpu_op" && category != "Operator") return std::nullopt;
  if (IsTensorParallelOperator(name)) return EventKind::kTensorParallelOperator;
  return IsGradientOperator(name) ? EventKind::kGradientOperator : EventKind::kOperator;
}

ProfileEvent ReadProfileEvent(EventKind kind, std::string_view name, JsonValue event,
                              JsonValue args) {
  ProfileEvent read{.kind = kind};
  if (kind >= EventKind::kKernel) {
    ReadDeviceEvent(event, args, read);
    return read;
  }
  const Extent extent = ExtentOf(event);
  read.thread = extent.thread;
  read.start_ns = extent.start;
  read.duration_ns = extent.end - extent.start;
  if (kind == EventKind::kLaunch) {
    read.runtime_kind = KindOfRuntimeCall(name);
    read.correlation = args["correlation"].IfInteger();
  } else if (kind == EventKind::kCall) {
    read.external_id = args["External id"].IfInteger();
    read.record_id = args["Record function id"].IfInteger();
    read.process_id = ProcessIdIn(event["pid"]);
  } else if (TakesMessage(kind, name)) {
    const Argument input = FirstTensor(args);
    read.dtype = input.dtype;
    read.elements = ElementsOf(input);
    if (kind == EventKind::kGradientOperator && read.elements) {
      read.bytes = MessageBytes(*read.elements, read.dtype);
    }
  }
  return read;
}

int64_t IdOf(JsonValue id) {
  if (const Maybe<int64_t> number = id.IfInteger()) return *number;
  const std::string_view text = id.IfString();
  return ParseInteger(text).value_or(static_cast<int64_t>(std::hash<std::string_view>()(text) / 2));
}

Extent ExtentOf(JsonValue event) {
  const int64_t start_ns = Nanoseconds(event["ts"].Real());
  // An event that never ended can have any duration.
  const double duration_us =
      std::clamp(event["dur"].IfReal().value_or(0), 0.0, kMaxDurationNs / 1e3);
  return {IdOf(event["tid"]), start_ns, start_ns + Nanoseconds(duration_us)};
}

}  // namespace commreplay
