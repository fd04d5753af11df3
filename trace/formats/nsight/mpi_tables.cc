#include <algorithm>
#include <utility>

#include "trace/formats/nsight/capture.h"

namespace commreplay {
namespace {

// The tables have the same columns, as far as they have any.
void ReadEvents(std::string_view table, NsightTables& tables, NsightCapture& capture) {
  constexpr std::string_view kPrefix = "MPI_";
  // A collective's size of zero is exported as NULL, but so are all arguments that were not seen.
  const bool has_sizes =
      tables.database().Has(table, "size") && tables.database().Has(table, "recvSize");
  const auto size_in = [&](const SqliteRow& row, int column) {
    return has_sizes && row.IfInteger(4) ? row.IfInteger(column).value_or(0)
                                         : row.IfInteger(column);
  };
  const auto add = [&](const SqliteRow& row) {
    const std::string_view name = tables.String(row.IfInteger(3));
    if (!name.starts_with(kPrefix)) row.Refuse(3, "names no function of MPI");
    ProcessOf(capture, row.IfInteger(2))
        .mpi.push_back({.function = name.substr(kPrefix.size()),
                        .extent = tables.ExtentOf(row),
                        .communicator = row.IfInteger(4),
                        .communicator_id = row.IfInteger(5),
                        .peer = row.IfInteger(6) ? row.IfInteger(6) : row.IfInteger(7),
                        .tag = row.IfInteger(8),
                        .size_bytes = size_in(row, 9),
                        .received_bytes = size_in(row, 10),
                        .request = row.IfInteger(11)});
  };
  tables.database().Scan(
      table,
      {"start", "end", "globalTid", "textId", "commHandle?", "commUid?", "rootRank?", "remoteRank?",
       "tag?", "size?", "recvSize?", "requestHandle?"},
      add);
}

// These rows name their process by its rank.
void ReadCommunicators(NsightTables& tables, NsightCapture& capture) {
  std::map<int64_t, CapturedProcess*> by_rank;
  for (auto& [id, process] : capture.processes) {
    if (process.mpi_rank) by_rank[*process.mpi_rank] = &process;
  }
  const auto add = [&](const SqliteRow& row) {
    const auto process = by_rank.find(row.IfInteger(0).value_or(-1));
    if (process == by_rank.end()) return;
    process->second->mpi_communicators.push_back(
        {.made_ns = row.IfInteger(1) ? tables.TimeNs(row, 1) : 0,
         .handle = row.IfInteger(2).value_or(0),
         .parent = row.IfInteger(3).value_or(0),
         .position = AsSmallCount(row.IfInteger(4)),
         .size = row.IfInteger(5) == 0 ? Maybe<int32_t>() : AsSmallCount(row.IfInteger(5)),
         .id = row.IfInteger(6),
         .root = row.IfInteger(7),
         .number_at_root = row.IfInteger(8)});
  };
  tables.database().Scan("MPI_COMMUNICATORS",
                         {"rank", "timestamp?", "commHandle", "parentHandle?", "localRank?",
                          "size?", "commUid?", "groupRoot?", "groupRootUid?"},
                         add);
}

}  // namespace

void ReadMpiTables(NsightTables& tables, NsightCapture& capture) {
  tables.database().Scan("MPI_RANKS", {"globalTid", "rank"}, [&](const SqliteRow& row) {
    ProcessOf(capture, row.IfInteger(0)).mpi_rank = AsSmallCount(row.IfInteger(1));
  });
  for (const std::string_view table :
       {"MPI_COLLECTIVES_EVENTS", "MPI_P2P_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"}) {
    ReadEvents(table, tables, capture);
  }
  ReadCommunicators(tables, capture);
  for (auto& [id, process] : capture.processes) {
    // MPI_Sendrecv's send takes no time, and so comes before its receive.
    std::ranges::stable_sort(process.mpi, {}, [](const MpiEvent& event) {
      return std::pair(event.extent.start, event.extent.end);
    });
    std::ranges::stable_sort(process.mpi_communicators, {}, &MpiCommunicator::made_ns);
  }
}

}  // namespace commreplay
