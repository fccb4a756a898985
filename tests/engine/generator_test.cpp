#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <string_view>

#include "models.hpp"

namespace engine_tests {
namespace {

using Tokens = infer::Generator::Tokens;
using testing::HasSubstr;

constexpr int kVocabulary = 11;
constexpr int kContext = 300;

/// The decoder below, on the host: whole numbers make it exact, and every token and position counts.
int64_t expected_next(const Tokens& tokens) {
  int64_t sum = 0;
  for (int64_t position = 0; const int64_t token : tokens) sum += (token + 1) * (++position % 7 + 1);
  return sum % kVocabulary;
}

Tokens expected_answer(Tokens tokens, size_t count) {
  for (size_t made = 0; made < count; ++made) tokens.push_back(expected_next(tokens));
  return {tokens.end() - static_cast<ptrdiff_t>(count), tokens.end()};
}

/// Its cache holds a number for each token. The logits fall by 1 for each step away from their masked sum.
constexpr const char* kDecoder = R"(
  (int64[b, n] input_ids, int64[b, total] attention_mask, int64[b, n] position_ids, float[b, 1, past, 1] past_key)
      => (float[b, 1, 11] logits, float[b, 1, total, 1] present_key)
      <int64 one = {1}, int64 seven = {7}, float eleven = {11}, int64[2] outer = {1, 3}, int64[2] inner = {2, 3},
       int64[1] last = {3}, float[11] numbers = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10}> {
    token = Add(input_ids, one)  place = Add(position_ids, one)  cycle = Mod(place, seven)  weight = Add(cycle, one)
    product = Mul(token, weight)  real = Cast<to = 1>(product)  rows = Unsqueeze(real, outer)
    present_key = Concat<axis = 2>(past_key, rows)
    mask = Cast<to = 1>(attention_mask)  column = Unsqueeze(mask, outer)  seen = Mul(present_key, column)
    sums = ReduceSum(seen, inner)  sum = Squeeze(sums, last)  wanted = Mod<fmod = 1>(sum, eleven)
    offsets = Sub(numbers, wanted)  distances = Abs(offsets)  logits = Neg(distances) })";

std::string replaced(std::string text, std::string_view old, std::string_view fresh) {
  return text.replace(text.find(old), old.size(), fresh);
}

std::filesystem::path language_folder(const std::string& name, const std::string& more_settings = "",
                                      const std::string& decoder = kDecoder) {
  const std::filesystem::path folder = std::filesystem::path("scratch") / name;
  std::filesystem::create_directories(folder);
  std::ofstream(folder / "model.onnx", std::ios::binary) << model_bytes(decoder);
  std::ofstream(folder / "config.json") << R"({"vocab_size": 11, "eos_token_id": [3], "pad_token_id": null, )"
                                        << more_settings << R"("n_positions": )" << kContext << "}";
  return folder;
}

Tokens random_prompt(size_t length) {
  std::mt19937 random(length);
  Tokens prompt(length);
  for (int64_t& token : prompt) token = static_cast<int64_t>(random() % kVocabulary);
  return prompt;
}

std::vector<Tokens> answers(infer::Generator& generator, const std::vector<Tokens>& prompts, int64_t most) {
  std::vector<Tokens> all(prompts.size());
  generator.start(prompts, most);
  while (const std::optional<Tokens> tokens = generator.next()) {
    for (size_t item = 0; item < all.size(); ++item) {
      if ((*tokens)[item] >= 0) all[item].push_back((*tokens)[item]);
    }
  }
  return all;
}

