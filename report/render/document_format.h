#pragma once

#include <cstdint>

namespace commreplay {

enum class DocumentFormat : uint8_t { kText, kMarkdown, kHtml, kCsv, kTsv };

}  // namespace commreplay
