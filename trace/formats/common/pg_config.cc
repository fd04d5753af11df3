#include "trace/formats/common/pg_config.h"

#include "trace/base/limits.h"
#include "trace/base/text.h"
#include "trace/formats/common/printed_lists.h"

namespace commreplay {

std::vector<Group> ReadGroupTable(JsonValue table) {
  std::vector<Group> groups;
  for (const JsonValue& entry : table) {
    if (!entry.is_object()) continue;
    Group& group = groups.emplace_back();
    const JsonValue name = entry["pg_name"] ? entry["pg_name"] : entry["pg_id"];
    group.name = Printable(table.is_object() ? std::string(entry.key()) : name.Text());
    group.role = RoleDescribedBy((entry["pg_desc"] ? entry["pg_desc"] : entry["desc"]).Text());
    if (const JsonValue size = entry["pg_size"] ? entry["pg_size"] : entry["group_size"]) {
      group.size = static_cast<int32_t>(size.Integer(1, kMaxRanks));
    }
    if (const auto ranks = ParsePrintedList(entry["ranks"])) {
      group.members = MembersOf(*ranks, group.size);
    }
    if (!group.members.empty()) group.size = static_cast<int32_t>(group.members.size());
  }
  return groups;
}

}  // namespace commreplay