TEST(Generator, ContinuesConversationsWithoutABuild) {
  std::atomic<int> builds = 0;
  infer::Generator generator(language_folder("turns"), counting_builds(builds));
  generator.set_stop({});
  Tokens conversation = random_prompt(40);
  const Tokens first = answers(generator, {conversation}, 20)[0];
  EXPECT_EQ(first, expected_answer(conversation, 20));
  EXPECT_EQ(builds, 2) << "one for prompts, and one for steps";

  // Another turn, then one that is cancelled, and then a change of mind in the middle.
  conversation.insert(conversation.end(), first.begin(), first.end());
  conversation.insert(conversation.end(), {4, 9, 1});
  EXPECT_EQ(answers(generator, {conversation}, 9)[0], expected_answer(conversation, 9));
  generator.start({conversation}, 9);
  generator.next();
  conversation[25] = (conversation[25] + 1) % kVocabulary;
  EXPECT_EQ(answers(generator, {conversation}, 9)[0], expected_answer(conversation, 9));
  EXPECT_EQ(builds, 2);

  // The cache moves to a larger buffer, and the context ends the answer.
  const Tokens more = random_prompt(kContext - 3 - conversation.size());
  conversation.insert(conversation.end(), more.begin(), more.end());
  EXPECT_EQ(answers(generator, {conversation}, -1)[0], expected_answer(conversation, 4));
}

TEST(Generator, NoTokenAfterTheFirstCausesABuild) {
  for (const std::string settings : {"", R"("sliding_window": 64, )"}) {
    std::atomic<int> builds = 0;
    infer::Generator generator(language_folder("ahead", settings), counting_builds(builds));
    generator.set_stop({});
    const Tokens prompt = random_prompt(3);
    generator.start({prompt}, 280);
    Tokens answer = generator.next().value();
    const int before = builds;
    while (const std::optional<Tokens> tokens = generator.next()) answer.push_back(tokens->at(0));
    EXPECT_EQ(answer, expected_answer(prompt, 280));
    EXPECT_EQ(builds, before);
  }
}

TEST(Generator, EndsEachPromptOfABatchAtItsOwnStopToken) {
  // A window rules the fixed cache out.
  for (const std::string settings : {"", R"("sliding_window": 64, )"}) {
    infer::Generator generator(language_folder("batch", settings));
    const std::vector<Tokens> prompts{random_prompt(1), random_prompt(3), {7, 7, 9}};
    std::vector<Tokens> expected;
    for (const Tokens& prompt : prompts) {
      Tokens& answer = expected.emplace_back(expected_answer(prompt, 3));
      answer.erase(std::ranges::next(std::ranges::find(answer, 3), 1, answer.end()), answer.end());
    }
    EXPECT_EQ(expected[2].size(), 1);
    EXPECT_EQ(answers(generator, prompts, 3), expected);
  }
}

TEST(Generator, TakesEachBranchOfAMergedDecoder) {
  std::string merged = kDecoder;
  const auto replace = [&](std::string_view part, std::string_view with) {
    merged.replace(merged.find(part), part.size(), with);
  };
  replace("int64[b, n] input_ids", "bool[1] use_cache_branch, int64[b, n] input_ids");
  replace("Concat<axis = 2>(past_key, rows)", R"(If<
      then_branch = later () => (float[b, 1, total, 1] all) { all = Concat<axis = 2>(past_key, rows) },
      else_branch = first () => (float[b, 1, n, 1] own) { own = Identity(rows) }>(use_cache_branch))");
  for (const std::string settings : {"", R"("sliding_window": 64, )"}) {
    infer::Generator generator(language_folder("merged", settings, merged));
    generator.set_stop({});
    const Tokens prompt = random_prompt(20);
    EXPECT_EQ(answers(generator, {prompt}, 4)[0], expected_answer(prompt, 4));
  }
}

