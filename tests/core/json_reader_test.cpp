#include "collsim/core/json_reader.hpp"

#include "support.hpp"

namespace collsim {
namespace {

JsonValue parse(std::string text) {
  return JsonValue::parse({"in.json", std::move(text)});
}

constexpr const char* sample = R"({
  "format": "sample", "version": 2, // comments are allowed
  "links": [
    {"rate": "400Gb/s", "count": 4, "up": true, "note": null},
    {"rate": "400",
     "count": 4.5
    }
  ]
})";

TEST(JsonReader, ReadsValues) {
  const JsonValue link = parse(sample).at("links").items().front();
  EXPECT_EQ(link.at("rate").as(parse_rate).GBps(), 50);
  EXPECT_EQ(link.at("count").count(1, 8), 4);
  EXPECT_TRUE(link.at("up").flag());
  EXPECT_EQ(link.text_or("note", "none"), "none");
}

TEST(JsonReader, NamesTheLineAndKeyOfABadValue) {
  const JsonValue link = parse(sample).at("links").items().back();
  EXPECT_THAT([&] { link.at("rate").as(parse_rate); },
              RefusesWith("in.json:5: links/1/rate: ", "needs a unit"));
  EXPECT_THAT([&] { link.at("count").count(1, 8); }, RefusesWith("in.json:6: links/1/count: "));
  EXPECT_THAT([&] { link.at("rate").flag(); }, RefusesWith("in.json:5:", "true or false"));
  EXPECT_THAT([&] { link.at("up"); }, RefusesWith("in.json:5:", "\"up\" is missing"));
  const auto misspelt = [&] { link.allow_only({"rate", "counts"}); };
  EXPECT_THAT(misspelt, RefusesWith("in.json:6:", "Did you mean 'counts'?"));
}

TEST(JsonReader, NamesTheLineOfBrokenText) {
  EXPECT_THAT([] { parse("{\n\"a\": 1,\n}"); }, RefusesWith("in.json:3: not valid JSON"));
  EXPECT_THAT([] { parse(""); }, RefusesWith("in.json:1: not valid JSON"));
  EXPECT_THAT([] { parse("[1e999]"); }, RefusesWith("in.json:1: not valid JSON"));
  EXPECT_THAT([] { parse("{\"a\": 1,\n\"a\": 2}"); }, RefusesWith("in.json:2:", "appears twice"));
  EXPECT_THAT([] { parse(std::string(100'000, '[')); }, RefusesWith("nested deeper"));
  const auto inside_a_file = [] { JsonValue::parse({"in.jsonl", "{"}, 7); };
  EXPECT_THAT(inside_a_file, RefusesWith("in.jsonl:7:"));
}

TEST(JsonReader, RefusesOtherFormatsAndNewerVersions) {
  const JsonValue root = parse(sample);
  EXPECT_NO_THROW(root.expect_format("sample", 3));
  EXPECT_THAT([&] { root.expect_format("sample", 1); }, RefusesWith("in.json:2:", "Upgrade"));
  EXPECT_THAT([&] { root.expect_format("trace", 2); }, RefusesWith("not a trace file"));
}

}  // namespace
}  // namespace collsim
