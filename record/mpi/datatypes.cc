#include "record/mpi/datatypes.h"

#include <string_view>
#include <utility>
#include <vector>

namespace commreplay::record::mpi {
namespace {

constinit NextFunction type_size("PMPI_Type_size_x");
constinit NextFunction type_name("PMPI_Type_get_name");
constinit NextFunction type_free("PMPI_Type_free");
constinit NextFunction type_envelope("PMPI_Type_get_envelope");
constinit NextFunction type_contents("PMPI_Type_get_contents");
constinit NextFunction large_type_envelope("PMPI_Type_get_envelope_c");
constinit NextFunction large_type_contents("PMPI_Type_get_contents_c");

// The first start that fits decides, so pairs such as MPI_DOUBLE_INT come early.
Element ElementNamed(std::string_view name) {
  using enum Element;
  constexpr std::pair<std::string_view, Element> kStarts[] = {
      {"MPI_FLOAT_INT", kOther}, {"MPI_DOUBLE_INT", kOther},  {"MPI_LONG_INT", kOther},
      {"MPI_SHORT_INT", kOther}, {"MPI_LONG_DOUBLE", kOther}, {"MPI_FLOAT", kReal},
      {"MPI_DOUBLE", kReal},     {"MPI_REAL", kReal},         {"MPI_UNSIGNED", kUnsigned},
      {"MPI_UINT", kUnsigned},   {"MPI_INT", kSigned},        {"MPI_LONG", kSigned},
      {"MPI_SHORT", kSigned},    {"MPI_SIGNED", kSigned},     {"MPI_CHAR", kSigned},
      {"MPI_AINT", kSigned},     {"MPI_COUNT", kSigned},      {"MPI_OFFSET", kSigned},
      {"MPI_LOGICAL", kSigned},  {"MPI_C_BOOL", kBool},       {"MPI_CXX_BOOL", kBool}};
  if (name.find("COMPLEX") != std::string_view::npos) return kComplex;
  for (const auto& [start, element] : kStarts) {
    if (name.starts_with(start)) return element;
  }
  return kOther;
}

// How many arguments of each kind made a type.
struct Envelope {
  int64_t integers = 0;
  int64_t addresses = 0;
  int64_t large_counts = 0;
  int64_t types = 0;
  int32_t combiner = -1;
};

// Where MPI has the large-count form, the other one refuses types that were made with large counts.
bool HasLargeCounts() {
  static const bool has_them = large_type_envelope.address() != nullptr;
  return has_them;
}

Envelope EnvelopeOf(Word type) {
  Envelope made;
  if (HasLargeCounts()) {
    large_type_envelope(type, &made.integers, &made.addresses, &made.large_counts, &made.types,
                        &made.combiner);
  } else {  // It writes the lower halves.
    type_envelope(type, &made.integers, &made.addresses, &made.types, &made.combiner);
  }
  return made;
}

// An array of the handles of the types that this one was made of. Those that are derived are new.
std::vector<Word> PartsOf(Word type, const Envelope& made) {
  std::vector<int32_t> integers(made.integers + 1);
  std::vector<int64_t> addresses(made.addresses + 1);
  std::vector<int64_t> large_counts(made.large_counts + 1);
  std::vector<Word> types(made.types);
  const bool is_known =
      HasLargeCounts() ? large_type_contents(type, made.integers, made.addresses, made.large_counts,
                                             made.types, integers.data(), addresses.data(),
                                             large_counts.data(), types.data())
                       : type_contents(type, made.integers, made.addresses, made.types,
                                       integers.data(), addresses.data(), types.data());
  return is_known ? types : std::vector<Word>();
}

}  // namespace

Datatype Datatypes::Describe(Word handle) const {
  Datatype datatype;
  if (handle == abi_.datatype_null || !type_size(handle, &datatype.bytes)) return {};
  const Envelope made = EnvelopeOf(handle);
  if (made.combiner == abi_.named_combiner) {
    std::array<char, 256> name{};
    int length = 0;
    type_name(handle, name.data(), &length);
    datatype.element = ElementNamed(name.data());
    datatype.element_bytes = static_cast<uint8_t>(datatype.bytes);
    return datatype;
  }
  if (made.types == 0) return datatype;
  const std::vector<Word> parts = PartsOf(handle, made);
  for (int64_t index = 0; index < std::ssize(parts); ++index) {
    Word part_handle = abi_.HandleAt(parts.data(), index);
    const Datatype part = Describe(part_handle);
    const bool is_alike = index == 0 || (part.element == datatype.element &&
                                         part.element_bytes == datatype.element_bytes);
    datatype.element = is_alike ? part.element : Element::kOther;
    datatype.element_bytes = part.element_bytes;
    if (EnvelopeOf(part_handle).types > 0) type_free(&part_handle);
  }
  return datatype;
}

}  // namespace commreplay::record::mpi