TEST(Generator, EncodesAllOfATextAgainOnceItOutgrowsTheShortContext) {
  // Past 40 tokens, each counts twice. That is how exporters switch LongRoPE's tables.
  constexpr size_t kShort = 40;
  const std::string decoder = replaced(kDecoder, "product = Mul(token, weight)", R"(
      sizes = Shape(attention_mask)  width = Gather(sizes, one)  limit = Constant<value_int = 40>()
      is_long = Greater(width, limit)
      scale = If<then_branch = long () => (int64 two) { two = Add(one, one) },
                 else_branch = short () => (int64 same) { same = Identity(one) }>(is_long)
      unscaled = Mul(token, weight)  product = Mul(unscaled, scale))");
  const auto expected = [&](Tokens text, size_t count) {
    for (size_t made = 0; made < count; ++made)
      text.push_back(expected_next(text) * (text.size() > kShort ? 2 : 1) % kVocabulary);
    return Tokens(text.end() - static_cast<ptrdiff_t>(count), text.end());
  };
  for (const std::string settings : {"", R"("sliding_window": 64, )"}) {
    infer::Generator generator(language_folder("switching", settings, decoder));
    generator.set_stop({});
    const Tokens text = random_prompt(50);
    // Each prompt shares its start with what the cache holds, from either side of the limit.
    for (const auto& [length, count] : {std::pair{30, 4}, {50, 4}, {35, 12}, {40, 3}, {20, 3}, {41, 3}}) {
      const Tokens prompt(text.begin(), text.begin() + length);
      EXPECT_EQ(answers(generator, {prompt}, count)[0], expected(prompt, count)) << length << settings;
    }
  }
}

TEST(Generator, KeepsToTheFirstOfTwoJoinedTablesOfPositions) {
  std::string decoder = kDecoder;
  const std::string_view last = "int64[1] last = {3},";
  decoder.insert(decoder.find(last), "float[8, 1] sines = {0, 0.8, 0.9, 0.1, -0.7, 0, 0.3, 0.6}, ");
  decoder.insert(decoder.find("present_key = "), R"(
      pairs = Concat<axis = 3>(rows, rows)
      turned = com.microsoft.RotaryEmbedding(pairs, position_ids, sines, sines) )");
  infer::Generator generator(language_folder("joined", "", decoder));
  generator.set_stop({});
  EXPECT_EQ(answers(generator, {random_prompt(3)}, 9)[0], expected_answer(random_prompt(3), 3));
  EXPECT_THAT(failure_of<infer::InputError>([&] { generator.start({random_prompt(6)}, 1); }),
              HasSubstr("context holds 5"));
}

TEST(Generator, GivesTextThePositionsOfAModelForImages) {
  std::string decoder = replaced(kDecoder, "int64[b, n] position_ids", "int64[3, b, n] position_ids");
  decoder = replaced(decoder, "place = Add(position_ids, one)",
                     "least = ReduceMin<keepdims = 0>(position_ids, first)  place = Add(least, one)");
  decoder = replaced(decoder, "int64[1] last", "int64[1] first = {0}, int64[1] last");
  infer::Generator generator(language_folder("images", "", decoder));
  generator.set_stop({});
  EXPECT_EQ(answers(generator, {random_prompt(9)}, 4)[0], expected_answer(random_prompt(9), 4));
}

TEST(Generator, DrawsFromTheChosenShareOfTheDistribution) {
  constexpr int kDraws = 1000;
  infer::Generator generator(language_folder("sampling"));
  // After this prompt, the logit of token t is -t.
  const Tokens prompt{10};
  const auto shares = [&](double temperature, int64_t top_k, double top_p) {
    std::vector<double> seen(kVocabulary);
    for (int seed = 0; seed < kDraws; ++seed) {
      generator.set_sampling(temperature, top_k, top_p, seed);
      seen.at(answers(generator, {prompt}, 1)[0].at(0)) += 1.0 / kDraws;
    }
    return seen;
  };
  const auto is_softmax_of_first = [](int count, double temperature) {
    std::vector<testing::Matcher<double>> each(kVocabulary, testing::Eq(0));
    const double total = (1 - std::exp(-count / temperature)) / (1 - std::exp(-1 / temperature));
    for (int token = 0; token < count; ++token)
      each[token] = testing::DoubleNear(std::exp(-token / temperature) / total, 0.05);
    return testing::ElementsAreArray(each);
  };
  EXPECT_THAT(shares(2, 0, 1), is_softmax_of_first(kVocabulary, 2));
  EXPECT_THAT(shares(2, 3, 1), is_softmax_of_first(3, 2));
  // The first three make up 78% of all, but the first two 73% of four.
  EXPECT_THAT(shares(2, 0, 0.7), is_softmax_of_first(3, 2));
  EXPECT_THAT(shares(2, 4, 0.7), is_softmax_of_first(2, 2));

  generator.set_stop({});
  generator.set_sampling(5, 0, 1, 42);
  const Tokens drawn = answers(generator, {prompt}, 20)[0];
  EXPECT_EQ(answers(generator, {prompt}, 20)[0], drawn);
  EXPECT_NE(drawn, expected_answer(prompt, 20));
}

