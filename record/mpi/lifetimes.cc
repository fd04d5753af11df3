// The start and the end of the recording, of communicators and of types.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <new>
#include <optional>
#include <string>

#include "record/mpi/recorder.h"
#include "record/nccl/queries.h"

namespace commreplay::record::mpi {
namespace {

constexpr int32_t kThreadMultiple = 3;  // In both families.

void StartRecording(const Settings& settings) {
  Writer* const writer = Writer::Open(Source::kMpi, settings);
  if (writer == nullptr) return;
  const std::string version = LibraryVersion();
  writer->SetLibraryVersion(version);
  const std::optional<Abi> abi = AbiOf(version);
  int32_t size = 0;
  if (!abi || !NextFunction("PMPI_Comm_size")(abi->comm_world, &size) || size > kMostRanks) {
    if (LauncherPlaceFromEnvironment().rank <= 0) {
      Say("the job goes on unrecorded: its MPI is %s, and only those with MPICH's or Open MPI's "
          "interface can be recorded, on up to %d ranks",
          version.c_str(), kMostRanks);
    }
    return writer->StopBecause(Stop::kUnsupported);
  }
  int32_t thread_level = kThreadMultiple;
  NextFunction("PMPI_Query_thread")(&thread_level);
  Recorder::SetActive(new (std::nothrow) Recorder(*abi, *writer, thread_level == kThreadMultiple));
}

// An NCCL that is too old never calls the plugin, so only this library can say why.
[[gnu::destructor]] void SayIfNcclIsTooOld() {
  constexpr int kFirstRecordedVersion = 2'27'00;
  if (getenv("NCCL_PROFILER_PLUGIN") == nullptr || getenv(kFolderVariable) == nullptr) return;
  void* const nccl = dlopen("libnccl.so.2", RTLD_LAZY | RTLD_NOLOAD);
  if (nccl == nullptr || LauncherPlaceFromEnvironment().rank > 0) return;
  int version = 0;
  if (!NcclQueries{nccl}.get_version(&version) || version >= kFirstRecordedVersion) {
    return;
  }
  const int major_unit = version < 10'000 ? 1000 : 10'000;  // Up to 2.8 it had a digit less.
  Say("process %d has NCCL %d.%d, but recording needs 2.27; record NCCL's log instead, with "
      "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL",
      getpid(), version / major_unit, version % major_unit / 100);
}

}  // namespace

int OnInit(const Invocation& call) {
  const int code = call.Forward();
  if (code != kSuccess || Recorder::Active() != nullptr) return code;
  if (const std::optional<Settings> settings = SettingsFromEnvironment()) StartRecording(*settings);
  return code;
}

int OnUnreplayable(Recorder& recorder, Invocation& call) {
  Invocation blocking = call;
  blocking.form = Form::kBlocking;
  CallRecord record{.function = call.function, .start_ns = NowNs()};
  return recorder.Perform(blocking, record, nullptr, recorder.Lock());
}

int OnFinalize(Recorder& recorder, Invocation& call) {
  const int code = OnUnreplayable(recorder, call);
  Recorder::SetActive(nullptr);
  recorder.writer.Close();  // The process may never reach exit(), as after an exec.
  return code;
}

// The parent comes first. The child comes last, or just before the request.
int OnNewCommunicator(Recorder& recorder, Invocation& call) {
  const Word parent = recorder.abi.Handle(call.arguments[0]);
  auto lock = recorder.Lock();
  const uint64_t seed = recorder.communicators.NextChildSeed(parent);
  lock = {};
  const int code = OnUnreplayable(recorder, call);
  if (code != kSuccess) return code;
  lock = recorder.Lock();
  if (call.form == Form::kBlocking) {
    recorder.communicators.AddChild(recorder.abi.HandleAt(call.Pointer(call.last())), seed);
  } else {
    recorder.communicators.AddDuplicate(recorder.abi.HandleAt(call.Pointer(call.last() - 1)), seed,
                                        parent);
  }
  return code;
}

int OnNewGroupCommunicator(Recorder& recorder, Invocation& call) {
  const int code = OnUnreplayable(recorder, call);
  if (code != kSuccess) return code;
  const auto lock = recorder.Lock();
  recorder.communicators.AddOrphan(recorder.abi.HandleAt(call.Pointer(call.last())));
  return code;
}

int OnCommunicatorFree(Recorder& recorder, Invocation& call) {
  if (call.Pointer(0) != nullptr) {
    const auto lock = recorder.Lock();
    recorder.communicators.Forget(recorder.abi.HandleAt(call.Pointer(0)));
  }
  return call.Forward();
}

int OnTypeFree(Recorder& recorder, Invocation& call) {
  if (call.Pointer(0) != nullptr) {
    const auto lock = recorder.Lock();
    recorder.datatypes.Forget(recorder.abi.HandleAt(call.Pointer(0)));
  }
  return call.Forward();
}

}  // namespace commreplay::record::mpi
