#include "trace/formats/xla/module.h"

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_map>

#include "proto/xplane.pb.h"
#include "trace/base/error.h"
#include "trace/base/text.h"
#include "trace/formats/common/delimited.h"
#include "trace/formats/xla/instruction.h"

// Instructions are printed as XLA prints them, so that one parser serves both kinds of profile.
namespace commreplay::xla {
namespace {

// By xla::PrimitiveType.
constexpr std::array<std::string_view, 37> kTypeNames = {
    "invalid",    "pred",       "s8",       "s16",       "s32",    "s64",
    "u8",         "u16",        "u32",      "u64",       "f16",    "f32",
    "f64",        "tuple",      "opaque",   "c64",       "bf16",   "token",
    "c128",       "f8e5m2",     "f8e4m3fn", "s4",        "u4",     "f8e4m3b11fnuz",
    "f8e5m2fnuz", "f8e4m3fnuz", "s2",       "u2",        "f8e4m3", "f8e3m4",
    "s1",         "u1",         "f4e2m1fn", "f8e8m0fnu", "buffer", "f6e3m2fn",
    "f6e2m3fn"};

std::string List(const auto& items, const auto& print) {
  std::vector<std::string> printed;
  for (const auto& item : items) printed.push_back(print(item));
  return Join(printed, ",");
}

std::string Numbers(const auto& numbers) {
  return List(numbers, [](int64_t number) { return std::to_string(number); });
}

// The protobuf parser limits how deep tuples nest.
std::string PrintShape(const wire::Shape& shape) {
  const auto type = static_cast<size_t>(shape.element_type());
  const std::string_view name = kTypeNames[type < kTypeNames.size() ? type : 0];
  if (name == "tuple") return fmt::format("({})", List(shape.tuple_shapes(), PrintShape));
  return fmt::format("{}[{}]", name, Numbers(shape.dimensions()));
}

std::string PrintIota(const auto& iota) {
  const std::string order = Numbers(iota.permutation());
  return fmt::format("[{}]{}", Numbers(iota.dimensions()), order.empty() ? "" : "T(" + order + ")");
}

std::string PrintMesh(const wire::MeshGroups& groups) {
  const wire::MeshGroups::Mesh& mesh = groups.mesh();
  int index = 0;
  const std::string axes =
      List(mesh.axes(), [&](auto& axis) { return fmt::format("{}={}", index++, axis.size()); });
  const std::string ids = mesh.has_iota() ? PrintIota(mesh.iota()) : Numbers(mesh.device_ids());
  const std::string parts = List(groups.axes(), [](const wire::MeshGroups::AxisPart& axis) {
    if (!axis.has_part()) return std::to_string(axis.axis());
    return fmt::format("{}:({}){}", axis.axis(), axis.part().size_before(), axis.part().size());
  });
  return fmt::format("mesh[{}]{} {{{}}}", axes, ids.empty() ? "" : ", device_ids=(" + ids + ")",
                     parts);
}

std::string PrintGroups(const wire::Instruction& instruction) {
  if (instruction.has_mesh_groups()) return PrintMesh(instruction.mesh_groups());
  const wire::Instruction::DeviceList& list = instruction.device_list();
  if (instruction.has_iota_groups() || list.has_iota()) {
    const wire::IotaGroups& iota = list.has_iota() ? list.iota() : instruction.iota_groups();
    return fmt::format("[{},{}]<={}", iota.groups(), iota.group_size(), PrintIota(iota));
  }
  const auto print = [](const wire::Ids& group) { return "{" + Numbers(group.ids()) + "}"; };
  return "{" + List(list.groups().empty() ? instruction.groups() : list.groups(), print) + "}";
}

// A collective and the computation that holds it.
struct Found {
  const wire::Instruction* instruction = nullptr;
  const wire::Computation* computation = nullptr;
};

class Printer {
 public:
  explicit Printer(const wire::Hlo::Module& module) {
    for (const wire::Computation& computation : module.computations()) {
      computations_[computation.id()] = &computation;
      for (const wire::Instruction& instruction : computation.instructions()) {
        instructions_[{&computation, instruction.id()}] = &instruction;
      }
      // Callees come first, so what they hold is known by now.
      for (const wire::Instruction& instruction : computation.instructions()) {
        const Found found = CollectiveOf({&instruction, &computation});
        if (found.instruction != nullptr) held_.try_emplace(computation.id(), found);
      }
    }
  }