TEST(Generator, FeedsAnItemThatHasEndedTheSameAtEveryStep) {
  // Each item's logits also depend on the positions of the whole batch, in which one that has ended counts as 0.
  std::string decoder = kDecoder;
  const std::string_view plain = "wanted = Mod<fmod = 1>(sum, eleven)";
  decoder.replace(decoder.find(plain), plain.size(), R"(
      places = ReduceSum(position_ids)  shift = Cast<to = 1>(places)  shifted = Add(sum, shift)
      wanted = Mod<fmod = 1>(shifted, eleven))");
  infer::Generator generator(language_folder("coupled", "", decoder));
  generator.set_stop({});
  // The context ends the second after 20 tokens.
  Tokens text = random_prompt(3);
  const Tokens answer = answers(generator, {text, random_prompt(kContext - 19)}, 40)[0];
  for (int64_t step = 0; step < 40; ++step) {
    const int64_t places = std::ssize(text) - 1 + (step < 20 ? kContext - 20 + step : 0);
    ASSERT_EQ(answer.at(step), text.emplace_back((expected_next(text) + places) % kVocabulary)) << step;
  }
}

TEST(Generator, TakesANewSamplingWithTheNextToken) {
  infer::Generator generator(language_folder("resampling"));
  generator.set_stop({});
  Tokens text = random_prompt(5);
  generator.start({text}, 200);
  for (int turn = 0; turn < 10; ++turn) {
    generator.set_sampling(100, 0, 1, turn);
    for (int count = 0; count < 7; ++count) text.push_back(generator.next().value().at(0));
    generator.set_sampling(0, 0, 1, 0);
    for (int count = 0; count < 7; ++count) {
      const int64_t expected = expected_next(text);
      ASSERT_EQ(text.emplace_back(generator.next().value().at(0)), expected);
    }
  }
}

TEST(Generator, GivesAllTheTokensBeforeAStepThatFails) {
  // The row at position 30 is 0 / 0.
  std::string decoder = kDecoder;
  const std::string_view plain = "rows = Unsqueeze(real, outer)";
  decoder.replace(decoder.find(plain), plain.size(), R"(
      limit = Constant<value_int = 30>()  is_sound = Less(position_ids, limit)  sound = Cast<to = 1>(is_sound)
      kept = Mul(real, sound)  ratio = Div(kept, sound)  rows = Unsqueeze(ratio, outer))");
  infer::Generator generator(language_folder("failing", "", decoder));
  generator.set_stop({});
  const Tokens prompt = random_prompt(1);
  generator.start({prompt}, 100);
  for (const int64_t token : expected_answer(prompt, 30)) ASSERT_EQ(generator.next(), Tokens{token});
  EXPECT_THAT(failure_of<infer::Error>([&] { generator.next(); }), HasSubstr("not finite"));
}

TEST(Generator, RefusesWhatTheModelCannotRead) {
  infer::Generator generator(language_folder("errors"));
  const auto complaint = [&](const Tokens& prompt) {
    return failure_of<infer::InputError>([&] { generator.start({prompt}); });
  };
  EXPECT_THAT(complaint(random_prompt(kContext + 1)), HasSubstr("301 tokens, but the model's context holds 300"));
  EXPECT_THAT(complaint({}), HasSubstr("at least one"));
  EXPECT_THAT(complaint({11}), HasSubstr("only 11 tokens"));
  EXPECT_THAT(complaint({-1}), HasSubstr("negative"));
  EXPECT_FALSE(generator.next());
  EXPECT_THROW(generator.set_sampling(-1, 0, 1, 0), infer::InputError);
  EXPECT_THAT(failure_of<infer::InputError>([] { return infer::Generator("scratch"); }), HasSubstr("no config.json"));
}

}  // namespace
}  // namespace engine_tests
