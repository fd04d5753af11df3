#pragma once

#include <cstdint>
#include <string>

#include "trace/formats/chakra/graph.h"

namespace commreplay::chakra {

namespace wire {
class Header;
class Node;
}  // namespace wire

// What a communication node's attributes say.
struct Communication {
  Call call;
  Envelope envelope;
  CallTime time;
  GroupUse group;
  Splits splits;
  bool has_op = false;       // A collective node may lack its comm_type.
  bool second_half = false;  // The receive of a permute, whose send stands for both.
};

// These take a number in any of Chakra's encodings. An impossible value is an Error.
void ReadHeader(const wire::Header& header, Graph& graph);
Node ReadPlace(const wire::Node& node);  // Sets `on_host` and `lane`.
int64_t DurationNs(const wire::Node& node);
bool StatesOperations(const wire::Node& node);  // Has enough num_ops to take time.
Communication ReadCommunication(const wire::Node& node);

}  // namespace commreplay::chakra
