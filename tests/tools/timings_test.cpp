#include "tools/results/timings.hpp"

#include <gmock/gmock.h>

namespace infer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Timings, PercentilesLieBetweenTheTimes) {
  const Distribution times = distribution_of({4, 1, 13, 2, 5});
  EXPECT_THAT((std::vector{times.min, times.median, times.mean, times.p90, times.p99, times.max}),
              testing::Pointwise(testing::DoubleNear(1e-9), {1.0, 4.0, 5.0, 9.8, 12.68, 13.0}));
}

TEST(Timings, AreUnstableWhereATenthAreAFifthSlower) {
  EXPECT_THAT(warnings_about({.median = 10, .p90 = 11.9, .max = 90}, false, 1), IsEmpty());
  EXPECT_THAT(warnings_about({.median = 10, .p90 = 12.5}, false, 1), ElementsAre(HasSubstr("unstable: p90 is 25%")));
}

TEST(Timings, TheHostIsTheLimitWhereQueueingTakesMostOfTheLatency) {
  const Distribution steady{.median = 10, .p90 = 10};
  EXPECT_THAT(warnings_about(steady, false, 7.9), IsEmpty());
  EXPECT_THAT(warnings_about(steady, false, 9), ElementsAre(HasSubstr("queueing them takes 90%")));
  // A model in stages waits for the device while it queues.
  EXPECT_THAT(warnings_about(steady, true, 10), ElementsAre(HasSubstr("stages")));
}

}  // namespace
}  // namespace infer
