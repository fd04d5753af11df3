#pragma once

#include <string>

#include "report/render/document_format.h"
#include "report/result.h"

namespace commreplay {

// The report of one run, as the commands print it. CSV and TSV hold the table of sizes.
std::string RenderResult(const Result& result, DocumentFormat format);

}  // namespace commreplay
