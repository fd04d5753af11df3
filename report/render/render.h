#pragma once

#include <string>
#include <string_view>

#include "report/document.h"
#include "report/render/document_format.h"

namespace commreplay {

// CSV and TSV hold one table, whole: the one named, or the default. The other formats hold the
// document with long tables cut or, if one is named, that table whole and no other.
std::string Render(const Document& document, DocumentFormat format, std::string_view table = {});

// CSV or TSV without the line of keys, for a table too long to hold at once.
std::string RenderRows(const Table& table, DocumentFormat format);

// Whether a text has the layout of a rendered document: a title, an empty line and a headline.
bool LooksLikeTextReport(std::string_view text);

// For text and attribute values, in HTML and XML alike.
std::string EscapeMarkup(std::string_view text);

}  // namespace commreplay
