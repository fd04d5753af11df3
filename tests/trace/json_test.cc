#include <fmt/core.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include <limits>

#include "tests/support/harness.h"
#include "trace/base/error.h"
#include "trace/base/input_file.h"
#include "trace/base/limits.h"
#include "trace/base/note_ids.h"
#include "trace/json/records.h"
#include "trace/json/repair.h"
#include "trace/json/scan.h"
#include "trace/json/value.h"
#include "trace/json/writer.h"

namespace commreplay {
namespace {

using Texts = std::vector<std::string>;

struct Records {
  Texts records;
  Texts members;
  Notes notes;
};

// `text` is that itself, or a file.
Records Read(const auto& text, bool salvage = false, bool repair = false) {
  Records read;
  const auto on_member = [&](JsonValue member) {
    read.members.push_back(fmt::format("{}={}", member.key(), member.Text()));
  };
  read.notes = ReadJsonRecords(
      text, {.array_key = "events",
             .salvage = salvage,
             .repair = repair,
             .on_record = [&](JsonValue record) { read.records.push_back(record.Text()); },
             .on_member = on_member});
  return read;
}

// Long enough to be parsed in several batches; record `odd_index` is `odd`.
constexpr int kManyRecords = 20'000;
std::string ManyRecords(int odd_index, std::string_view odd) {
  std::string text = "[";
  for (int index = 0; index < kManyRecords; ++index) {
    text += index == 0 ? "" : ",\n";
    text +=
        index == odd_index ? std::string(odd) : fmt::format(R"({{"n": {}, "s": "abc"}})", index);
  }
  return text + "]";
}

std::string Repaired(std::string_view text) {
  std::string repaired;
  const JsonScan scan = RepairJsonValue(text, 0, repaired);
  return scan.fault.empty() ? repaired : std::string(scan.fault);
}

TEST(JsonValue, LookupsChainThroughWhatIsAbsent) {
  JsonParser parser;
  const JsonValue root = parser.Parse(R"({"a": {"b": [4.0, 2.5, "x", null]}})");
  EXPECT_EQ(root["a"]["b"].at(0).Integer(), 4);
  EXPECT_FALSE(root["a"]["b"].at(1).IfInteger());
  EXPECT_EQ(root["a"]["b"].at(2).String(), "x");
  EXPECT_FALSE(root["a"]["b"].at(3));
  EXPECT_EQ(root["a"]["b"].size(), 4);
  EXPECT_FALSE(root["no"]["such"].at(7));
  EXPECT_EQ(root["no"].size(), 0);
}

TEST(JsonValue, RefusalNamesTheKeyAndTheValue) {
  JsonParser parser;
  const JsonValue root = parser.Parse(R"({"size": "big", "rank": 9, "id": 18446744073709551615})");
  EXPECT_EQ(ErrorOf([&] { (void)root["size"].Integer(); }),
            R"("size" is "big", but should be a whole number)");
  EXPECT_TRUE(Mentions(ErrorOf([&] { (void)root["rank"].Integer(0, 7); }), {"rank", "0 to 7"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { (void)root["op"].String(); }), {"op", "missing"}));
  EXPECT_FALSE(root["id"].IfInteger());
}

TEST(JsonParser, FaultHasItsLineAndOffset) {
  JsonParser parser;
  EXPECT_TRUE(Mentions(ErrorOf([&] { parser.Parse("{\n\"a\": 1\n\"b\": 2}"); }),
                       {"line 3, offset 9", "comma"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { parser.Parse("[1] 2"); }), {"offset 4", kTextAfterJson}));
}

TEST(JsonScan, TellsACutFromOtherFaults) {
  EXPECT_TRUE(ScanJsonValue("[1, tr", 0).ends_early);
  EXPECT_FALSE(ScanJsonValue("[1 2]", 0).ends_early);
  EXPECT_FALSE(ScanJsonValue("[1]", 0).ends_early);
}

TEST(JsonScan, LeadingKeysStopWhereTheTextEnds) {
  using Keys = std::vector<std::string_view>;
  EXPECT_EQ(LeadingJsonKeys(R"( {"a": {"inner": 1}, "b": [1, 2)"), (Keys{"a", "b"}));
  EXPECT_EQ(LeadingJsonKeys(R"([{"a": 1}, {"b": 2}])"), (Keys{"a"}));
  EXPECT_EQ(LeadingJsonKeys("a: 1"), Keys());
}

TEST(JsonRepair, MendsWhatPrintingWithoutEscapesLeaves) {
  EXPECT_EQ(Repaired(R"({"a": , "b": 1,})"), R"({"a":null,"b":1})");
  EXPECT_EQ(Repaired(R"({"a": "say "hi", then go", "b": 1})"),
            R"({"a":"say \"hi\", then go","b":1})");
  EXPECT_EQ(Repaired(R"({"a": "C:\users\new"})"), R"({"a":"C:\\users\\new"})");
  EXPECT_EQ(Repaired(R"([inf, -nan, 1.5])"), R"(["inf","-nan",1.5])");
  EXPECT_EQ(Repaired("[\"a\xFF\"]"), "[\"a\uFFFD\"]");
  EXPECT_EQ(Repaired(R"({"a": [1, 2)"), kJsonEndsEarly);
}

TEST(JsonRecords, MembersMayStandOnEitherSide) {
  const Records read = Read(R"({"first": 1, "events": [{"a": 1}, {"a": 2}], "last": "x"})");
  EXPECT_EQ(read.records, (Texts{R"({"a":1})", R"({"a":2})"}));
  EXPECT_EQ(read.members, (Texts{"first=1", "last=x"}));
  EXPECT_TRUE(read.notes.entries().empty());
}

TEST(JsonRecords, TextThatLooksLikeASeamDoesNotSplitARecord) {
  std::string nested = R"({"n": -1, "inner": [{"n": 0})";
  for (int index = 0; index < kManyRecords; ++index) nested += ",\n{\"n\": 0}";
  const Records read = Read(ManyRecords(100, nested + "]}"));
  ASSERT_EQ(read.records.size(), kManyRecords);
  EXPECT_EQ(read.records[101], R"({"n":101,"s":"abc"})");
}

TEST(JsonRecords, OneBadRecordAmongManyIsRepairedOrLocated) {
  const std::string text = ManyRecords(12'345, R"({"n": , "s": "abc"})");
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(text); }), {"line 12346,", "a value is missing"}));
  const Records read = Read(text, false, true);
  ASSERT_EQ(read.records.size(), kManyRecords);
  EXPECT_EQ(read.records[12'345], R"({"n":null,"s":"abc"})");
  EXPECT_EQ(CountOfNotes(read.notes, NoteId::kRecordRepaired), 1);
}

TEST(JsonRecords, ReadersErrorGetsItsRecordsPlace) {
  const std::string text = ManyRecords(15'000, R"({"n": "x"})");
  const auto on_record = [](JsonValue record) { (void)record["n"].Integer(); };
  EXPECT_TRUE(Mentions(ErrorOf([&] { ReadJsonRecords(text, {.on_record = on_record}); }),
                       {"line 15001,", "whole number"}));
}

TEST(JsonRecords, ALongTextKeepsItsOrderAndItsFirstFault) {
  constexpr int kRecords = 4000;
  std::string text = "[";
  for (int index = 0; index < kRecords; ++index) {
    text += fmt::format("{{\"n\": {}, \"s\": \"{:1000}\"}},\n", index, "");
  }
  for (const int refused : {1500, kRecords - 200, kRecords}) {
    int64_t seen = 0;
    const auto on_record = [&](JsonValue record) {
      seen += record["n"].Integer(0, refused - 1) == seen ? 1 : 0;
    };
    EXPECT_TRUE(
        Mentions(ErrorOf([&] { ReadJsonRecords(text + "oops]", {.on_record = on_record}); }),
                 {fmt::format("line {},", refused + 1)}));
    EXPECT_EQ(seen, refused);
  }
}

TEST(JsonRecords, EveryCutIsRefusedOrSalvagedToWholeRecords) {
  const std::string text = R"({"events": [{"a": "x\"y", "b": [1, true]}, {"a": 2}], "n": 123})";
  const Records whole = Read(text);
  for (size_t size = 1; size < text.size(); ++size) {
    for (const bool repair : {false, true}) {
      const std::string cut = text.substr(0, size);
      EXPECT_TRUE(Mentions(ErrorOf([&] { Read(cut, false, repair); }), {"--salvage"})) << cut;
      const Records kept = Read(cut, true, repair);
      const int count = (size > text.find('}') ? 1 : 0) + (size > text.find("}],") ? 1 : 0);
      EXPECT_EQ(kept.records, Texts(whole.records.begin(), whole.records.begin() + count)) << cut;
      EXPECT_EQ(kept.members, Texts()) << cut;
      EXPECT_EQ(CountOfNotes(kept.notes, NoteId::kFileCut), 1);
    }
  }
}

