#include "collsim/core/statistics.hpp"
#include "support.hpp"

namespace collsim {
namespace {

using ::testing::ElementsAre;

TEST(Text, LinesKeepTheirNumbersUnderAnyLineEnding) {
  EXPECT_THAT(lines_of("a\r\n\nb\rc\n"), ElementsAre("a", "", "b", "c"));
}

TEST(Text, SplittingDropsEmptyPieces) {
  EXPECT_THAT(split("  a \t b "), ElementsAre("a", "b"));
}

TEST(Text, ANumberIsTheWholeTextAndFinite) {
  EXPECT_EQ(to_number("1e3"), 1000);
  EXPECT_EQ(to_integer("4294967297"), 4'294'967'297);
  for (const char* text : {"", "1x", "nan", "inf"}) EXPECT_FALSE(to_number(text)) << text;
  EXPECT_THAT([] { parse_count("9", "the count", 1, 8); }, RefusesWith("the count", "1 to 8"));
}

TEST(Text, QuotesAreShortAndPrintable) {
  EXPECT_EQ(quote("a\x1b[0m"), "'a?[0m'");
  EXPECT_EQ(quote(std::string(100, 'x')), "'" + std::string(60, 'x') + "...'");
}

TEST(Text, PrintableKeepsLettersAndDropsWhatSteers) {
  EXPECT_EQ(printable("节点 é\u009b\x1b[2J"), "节点 é??[2J");
  EXPECT_EQ(printable("a\xff"), "a\uFFFD");
}

TEST(Statistics, QuantilesInterpolate) {
  EXPECT_EQ(median({4, 1, 3, 2}), 2.5);
  EXPECT_EQ(quantile({0, 10}, 0.9), 9);
  EXPECT_EQ(quantile({7}, 1), 7);
}

}  // namespace
}  // namespace collsim