  [[nodiscard]] std::optional<std::string> Print(Found outer) const {
    const std::string_view name = outer.instruction->name();
    if (outer.instruction->opcode() == "async-done" || name.starts_with("async-collective-done")) {
      return fmt::format("%{} = () async-done({})", name, Operands(outer));
    }
    const Found inner = CollectiveOf(outer);
    if (inner.instruction == nullptr) return std::nullopt;
    std::string opcode(inner.instruction->opcode());
    std::string result = PrintShape(inner.instruction->shape());
    const std::string operands = Operands(inner);
    if (inner.instruction != outer.instruction) {
      const bool starts = outer.instruction->opcode() == "async-start" ||
                          name.starts_with("async-collective-start");
      // A TPU spreads one collective over a start, a done and fusions with compute between them.
      if (!starts && inner.computation->name().starts_with("async_collective_fusion")) {
        return std::nullopt;
      }
      if (inner.computation->name().starts_with("all-reduce-scatter")) {
        opcode = "reduce-scatter";
        result = "()";  // It follows from the group's size.
      }
      if (starts && !opcode.ends_with("-start")) {
        opcode += "-start";
        if (opcode != "all-reduce-start") result = fmt::format("(({}), {})", operands, result);
      }
    }
    return fmt::format("%{} = {} {}({}){}", name, result, opcode, operands, Attributes(inner));
  }

 private:
  [[nodiscard]] Found CollectiveOf(Found outer) const {
    const wire::Instruction& instruction = *outer.instruction;
    if (instruction.opcode() != "fusion" && instruction.opcode() != "async-start") {
      return InstructionFromName(instruction.opcode()) ? outer : Found();
    }
    for (const int64_t id : instruction.called_computation_ids()) {
      if (const auto held = held_.find(id); held != held_.end()) return held->second;
    }
    return {};
  }

  // Newer versions put the computation's id in the high half of an instruction's, and may leave it
  // out of an operand's.
  [[nodiscard]] const wire::Instruction& Lookup(const wire::Computation* computation,
                                                int64_t id) const {
    auto found = instructions_.find({computation, id});
    if (found == instructions_.end()) {
      const uint64_t high = static_cast<uint64_t>(computation->id()) << 32;
      found = instructions_.find({computation, static_cast<int64_t>(high) | id});
    }
    if (found == instructions_.end()) throw Error("an HLO module lacks its instruction {}", id);
    return *found->second;
  }

  [[nodiscard]] std::string Operands(Found user) const {
    return List(user.instruction->operand_ids(), [&](int64_t id) {
      const wire::Instruction& operand = Lookup(user.computation, id);
      return fmt::format("{} %{}", PrintShape(operand.shape()), operand.name());
    });
  }

  [[nodiscard]] std::string Attributes(Found found) const {
    const wire::Instruction& instruction = *found.instruction;
    std::string text = ", replica_groups=" + PrintGroups(instruction);
    if (instruction.channel_id() > 0)
      text += fmt::format(", channel_id={}", instruction.channel_id());
    if (instruction.use_global_device_ids()) text += ", use_global_device_ids=true";
    if (instruction.is_host_transfer()) text += ", is_host_transfer=true";
    for (const int64_t id : instruction.called_computation_ids()) {
      const auto callee = computations_.find(id);
      if (callee == computations_.end()) continue;
      text +=
          fmt::format(", to_apply=%{}", Lookup(callee->second, callee->second->root_id()).opcode());
    }
    if (instruction.opcode().starts_with("collective-permute")) {
      text += fmt::format(", source_target_pairs={{{}}}", List(instruction.pairs(), [](auto& pair) {
                            return fmt::format("{{{},{}}}", pair.source(), pair.target());
                          }));
    }
    for (const auto& entry : instruction.frontend_attributes().entries()) {
      text += fmt::format(", {}=\"{}\"", entry.key(), entry.value());
    }
    return text;
  }

  std::unordered_map<int64_t, const wire::Computation*> computations_;
  std::map<std::pair<const wire::Computation*, int64_t>, const wire::Instruction*> instructions_;
  std::unordered_map<int64_t, Found> held_;  // By computation: the first collective in it.
};

// Groups number the devices replica by replica. Jobs of several CPU processes or TPU slices leave
// wide gaps between their devices' ids, which then cannot serve as ranks.
std::vector<int32_t> AssignedDevices(const wire::Assignment& assignment) {
  constexpr int64_t kNarrowestGap = 2048;
  const int partitions = assignment.partitions_size();
  const int replicas = partitions == 0 ? 0 : assignment.partitions(0).ids_size();
  const int64_t limit = std::max(kNarrowestGap, int64_t{replicas} * partitions);
  std::vector<int32_t> devices;
  for (int replica = 0; replica < replicas; ++replica) {
    for (const wire::Ids& partition : assignment.partitions()) {
      if (partition.ids_size() != replicas) return {};
      if (partition.ids(replica) < 0 || partition.ids(replica) >= limit) return {};
      devices.push_back(static_cast<int32_t>(partition.ids(replica)));
    }
  }
  return devices;
}

}  // namespace

Module DecodeModule(std::string_view hlo_proto) {
  wire::Hlo hlo;
  if (!Decode(hlo_proto, hlo)) throw Error("an HLO module is damaged");
  Module module{.devices = AssignedDevices(hlo.module().assignment())};
  const Printer printer(hlo.module());
  for (const wire::Computation& computation : hlo.module().computations()) {
    for (const wire::Instruction& instruction : computation.instructions()) {
      if (std::optional<std::string> text = printer.Print({&instruction, &computation})) {
        module.collectives.emplace(instruction.name(), std::move(*text));
      }
    }
  }
  return module;
}

}  // namespace commreplay::xla
