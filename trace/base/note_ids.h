#pragma once

#include "trace/base/notes.h"

// Every note: its enumerator, the id that files and results store, and its kind. An id keeps its
// meaning in every release. The sentence stands where the note is added, and may change.
// clang-format off
#define COMMREPLAY_NOTES(NOTE) \
  NOTE(kOther, "other", kCaution) /* Typed into a file, or from a later release. */ \
  /* Any reader */ \
  NOTE(kZeroedStretch, "zeroed_stretch", kSkipped) \
  NOTE(kMembersFromUsers, "members_from_users", kAssumed) \
  NOTE(kComputeOutsideGaps, "compute_outside_gaps", kSkipped) \
  NOTE(kFileCut, "file_cut", kRepaired) \
  NOTE(kRankAssumed, "rank_assumed", kAssumed) \
  NOTE(kHostTimesDropped, "host_times_dropped", kSkipped) \
  NOTE(kNcclVersionsDiffer, "nccl_versions_differ", kCaution) \
  NOTE(kChoicesWithoutCall, "choices_without_call", kSkipped) \
  NOTE(kNoCommunication, "no_communication", kCaution) \
  NOTE(kJobSizeFromName, "job_size_from_name", kAssumed) \
  NOTE(kUnknownOp, "unknown_op", kSkipped) \
  NOTE(kUntimedCalls, "untimed_calls", kCaution) \
  NOTE(kTransfersCoalesced, "transfers_coalesced", kAssumed) \
  NOTE(kWholeJobAssumed, "whole_job_assumed", kAssumed) \
  NOTE(kFilesLeftOut, "files_left_out", kSkipped) \
  NOTE(kSizesNotRecorded, "sizes_not_recorded", kCaution) \
  NOTE(kRecordRepaired, "record_repaired", kRepaired) \
  NOTE(kInvalidRecord, "invalid_record", kSkipped) \
  /* PyTorch's files */ \
  NOTE(kGroupTableCut, "group_table_cut", kRepaired) \
  NOTE(kCoalescedCallsUntimed, "coalesced_calls_untimed", kCaution) \
  NOTE(kEarlierCallsLost, "earlier_calls_lost", kCaution) \
  NOTE(kUnfinishedCalls, "unfinished_calls", kCaution) \
  NOTE(kNonNcclCalls, "non_nccl_calls", kSkipped) \
  NOTE(kUnevenCollectiveSplit, "uneven_collective_split", kChanged) \
  NOTE(kGroupsGuessed, "groups_guessed", kAssumed) \
  NOTE(kFilesWithoutCalls, "files_without_calls", kSkipped) \
  NOTE(kTimesFromProfile, "times_from_profile", kChanged) \
  NOTE(kExecutionTraceUntimed, "execution_trace_untimed", kCaution) \
  NOTE(kExecutionTracesLeftOut, "execution_traces_left_out", kSkipped) \
  NOTE(kKernelsBeforeRecording, "kernels_before_recording", kSkipped) \
  NOTE(kKernelsWithoutCall, "kernels_without_call", kCaution) \
  NOTE(kCallsFromKernelNames, "calls_from_kernel_names", kAssumed) \
  NOTE(kUnnamedKernels, "unnamed_kernels", kCaution) \
  NOTE(kTrafficBypassedNccl, "traffic_bypassed_nccl", kCaution) \
  NOTE(kLibraryGroupAssumed, "library_group_assumed", kAssumed) \
  NOTE(kEnqueueTimesOnly, "enqueue_times_only", kCaution) \
  NOTE(kWaitsInferred, "waits_inferred", kAssumed) \
  NOTE(kMergedCopiesLeftOut, "merged_copies_left_out", kSkipped) \
  NOTE(kCapturesJoined, "captures_joined", kChanged) \
  NOTE(kCapturesLeftOut, "captures_left_out", kSkipped) \
  NOTE(kDumpHasOnlyIssues, "dump_has_only_issues", kCaution) \
  NOTE(kDumpsAlignedAtEnd, "dumps_aligned_at_end", kAssumed) \
  /* NCCL's logs and the Inspector */ \
  NOTE(kRecordsWithoutCall, "records_without_call", kSkipped) \
  NOTE(kNotJsonLines, "not_json_lines", kSkipped) \
  NOTE(kRepeatedRecords, "repeated_records", kSkipped) \
  NOTE(kLostRecords, "lost_records", kCaution) \
  NOTE(kInspectorSample, "inspector_sample", kCaution) \
  NOTE(kDamagedLines, "damaged_lines", kSkipped) \
  NOTE(kRayDeduplicated, "ray_deduplicated", kCaution) \
  NOTE(kOverwrittenLog, "overwritten_log", kCaution) \
  NOTE(kTimeouts, "timeouts", kCaution) \
  NOTE(kTimeoutRanksAssumed, "timeout_ranks_assumed", kAssumed) \
  NOTE(kSharedProcessName, "shared_process_name", kAssumed) \
  NOTE(kSilentLogs, "silent_logs", kSkipped) \
  NOTE(kWaitsNotLogged, "waits_not_logged", kCaution) \
  NOTE(kUnknownDatatype, "unknown_datatype", kCaution) \
  NOTE(kSeveralRunsInLog, "several_runs_in_log", kCaution) \
  NOTE(kOneGpuPerCommunicator, "one_gpu_per_communicator", kAssumed) \
  NOTE(kDeviceFromThread, "device_from_thread", kAssumed) \
  NOTE(kRanksNumberedByHost, "ranks_numbered_by_host", kAssumed) \
  NOTE(kLargestCommunicatorIsJob, "largest_communicator_is_job", kAssumed) \
  NOTE(kMembersAssumed, "members_assumed", kAssumed) \
  NOTE(kCommunicatorsMatchedByOrder, "communicators_matched_by_order", kAssumed) \
  NOTE(kIdleProcesses, "idle_processes", kSkipped) \
  NOTE(kDisjointRankSets, "disjoint_rank_sets", kCaution) \
  /* commreplay record */ \
  NOTE(kGpusToldByPosition, "gpus_told_by_position", kAssumed) \
  NOTE(kCapturedCallsNotReplayed, "captured_calls_not_replayed", kSkipped) \
  NOTE(kGpuStampsOverwritten, "gpu_stamps_overwritten", kCaution) \
  NOTE(kExchangesRebuilt, "exchanges_rebuilt", kAssumed) \
  NOTE(kTransfersOutsideWindow, "transfers_outside_window", kSkipped) \
  NOTE(kWaitsFromGpuTimes, "waits_from_gpu_times", kAssumed) \
  NOTE(kRecorderCapReached, "recorder_cap_reached", kSkipped) \
  NOTE(kRecorderCouldNotWrite, "recorder_could_not_write", kSkipped) \
  NOTE(kRecorderUnsupported, "recorder_unsupported", kSkipped) \
  NOTE(kRecorderWindowMissed, "recorder_window_missed", kCaution) \
  NOTE(kRecordedProcessesKilled, "recorded_processes_killed", kCaution) \
  NOTE(kUnknownRecordKind, "unknown_record_kind", kSkipped) \
  NOTE(kFailedCalls, "failed_calls", kSkipped) \
  NOTE(kCallsNotReplayed, "calls_not_replayed", kSkipped) \
  NOTE(kUnmatchedMessages, "unmatched_messages", kSkipped) \
  NOTE(kMpiOpSubstituted, "mpi_op_substituted", kChanged) \
  /* Nsight Systems */ \
  NOTE(kGraphsWithoutKernels, "graphs_without_kernels", kCaution) \
  NOTE(kCapturedCallsNotRun, "captured_calls_not_run", kSkipped) \
  NOTE(kCallsSharedAmongGpus, "calls_shared_among_gpus", kAssumed) \
  NOTE(kUnevenAsAllToAll, "uneven_as_all_to_all", kChanged) \
  NOTE(kOutOfPlaceAssumed, "out_of_place_assumed", kAssumed) \
  NOTE(kReceivesFillBuffers, "receives_fill_buffers", kAssumed) \
  /* Chakra */ \
  NOTE(kElementCountsAsBytes, "element_counts_as_bytes", kCaution) \
  NOTE(kControlCycleIgnored, "control_cycle_ignored", kSkipped) \
  NOTE(kControlDependenciesIgnored, "control_dependencies_ignored", kSkipped) \
  NOTE(kDanglingDependencies, "dangling_dependencies", kSkipped) \
  NOTE(kJobSizeInferred, "job_size_inferred", kAssumed) \
  NOTE(kJobSizeUnknown, "job_size_unknown", kCaution) \
  NOTE(kGroupFileUnused, "group_file_unused", kSkipped) \
  NOTE(kNoCommonOrder, "no_common_order", kCaution) \
  NOTE(kHostNodesAsCompute, "host_nodes_as_compute", kSkipped) \
  NOTE(kUntypedNodes, "untyped_nodes", kSkipped) \
  NOTE(kInvolvedDimIgnored, "involved_dim_ignored", kAssumed) \
  NOTE(kComputeWithoutDuration, "compute_without_duration", kCaution) \
  /* PARAM */ \
  NOTE(kFileServesAllRanks, "file_serves_all_ranks", kAssumed) \
  NOTE(kOtherRanksEntries, "other_ranks_entries", kSkipped) \
  NOTE(kComputeBetweenWaits, "compute_between_waits", kChanged) \
  NOTE(kPeersUnplaced, "peers_unplaced", kSkipped) \
  NOTE(kUnclosedBatch, "unclosed_batch", kRepaired) \
  NOTE(kUntimedComputeEntries, "untimed_compute_entries", kSkipped) \
  NOTE(kSplitsCountRows, "splits_count_rows", kAssumed) \
  /* XLA */ \
  NOTE(kExtraKernelsUntimed, "extra_kernels_untimed", kSkipped) \
  NOTE(kCallsBeforeRecording, "calls_before_recording", kSkipped) \
  NOTE(kAsyncTimesIncludeSlack, "async_times_include_slack", kCaution) \
  NOTE(kDuplicateFile, "duplicate_file", kSkipped) \
  NOTE(kProcessOrderFromNames, "process_order_from_names", kAssumed) \
  NOTE(kCallsWithoutDevice, "calls_without_device", kSkipped) \
  NOTE(kEventLimitReached, "event_limit_reached", kCaution) \
  NOTE(kProfilerWarning, "profiler_warning", kCaution) \
  NOTE(kCollectivesInFusions, "collectives_in_fusions", kSkipped) \
  NOTE(kTransfersBetweenSlices, "transfers_between_slices", kSkipped) \
  NOTE(kUnnamedKernelsSkipped, "unnamed_kernels_skipped", kSkipped) \
  NOTE(kRaggedSizeUnknown, "ragged_size_unknown", kCaution) \
  NOTE(kDeviceOutsideGroups, "device_outside_groups", kAssumed) \
  NOTE(kDeviceOutsidePairs, "device_outside_pairs", kSkipped) \
  /* Matching */ \
  NOTE(kAssumedMembersOnlyCount, "assumed_members_only_count", kCaution) \
  NOTE(kOperationsCountedPerRank, "operations_counted_per_rank", kCaution) \
  NOTE(kMismatches, "mismatches", kCaution) \
  NOTE(kNoCommonStep, "no_common_step", kCaution) \
  NOTE(kRaggedEnds, "ragged_ends", kCaution) \
  NOTE(kPeerAssumed, "peer_assumed", kAssumed) \
  NOTE(kTrailingCallsDropped, "trailing_calls_dropped", kSkipped) \
  /* Filling */ \
  NOTE(kRanksFilled, "ranks_filled", kAssumed) \
  NOTE(kLeftoverRanksIdle, "leftover_ranks_idle", kAssumed) \
  NOTE(kCallsReordered, "calls_reordered", kChanged) \
  NOTE(kSizesRoundedUp, "sizes_rounded_up", kAssumed) \
  NOTE(kRootAssumed, "root_assumed", kAssumed) \
  NOTE(kReductionAssumed, "reduction_assumed", kAssumed) \
  NOTE(kReduceScatterCut, "reduce_scatter_cut", kAssumed) \
  NOTE(kEqualSplitsAssumed, "equal_splits_assumed", kAssumed) \
  NOTE(kSplitsFromTotals, "splits_from_totals", kAssumed) \
  NOTE(kPermuteRingAssumed, "permute_ring_assumed", kAssumed) \
  NOTE(kUnsizedCallsKeepTime, "unsized_calls_keep_time", kAssumed) \
  NOTE(kRaggedEndsDropped, "ragged_ends_dropped", kSkipped) \
  /* Pacing */ \
  NOTE(kClocksAligned, "clocks_aligned", kRepaired) \
  NOTE(kQueueingCountsAsCompute, "queueing_counts_as_compute", kCaution) \
  NOTE(kNothingToPace, "nothing_to_pace", kCaution) \
  NOTE(kWaitsUnknown, "waits_unknown", kCaution) \
  NOTE(kEndsUnknown, "ends_unknown", kCaution) \
  /* What-ifs and generators */ \
  NOTE(kComputeRateAssumed, "compute_rate_assumed", kAssumed) \
  NOTE(kExpertCountsReused, "expert_counts_reused", kAssumed) \
  NOTE(kSizesRoundedToElements, "sizes_rounded_to_elements", kChanged) \
  NOTE(kUnsizedGroupsAreJob, "unsized_groups_are_job", kAssumed) \
  NOTE(kFittedToRanks, "fitted_to_ranks", kChanged) \
  NOTE(kGroupsShrankToOne, "groups_shrank_to_one", kCaution) \
  NOTE(kLatenciesDropped, "latencies_dropped", kChanged) \
  NOTE(kNothingToRebalance, "nothing_to_rebalance", kCaution) \
  NOTE(kWorkScaled, "work_scaled", kChanged) \
  NOTE(kStragglersRemoved, "stragglers_removed", kChanged) \
  NOTE(kUnseenWaitsDropped, "unseen_waits_dropped", kChanged) \
  NOTE(kRebucketed, "rebucketed", kChanged) \
  NOTE(kGradientsInterpolated, "gradients_interpolated", kAssumed) \
  NOTE(kCast, "cast", kChanged) \
  NOTE(kCallsFused, "calls_fused", kChanged) \
  NOTE(kCallsOverlapped, "calls_overlapped", kChanged) \
  NOTE(kNothingToChange, "nothing_to_change", kCaution) \
  NOTE(kChangedWorkUnplayed, "changed_work_unplayed", kCaution) \
  NOTE(kReplicasSilent, "replicas_silent", kCaution) \
  NOTE(kModelGroupsResized, "model_groups_resized", kCaution) \
  NOTE(kRebalanced, "rebalanced", kChanged) \
  NOTE(kTransfersWithoutPeer, "transfers_without_peer", kChanged) \
  NOTE(kSplitsResampled, "splits_resampled", kChanged) \
  NOTE(kStepCut, "step_cut", kCaution) \
  NOTE(kDroppedCallsKeepTime, "dropped_calls_keep_time", kCaution) \
  NOTE(kSelected, "selected", kChanged) \
  /* Export */ \
  NOTE(kExportedWithoutChoices, "exported_without_choices", kSkipped) \
  NOTE(kUnfinishedCallsExported, "unfinished_calls_exported", kCaution) \
  NOTE(kAstraSimNeedsAllRanks, "astra_sim_needs_all_ranks", kCaution) \
  NOTE(kAstraSimNeedsMembers, "astra_sim_needs_members", kCaution) \
  NOTE(kAstraSimNeedsSizes, "astra_sim_needs_sizes", kCaution) \
  NOTE(kAstraSimLacksRootedOps, "astra_sim_lacks_rooted_ops", kCaution) \
  NOTE(kAstraSimLacksBroadcast, "astra_sim_lacks_broadcast", kCaution) \
  NOTE(kExportedOpSubstituted, "exported_op_substituted", kChanged) \
  NOTE(kExportedSplitsEvened, "exported_splits_evened", kChanged) \
  NOTE(kExportedPermuteSplit, "exported_permute_split", kChanged) \
  NOTE(kExportedWithoutBlocks, "exported_without_blocks", kSkipped) \
  NOTE(kParamLacksCoalescing, "param_lacks_coalescing", kChanged) \
  NOTE(kParamOnlySums, "param_only_sums", kChanged) \
  NOTE(kExportedWithoutTimes, "exported_without_times", kSkipped) \
  NOTE(kParamLacksType, "param_lacks_type", kChanged) \
  NOTE(kParamNeedsAllRanks, "param_needs_all_ranks", kCaution) \
  NOTE(kParamNeedsMembers, "param_needs_members", kCaution) \
  NOTE(kParamLacksBroadcast, "param_lacks_broadcast", kCaution) \
  NOTE(kParamRootIsZero, "param_root_is_zero", kCaution) \
  NOTE(kParamMayHangOnTransfers, "param_may_hang_on_transfers", kCaution) \
  /* The simulator */ \
  NOTE(kUnseenWaitsKept, "unseen_waits_kept", kAssumed) \
  NOTE(kRecordedOnUnknown, "recorded_on_unknown", kCaution) \
  NOTE(kNcclVariableIgnored, "nccl_variable_ignored", kCaution) \
  NOTE(kNcclReleaseNotModelled, "nccl_release_not_modelled", kAssumed) \
  NOTE(kRecordedChoicesKept, "recorded_choices_kept", kAssumed) \
  NOTE(kRecordedChoiceNotPriced, "recorded_choice_not_priced", kCaution) \
  NOTE(kSystemFileMigrated, "system_file_migrated", kChanged) \
  NOTE(kSteadyTimesUsed, "steady_times_used", kAssumed) \
  NOTE(kChooserChanged, "chooser_changed", kChanged) \
  NOTE(kScaleNotCalibrated, "scale_not_calibrated", kAssumed) \
  NOTE(kNcclStandsIn, "nccl_stands_in", kAssumed) \
  NOTE(kEachScenarioRecordedOnItself, "each_scenario_recorded_on_itself", kCaution) \
  NOTE(kPlanLeavesOutWork, "plan_leaves_out_work", kCaution) \
  NOTE(kSlowRankEffect, "slow_rank_effect", kChanged) \
  NOTE(kNodeSizeOverridden, "node_size_overridden", kAssumed) \
  NOTE(kDrainedLinksNotShared, "drained_links_not_shared", kCaution) \
  NOTE(kNicsUneven, "nics_uneven", kCaution) /* Only in results of 0.1.0. */ \
  NOTE(kLastNodeSetsPace, "last_node_sets_pace", kCaution) \
  /* Calibration */ \
  NOTE(kOutliersDownweighted, "outliers_downweighted", kCaution) \
  NOTE(kParametersUndetermined, "parameters_undetermined", kAssumed) \
  NOTE(kMoreRanksThanGpus, "more_ranks_than_gpus", kCaution) \
  NOTE(kNodeUnlikeMeasured, "node_unlike_measured", kCaution) \
  NOTE(kEmptyMeasurements, "empty_measurements", kSkipped) \
  NOTE(kRanksPerNodeAssumed, "ranks_per_node_assumed", kAssumed) \
  NOTE(kCellNotMeasurement, "cell_not_measurement", kSkipped) \
  NOTE(kLaunchTimesOnly, "launch_times_only", kSkipped) \
  NOTE(kMeasuredLogCut, "measured_log_cut", kCaution) \
  NOTE(kFailedRunLeftOut, "failed_run_left_out", kSkipped) \
  NOTE(kSimulationAsMeasurement, "simulation_as_measurement", kCaution) \
  NOTE(kMeasuredCallsOverlapped, "measured_calls_overlapped", kCaution) \
  NOTE(kMeasurementsSampled, "measurements_sampled", kSkipped) \
  NOTE(kFasterThanLineRate, "faster_than_line_rate", kCaution) \
  NOTE(kNoMeasurementWithinNode, "no_measurement_within_node", kCaution) \
  NOTE(kImplausibleLinkRate, "implausible_link_rate", kCaution) \
  NOTE(kColumnUnused, "column_unused", kSkipped) \
  /* The replay */ \
  NOTE(kStreamsSerialised, "streams_serialised", kChanged) \
  NOTE(kGroupTimedAsOne, "group_timed_as_one", kCaution) \
  NOTE(kGpuShared, "gpu_shared", kCaution) \
  NOTE(kTransfersNotCoalesced, "transfers_not_coalesced", kChanged) \
  NOTE(kBatchesCoalesced, "batches_coalesced", kChanged) \
  NOTE(kBatchesCut, "batches_cut", kChanged) \
  NOTE(kMembersNotAligned, "members_not_aligned", kCaution) \
  NOTE(kReductionSubstituted, "reduction_substituted", kChanged) \
  NOTE(kHostStalled, "host_stalled", kCaution) \
  NOTE(kHostOversubscribed, "host_oversubscribed", kCaution) \
  NOTE(kRanksSeparated, "ranks_separated", kCaution) \
  NOTE(kNoWarmup, "no_warmup", kCaution) \
  /* One run's report */ \
  NOTE(kUntimedOperations, "untimed_operations", kCaution) \
  NOTE(kPartlyTimedOperations, "partly_timed_operations", kCaution) \
  /* nccl-tests logs */ \
  NOTE(kOtherReductionRows, "other_reduction_rows", kSkipped) \
  NOTE(kGarbledRows, "garbled_rows", kSkipped) \
  NOTE(kTableCut, "table_cut", kCaution) \
  NOTE(kUnknownTypeRows, "unknown_type_rows", kSkipped) \
  NOTE(kEmptyRows, "empty_rows", kSkipped) \
  NOTE(kAssumeRanksUnused, "assume_ranks_unused", kCaution) \
  NOTE(kRanksFromFlag, "ranks_from_flag", kAssumed) \
  NOTE(kOpFromFlag, "op_from_flag", kAssumed) \
  NOTE(kAssumeOpUnused, "assume_op_unused", kCaution) \
  NOTE(kBusBandwidthMisfit, "bus_bandwidth_misfit", kCaution) \
  NOTE(kTableLeftOut, "table_left_out", kSkipped) \
  NOTE(kCopiesInterleaved, "copies_interleaved", kCaution) \
  NOTE(kUnevenBenchmark, "uneven_benchmark", kCaution) \
  NOTE(kSameRunTwice, "same_run_twice", kSkipped) \
  /* Many results */ \
  NOTE(kUntimedCells, "untimed_cells", kSkipped) \
  NOTE(kNotResultFiles, "not_result_files", kSkipped) \
  NOTE(kUndatedRuns, "undated_runs", kSkipped) \
  NOTE(kRunsFilteredOut, "runs_filtered_out", kSkipped) \
  NOTE(kSlowGpu, "slow_gpu", kCaution) \
  /* Imbalance */ \
  NOTE(kNotRankCountFiles, "not_rank_count_files", kSkipped) \
  NOTE(kNotSglangCountFiles, "not_sglang_count_files", kSkipped) \
  NOTE(kExpertsRespread, "experts_respread", kChanged) \
  NOTE(kIdleIterations, "idle_iterations", kSkipped) \
  NOTE(kIdleLayers, "idle_layers", kSkipped) \
  NOTE(kExchangesOutsideSteps, "exchanges_outside_steps", kSkipped) \
  NOTE(kExchangesWithoutSplits, "exchanges_without_splits", kSkipped) \
  NOTE(kExchangeMembersMissing, "exchange_members_missing", kCaution) \
  NOTE(kReturnExchangesAssumed, "return_exchanges_assumed", kAssumed) \
  NOTE(kBlocksAsIterations, "blocks_as_iterations", kCaution)
// clang-format on

namespace commreplay {

#define COMMREPLAY_NOTE_ID(id, name, kind) id,
enum class NoteId : uint16_t { COMMREPLAY_NOTES(COMMREPLAY_NOTE_ID) };
#undef COMMREPLAY_NOTE_ID

}  // namespace commreplay
