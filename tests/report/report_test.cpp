#include "collsim/report/report.hpp"

#include "curve.hpp"
#include "support.hpp"

namespace collsim {
namespace {

Table awkward_table() {
  return {"rows",
          {{"name", "name"}, {"size_bytes", "size", Style::size}, {"hidden"}},
          {{"=cmd(),\"x\"", 2048, Cell()}, {"a\x1b[2Jb", 8, true}}};
}

TEST(Report, KeepsUsersTextAsText) {
  EXPECT_THAT(to_csv(awkward_table()),
              ::testing::StartsWith("name,size_bytes,hidden\n\"'=cmd(),\"\"x\"\"\",2048,\n"));
  EXPECT_FALSE(contains(to_csv(awkward_table()) + to_text(awkward_table()), "\x1b"));
  EXPECT_THAT(
      to_json({.tables = {awkward_table()}}),
      ::testing::AllOf(::testing::HasSubstr("\"hidden\": null"), ::testing::HasSubstr("\\u001b")));
}

TEST(Report, AlignsWordsLeftAndNumbersRight) {
  const Table table{"rows",
                    {{"name", "name"}, {"size_bytes", "size", Style::size}, {"hidden"}},
                    {{"longer", 2048, 1}, {"a", 8, 2}}};
  EXPECT_EQ(to_terminal(to_text(table), false),
            "  name     size\n  longer  2 KiB\n  a         8 B\n");
}

TEST(Report, AlignsByColumnsAndNotBytes) {
  const Table table{"t", {{"a", "name"}, {"b", "n"}}, {{"节点", 1}, {"é", 2}}};
  EXPECT_EQ(to_terminal(to_text(table), false), "  name  n\n  节点  1\n  é     2\n");
}

TEST(Curve, PutsEachRateAtItsHeight) {
  const auto rate = Rate::from_GBps;
  const std::vector<CurvePoint> points{
      {1, rate(0), rate(0)}, {KiB, rate(6), rate(3)}, {MiB, rate(12), rate(12)}};
  const std::string drawing = draw_curve(points);
  const auto lines = lines_of(drawing);
  EXPECT_THAT(lines[1], ::testing::AllOf(::testing::HasSubstr("12.0 |"), ::testing::EndsWith("*")));
  EXPECT_THAT(lines[7], ::testing::AllOf(::testing::HasSubstr("6.00 |"), ::testing::EndsWith("o")));
  EXPECT_THAT(lines[10],
              ::testing::AllOf(::testing::HasSubstr("3.00 |"), ::testing::EndsWith("+")));
}

}  // namespace
}  // namespace collsim
