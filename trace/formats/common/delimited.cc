#include "trace/formats/common/delimited.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message_lite.h>

#include <algorithm>

namespace commreplay {

std::optional<std::string_view> TakeDelimited(std::string_view& bytes) {
  constexpr size_t kLongestVarint = 10;
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const uint8_t*>(bytes.data()),
      static_cast<int>(std::min(bytes.size(), kLongestVarint)));
  int length = 0;
  if (!stream.ReadVarintSizeAsInt(&length)) return std::nullopt;
  const std::string_view message = bytes.substr(stream.CurrentPosition(), length);
  if (std::ssize(message) < length) return std::nullopt;
  bytes.remove_prefix(stream.CurrentPosition() + message.size());
  return message;
}

bool Decode(std::string_view bytes, google::protobuf::MessageLite& message) {
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace commreplay
