#include "replay/nccl/inventory.h"

#include <unistd.h>

#include <map>
#include <set>

#include "replay/host.h"
#include "replay/wire.h"
#include "trace/base/error.h"
#include "trace/base/note_ids.h"
#include "trace/base/text.h"

namespace commreplay {
namespace {

struct RankGpu {
  std::string host;
  std::string model;
  std::string bus_id;
  GpuUuid uuid{};
  std::optional<NvlinkFabric> fabric;
  int nccl_version = 0;

  static void Fields(auto& self, const auto& visit) {
    visit(self.host, self.model, self.bus_id, self.uuid, self.fabric, self.nccl_version);
  }
};

// Returns each GPU once, rank 0's first.
std::vector<RankGpu> DistinctGpus(const std::vector<std::string>& gathered, bool may_share) {
  std::vector<RankGpu> gpus;
  std::map<GpuUuid, size_t> rank_of_gpu;
  for (size_t rank = 0; rank < gathered.size(); ++rank) {
    const auto gpu = Unpack<RankGpu>(gathered[rank]);
    if (rank > 0 && gpu.nccl_version != gpus[0].nccl_version) {
      throw Error("rank 0 has NCCL {} and rank {} on {} has {}; give all one with --nccl-library",
                  NcclVersionName(gpus[0].nccl_version), rank, gpu.host,
                  NcclVersionName(gpu.nccl_version));
    }
    const auto [entry, is_new] = rank_of_gpu.emplace(gpu.uuid, rank);
    if (is_new) {
      gpus.push_back(gpu);
    } else if (!may_share) {
      throw Error(
          "ranks {} and {} on {} would share a GPU; start one rank for each GPU, or add "
          "--share-gpu to check results but not times",
          entry->second, rank, gpu.host);
    }
  }
  return gpus;
}

// How many of the job's GPUs NVLink joins to rank 0's, itself included.
Maybe<int32_t> NvlinkDomainSize(const std::vector<RankGpu>& gpus, const GpuMonitor& monitor) {
  const RankGpu& own = gpus[0];
  int32_t size = 1;
  for (const RankGpu& other : std::span(gpus).subspan(1)) {
    if (own.fabric) {
      size += other.fabric == own.fabric ? 1 : 0;
    } else if (other.host == own.host) {
      const std::optional<bool> is_joined = monitor.HasNvlinkTo(other.bus_id);
      if (!is_joined) return {};
      size += *is_joined ? 1 : 0;
    }
  }
  return size;
}

}  // namespace

void DescribeGpus(Job& job, const Cuda& cuda, const Nccl& nccl, const Gpu& gpu,
                  const GpuMonitor& monitor, bool may_share, Timings& timings) {
  const std::vector<std::string> gathered = job.Gather(Pack(
      RankGpu{HostName(), gpu.Model(), gpu.BusId(), gpu.Uuid(), monitor.Fabric(), nccl.version}));
  if (!job.is_leader()) return;
  const std::vector<RankGpu> gpus = DistinctGpus(gathered, may_share);
  timings.notes.Add(NoteId::kGpuShared,
                    "Ranks shared a GPU (--share-gpu), so the times say nothing about real links.",
                    gpus.size() < gathered.size() ? 1 : 0);

  Environment& environment = timings.environment;
  for (size_t rank = 0; rank < gathered.size(); ++rank) {
    environment.places[rank].gpu = Unpack<RankGpu>(gathered[rank]).bus_id;
  }
  std::set<std::string> models;
  for (const RankGpu& other : gpus) models.insert(Printable(other.model));
  environment.gpu_model = Join(std::vector(models.begin(), models.end()), ", ");
  environment.nvlink_domain_size = NvlinkDomainSize(gpus, monitor);
  int cuda_version = 0;
  cuda.get_version(&cuda_version);
  environment.versions["cuda"] = fmt::format("{}.{}", cuda_version / 1000, cuda_version / 10 % 100);
  environment.versions["nccl"] = NcclVersionName(nccl.version);
  if (const std::string driver = monitor.DriverVersion(); !driver.empty()) {
    environment.versions["driver"] = Printable(driver);
  }
}

}  // namespace commreplay
