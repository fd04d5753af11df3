#pragma once

#include <optional>
#include <string_view>

namespace google::protobuf {
class MessageLite;
}

namespace commreplay {

// Removes a varint and that many bytes from the front of `bytes`, and returns the latter. Nothing,
// and no change, if `bytes` ends too early.
std::optional<std::string_view> TakeDelimited(std::string_view& bytes);

// False if the bytes are not such a message.
bool Decode(std::string_view bytes, google::protobuf::MessageLite& message);

}  // namespace commreplay