TEST(JsonRecords, AZeroedStretchIsNeverRepaired) {
  const std::string text = R"([{"a": "x"}, {"a": "y"}, {"a": "z"}])";
  for (size_t begin = 1; begin < text.size(); ++begin) {
    for (size_t size = 1; begin + size <= text.size(); ++size) {
      const std::string holed = std::string(text).replace(begin, size, size, '\0');
      EXPECT_TRUE(Mentions(ErrorOf([&] { Read(holed, false, true); }),
                           {fmt::format("offset {}: zero bytes", begin), "--salvage"}));
    }
  }
  const Records kept = Read(std::string(text).replace(20, 12, 12, '\0'), true, true);
  EXPECT_EQ(kept.records, Texts{R"({"a":"x"})"});
  EXPECT_EQ(CountOfNotes(kept.notes, NoteId::kZeroedStretch), 1);
}

TEST(JsonRecords, DeepNestingIsRefusedWithOrWithoutRepair) {
  const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(deep); }), {"nested too deeply"}));
  EXPECT_TRUE(Mentions(ErrorOf([&] { Read(deep, true, true); }), {"nested too deeply"}));
  const std::string allowed = std::string(kMaxNesting - 2, '[') + std::string(kMaxNesting - 2, ']');
  EXPECT_EQ(Read(allowed).records.size(), 1);
}

