#include "fit/design.hpp"

#include "support.hpp"

namespace collsim {
namespace {

TEST(Design, LearnsASumWithoutItsTerms) {
  Profile prior;
  prior.parameters = {{"host.cpu_step", {1, 1}}, {"host.cpu_call_time", {1, 1}}};
  const Slopes one{{"host.cpu_step", 1}};
  const Slopes sum{{"host.cpu_step", 1}, {"host.cpu_call_time", 1}};
  Design design(prior, std::array{one, sum});
  // Two independent unit variances, and a measurement of their sum with variance 2: the sum keeps
  // 2 * 2 / (2 + 2), and a term 1 - 1 / (2 + 2).
  design.add(sum, std::sqrt(2.0));
  EXPECT_NEAR(design.doubt(sum), 1, 1e-12);
  EXPECT_NEAR(design.doubt(one), std::sqrt(0.75), 1e-12);
}

}  // namespace
}  // namespace collsim
