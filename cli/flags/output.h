#pragma once

#include "cli/flags/arguments.h"
#include "report/output.h"

namespace commreplay {

enum class Junit : bool { kNo, kYes };

// --format, --table and -o, for every command that writes a report.
FlagGroup OutputFlags(Junit junit = Junit::kNo);

// An Error if the flags contradict each other.
Output OutputAsGiven(const Arguments& arguments, Junit junit = Junit::kNo);
// Also an Error if the file cannot be written, so call it before any long work.
Output OutputFrom(const Arguments& arguments, Junit junit = Junit::kNo);
// For a command whose -o names something other than its report.
Output StandardOutputFrom(const Arguments& arguments);

// As in report/output.h, with the messages on standard error.
void WriteReport(const Output& output, const Report& report);

}  // namespace commreplay
