#include "report/run/render.h"

#include "report/render/render.h"
#include "report/run/document.h"

namespace commreplay {

std::string RenderResult(const Result& result, DocumentFormat format) {
  return Render(DocumentOf(result), format);
}

}  // namespace commreplay