TEST(JsonRecords, ASecondDocumentIsNotIgnored) {
  EXPECT_TRUE(Mentions(ErrorOf([] { Read(R"({"events": []} {"events": []})", true, true); }),
                       {kTextAfterJson}));
}

TEST(JsonRecords, AStreamReadsAsTheWholeTextDoes) {
  const TempFolder folder;
  const std::string large(600'000, ' ');
  // The first window ends at about this record.
  constexpr int kLateRecord = 15'500;
  const Texts odd_records = {R"({"n": , "s": "a"b"})", R"({"s": ")" + large + R"("})",
                             large + "{}" + large, R"({"n" 1})", std::string(500'000, '\0')};
  for (const std::string& odd : odd_records) {
    const std::string text = ManyRecords(kLateRecord, odd);
    const InputFile file(folder.Write("records.json", text));
    const auto outcome = [](const auto& input, bool is_lenient) {
      try {
        return Read(input, is_lenient, is_lenient).records;
      } catch (const Error& error) {
        return Texts{error.what()};
      }
    };
    for (const bool is_lenient : {false, true}) {
      EXPECT_TRUE(outcome(file, is_lenient) == outcome(text, is_lenient)) << odd.substr(0, 20);
    }
    EXPECT_TRUE(file.loaded_bytes().empty());
  }
}

TEST(JsonRecords, ALargeMemberThatIsNotWantedIsStillChecked) {
  const auto read = [](std::string_view odd) {
    constexpr std::string_view kWanted[] = {"last"};
    Texts keys;
    ReadJsonRecords(R"({"first": {"a": )" + ManyRecords(9, odd) + R"(}, "last": 1})",
                    {.array_key = "events",
                     .on_member = [&](JsonValue member) { keys.emplace_back(member.key()); },
                     .member_keys = kWanted});
    return keys;
  };
  EXPECT_EQ(read("{}"), Texts{"last"});
  EXPECT_TRUE(Mentions(ErrorOf([&] { read("{1}"); }), {"line 10,", "key"}));
}

TEST(JsonWriter, NestsLayoutsAndLeavesOutWhatIsUnknown) {
  JsonWriter json;
  json.BeginObject(JsonLayout::kItemPerLine).Text("none", "").Number("unknown", Maybe<int>());
  json.Key("a\"b").BeginList(JsonLayout::kItemPerLine);
  std::string text = json.Take();
  json.BeginObject().List("sizes", std::vector{1, 2}).Boolean("even", true).End();
  json.Value(0.5).Value(std::numeric_limits<double>::infinity()).Value("\\").End();
  text += json.Key("empty").BeginList(JsonLayout::kItemPerLine).End().End().Take();
  EXPECT_EQ(text, R"({
  "a\"b": [
    {"sizes": [1, 2], "even": true},
    0.5,
    null,
    "\\"
  ],
  "empty": []
}
)");
}

}  // namespace
}  // namespace commreplay
