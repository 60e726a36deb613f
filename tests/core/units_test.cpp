#include "collsim/core/units.hpp"

#include "support.hpp"

namespace collsim {
namespace {

TEST(Size, CountsInPowersOfTwoUnlessTheUnitIsDecimal) {
  EXPECT_EQ(parse_size("8"), 8);
  EXPECT_EQ(parse_size("64K"), 65'536);
  EXPECT_EQ(parse_size("1.5k"), 1'536);
  EXPECT_EQ(parse_size("1G"), 1'073'741'824);
  EXPECT_EQ(parse_size("25MiB"), 26'214'400);
  EXPECT_EQ(parse_size(" 25 MB "), 25'000'000);
}

TEST(Size, IsExactPast32Bits) {
  EXPECT_EQ(parse_size("4294967297"), 4'294'967'297);
  EXPECT_EQ(parse_size("16G"), 17'179'869'184);
  EXPECT_EQ(parse_size("16T"), 17'592'186'044'416);
  EXPECT_THAT([] { parse_size("17T"); }, RefusesWith("limit of 16 TiB"));
}

TEST(Size, RefusesWhatIsNotWholeBytes) {
  for (const char* text : {"", "K", "-1", "1.5", "8X", "8KK", "nan", "inf"}) {
    EXPECT_THAT([&] { parse_size(text); }, RefusesWith("is not a size")) << text;
  }
}

TEST(Rate, TellsBitsFromBytes) {
  for (const char* text : {"50GB/s", "400Gb/s", "400Gbps", "400 Gbit/s", "50000MB/s"}) {
    EXPECT_EQ(parse_rate(text).bytes_per_second, 50e9) << text;
  }
  EXPECT_EQ(parse_rate("1GiB/s").bytes_per_second, 1'073'741'824);
}

TEST(Rate, NeedsAUnitAndAPlausibleValue) {
  EXPECT_THAT([] { parse_rate("400"); }, RefusesWith("needs a unit", "400Gb/s", "400GB/s"));
  EXPECT_THAT([] { parse_rate("0GB/s"); }, RefusesWith("out of range"));
  for (const char* text : {"", "400G", "400GB", "400G/s", "-1GB/s", "fast"}) {
    EXPECT_THAT([&] { parse_rate(text); }, RefusesWith("is not a rate")) << text;
  }
}

TEST(Rate, OfNoTimeIsZero) {
  EXPECT_DOUBLE_EQ(rate_of(1'000'000, microseconds(20)).GBps(), 50);
  EXPECT_EQ(rate_of(8, {}).GBps(), 0);
}

TEST(Duration, NeedsAUnit) {
  EXPECT_DOUBLE_EQ(parse_duration("200ns").count(), 2e-7);
  EXPECT_DOUBLE_EQ(parse_duration("1.5us").count(), 1.5e-6);
  EXPECT_DOUBLE_EQ(parse_duration("3 ms").count(), 3e-3);
  EXPECT_THAT([] { parse_duration("3"); }, RefusesWith("Give its unit"));
}

TEST(Fraction, MayBeAPercentage) {
  EXPECT_DOUBLE_EQ(parse_fraction("5%"), 0.05);
  EXPECT_DOUBLE_EQ(parse_fraction("0.05"), 0.05);
  EXPECT_THAT([] { parse_fraction("half"); }, RefusesWith("is not a fraction"));
}

TEST(Format, PicksAReadableUnit) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size(1536), "1.5 KiB");
  EXPECT_EQ(format_size(8 * GiB), "8 GiB");
  EXPECT_EQ(format_rate(parse_rate("100Gb/s")), "12.5 GB/s");
  EXPECT_EQ(format_duration(microseconds(12.5)), "12.5 us");
  EXPECT_EQ(format_duration(microseconds(2500)), "2.5 ms");
}

TEST(Rates, InCapitalsAreAmbiguous) {
  EXPECT_THAT([] { parse_rate("400GBPS"); }, RefusesWith("bits or bytes"));
}

}  // namespace
}  // namespace collsim
