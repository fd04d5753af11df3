// Protocol Buffers' own printer keeps zeroes only by building the whole text as a tree first, which
// takes gigabytes for a result with 200,000 sizes.
#include <fmt/core.h>
#include <google/protobuf/descriptor.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <vector>

#include "report/result.h"
#include "trace/json/writer.h"

namespace commreplay {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// One value of a field, or its only one.
struct Element {
  const Message& message;
  const FieldDescriptor& field;
  int index = 0;

  [[nodiscard]] decltype(auto) Get(auto get_repeated, auto get_single) const {
    const auto& reflection = *message.GetReflection();
    return field.is_repeated() ? (reflection.*get_repeated)(message, &field, index)
                               : (reflection.*get_single)(message, &field);
  }
};

bool IsNumber(const FieldDescriptor& field) {
  return field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE ||
         field.cpp_type() == FieldDescriptor::CPPTYPE_INT32;
}

// Plain numbers, such as a distribution, share one line.
JsonLayout LayoutOf(bool only_numbers) {
  return only_numbers ? JsonLayout::kOneLine : JsonLayout::kItemPerLine;
}

// NOLINTBEGIN(misc-no-recursion): the schema bounds the depth.
void WriteMessage(const Message& message, JsonWriter& json);

void WriteElement(const Element& element, JsonWriter& json) {
  using google::protobuf::Reflection;
  const auto& [message, field, index] = element;
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      json.Value(element.Get(&Reflection::GetRepeatedDouble, &Reflection::GetDouble));
      break;
    case FieldDescriptor::CPPTYPE_INT32:
      json.Value(element.Get(&Reflection::GetRepeatedInt32, &Reflection::GetInt32));
      break;
    case FieldDescriptor::CPPTYPE_BOOL:
      json.Value(element.Get(&Reflection::GetRepeatedBool, &Reflection::GetBool));
      break;
    case FieldDescriptor::CPPTYPE_STRING:
      json.Value(element.Get(&Reflection::GetRepeatedString, &Reflection::GetString));
      break;
    case FieldDescriptor::CPPTYPE_MESSAGE:
      WriteMessage(field.is_repeated()
                       ? message.GetReflection()->GetRepeatedMessage(message, &field, index)
                       : message.GetReflection()->GetMessage(message, &field),
                   json);
      break;
    default:
      throw std::logic_error(fmt::format("{} has a type that reports lack", field.full_name()));
  }
}

// In order of key, since a map's own order differs from run to run.
void WriteMap(const Message& message, const FieldDescriptor& field, JsonWriter& json) {
  std::map<std::string, const Message*> entries;
  for (int index = 0; index < message.GetReflection()->FieldSize(message, &field); ++index) {
    const Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, index);
    entries[entry.GetReflection()->GetString(entry, field.message_type()->map_key())] = &entry;
  }
  json.BeginObject(JsonLayout::kItemPerLine);
  for (const auto& [key, entry] : entries) {
    WriteElement({*entry, *field.message_type()->map_value()}, json.Key(key));
  }
  json.End();
}

void WriteField(const Message& message, const FieldDescriptor& field, JsonWriter& json) {
  if (!field.is_repeated()) return WriteElement({message, field}, json);
  if (field.is_map()) return WriteMap(message, field, json);
  json.BeginList(LayoutOf(IsNumber(field)));
  const int count = message.GetReflection()->FieldSize(message, &field);
  for (int index = 0; index < count; ++index) WriteElement({message, field, index}, json);
  json.End();
}

void WriteMessage(const Message& message, JsonWriter& json) {
  std::vector<const FieldDescriptor*> known;
  for (int index = 0; index < message.GetDescriptor()->field_count(); ++index) {
    const FieldDescriptor* field = message.GetDescriptor()->field(index);
    if (!field->has_presence() || message.GetReflection()->HasField(message, field)) {
      known.push_back(field);
    }
  }
  json.BeginObject(LayoutOf(std::ranges::all_of(known, [](const FieldDescriptor* field) {
    return IsNumber(*field) && !field->is_repeated();
  })));
  for (const FieldDescriptor* field : known) WriteField(message, *field, json.Key(field->name()));
  json.End();
}
// NOLINTEND(misc-no-recursion)

}  // namespace

std::string ToJson(const Message& message) {
  JsonWriter json;
  WriteMessage(message, json);
  return json.Take();
}

}  // namespace commreplay
