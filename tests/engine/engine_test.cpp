#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "models.hpp"

namespace engine_tests {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Model, DescribesItselfWithoutADevice) {
  const infer::Model model = model_of("(float[batch, 3] x, int64 k = {2}) => (float[batch, 3] y) { y = Relu(x) }");
  const std::vector<infer::Port> inputs = model.inputs();
  EXPECT_EQ(inputs.at(0).shape.value().at(0).name, "batch");
  EXPECT_EQ(inputs.at(0).shape.value().at(0).extent, -1);
  EXPECT_EQ(inputs.at(0).shape.value().at(1).extent, 3);
  EXPECT_EQ(inputs.at(1).flags, INFER_PORT_HAS_DEFAULT);
  EXPECT_EQ(inputs.at(1).type.bits, 64);
  EXPECT_EQ(model.metadata().at("author"), "nobody");
  EXPECT_STREQ(infer_model_producer(model.get()), "tests");
  EXPECT_THAT(failure_of<infer::ModelError>([] { return infer::Model("<html>", 6); }), HasSubstr("web page"));
}

TEST(Engine, ResultsOutliveLaterRunsAndTheEngine) {
  // One comes with the status, and one in a block of its own.
  for (const size_t count : {5, 100'000}) {
    std::optional<infer::Engine> engine(std::in_place, affine_model());
    const infer::Result first = engine->run({vector_input("x", counting(count))});
    const infer::Result second = engine->run({vector_input("x", counting(count, 7))});
    engine.reset();
    EXPECT_EQ(floats_of(first["y"]), affine(counting(count)));
    EXPECT_EQ(floats_of(second["y"]), affine(counting(count, 7)));
  }
}

TEST(Engine, ReadsAnyStridesAndItsOwnBuffers) {
  const infer::Engine engine(model_of("(float[2, 3] x) => (float[2, 3] y) { y = Neg(x) }"));
  const infer::Tensor buffer = engine.empty(infer::data_type<float>(), {2, 3});
  std::ranges::copy(counting(6), buffer.data<float>());
  const auto with_strides = [&](std::array<int64_t, 2> strides, size_t first) {
    DLTensor view = buffer.view();
    view.strides = strides.data();
    view.byte_offset = first * sizeof(float);
    return floats_of(engine.run({{"x", view}})["y"]);
  };
  EXPECT_THAT(with_strides({3, 1}, 0), ElementsAre(0, -1, -2, -3, -4, -5));
  EXPECT_THAT(with_strides({1, 2}, 0), ElementsAre(0, -2, -4, -1, -3, -5));
  EXPECT_THAT(with_strides({-3, 1}, 3), ElementsAre(-3, -4, -5, 0, -1, -2));
  EXPECT_THAT(with_strides({0, -1}, 5), ElementsAre(-5, -4, -3, -5, -4, -3));
}

TEST(Engine, SaysWhenItHasReadItsInputs) {
  const infer::Engine engine(affine_model());
  for (const size_t count : {5, 100'000}) {
    Floats x = counting(count);
    const infer::Input input = vector_input("x", x);
    infer_result* result = nullptr;
    const auto overwrite = [](void* values) { std::ranges::fill(*static_cast<Floats*>(values), -1); };
    ASSERT_EQ(infer_engine_run_notify(engine.get(), nullptr, &input.view(), 1, overwrite, &x, &result), INFER_OK);
    const auto* y = static_cast<const float*>(infer_result_tensor(result, 0)->data);
    EXPECT_EQ(x.back(), -1);
    EXPECT_EQ(Floats(y, y + count), affine(counting(count)));
    infer_result_free(result);
  }
}

TEST(Engine, SaysWhatItExpectedAndWorksAfterwards) {
  const infer::Engine engine(accumulator_model());
  const Floats x = counting(5);
  const infer::Input total = vector_input("total", x);
  const auto complaint = [&](const std::vector<infer::Input>& inputs) {
    return failure_of<infer::InputError>([&] { engine.run(inputs); });
  };
  const std::array<double, 5> doubles{};
  DLTensor on_gpu = total.view();
  on_gpu.device.device_type = kDLCUDA;
  EXPECT_THAT(complaint({total}), HasSubstr("\"x\" (f32, n) is missing"));
  EXPECT_THAT(complaint({total, vector_input("z", x)}), HasSubstr("it takes \"x\", \"total\""));
  EXPECT_THAT(complaint({total, total, vector_input("x", x)}), HasSubstr("more than once"));
  EXPECT_THAT(complaint({total, {"x", doubles.data(), {5}}}), HasSubstr("(f32, n) cannot take a tensor of f64, 5"));
  EXPECT_THAT(complaint({total, {"x", x.data(), {1, 5}}}), HasSubstr("cannot take a tensor of f32, 1x5"));
  EXPECT_THAT(complaint({total, {"x", x.data(), {4}}}), HasSubstr("\"n\" is 4 in input \"x\", but 5"));
  EXPECT_THAT(complaint({total, {"x", x.data(), {-4}}}), HasSubstr("negative"));
  EXPECT_THAT(complaint({total, {"x", on_gpu}}), HasSubstr("CUDA"));
  EXPECT_THAT(floats_of(engine.run({total, vector_input("x", x)})["sum"]), ElementsAre(0, 2, 4, 6, 8));
}

TEST(Engine, RefusesBadOptionsAndNullArguments) {
  const auto open_with = [](const infer::Options& options) { return infer::Engine(affine_model(), options); };
  EXPECT_THAT(failure_of<infer::InputError>([&] { open_with(infer::Options().precision("f8")); }), HasSubstr("tf32"));
  EXPECT_THAT(failure_of<infer::InputError>([&] { open_with(infer::Options().output("z")); }), HasSubstr("\"z\""));
  EXPECT_THAT(failure_of<infer::InputError>([&] { open_with(infer::Options().precision("int8")); }),
              testing::AllOf(HasSubstr("`calibration`"), testing::Not(HasSubstr("--"))));
  EXPECT_THAT(failure_of<infer::DeviceError>([&] { open_with(infer::Options().device("abacus")); }),
              HasSubstr("The devices are"));
  infer_engine* engine = nullptr;
  EXPECT_EQ(infer_engine_create(nullptr, nullptr, &engine), INFER_INPUT_ERROR);
  EXPECT_EQ(engine, nullptr);
}

TEST(Engine, WorksAfterMemoryRanOutOrAnIndexWasBad) {
  const infer::Engine engine(model_of(R"((float[3] x, int64[1] at, int64[1] size) => (float[n] y) {
    one = Gather(x, at)  y = Expand(one, size) })"));
  const Floats x = counting(3, 1);
  const auto run = [&](int64_t at, int64_t size) {
    return floats_of(engine.run({vector_input("x", x), {"at", &at, {1}}, {"size", &size, {1}}})["y"]);
  };
  EXPECT_THAT(failure_of<infer::DeviceError>([&] { run(0, int64_t{1} << 42); }), HasSubstr("bytes"));
  EXPECT_THAT(failure_of<infer::InputError>([&] { run(3, 2); }), HasSubstr("outside"));
  EXPECT_THAT(run(2, 2), ElementsAre(3, 3));
}

TEST(Engine, ForgetsThePlansThatWereUsedLongestAgo) {
  std::atomic<int> builds = 0;
  // A choice of branch by a number: each number is a path of its own.
  const infer::Engine engine(model_of(R"((float[2] x, int64 k) => (float[n] y) <int64 zero = {0}, int64 one = {1}> {
    step = Add(k, one)  end = Add(step, step)  places = Range(zero, end, step)  f = Cast<to = 1>(places)
    y = Add(x, f) })"),
                             counting_builds(builds));
  const Floats x = counting(2);
  const auto builds_for = [&](int64_t k) {
    const int before = builds;
    EXPECT_THAT(floats_of(engine.run({vector_input("x", x), {"k", &k, {}}})["y"]), ElementsAre(0, k + 2));
    return builds - before;
  };
  builds_for(0);
  builds_for(1);
  for (int64_t k = 2; k < 70; ++k) {
    builds_for(k);
    EXPECT_EQ(builds_for(0), 0);
  }
  EXPECT_GT(builds_for(1), 0);
}

TEST(Engine, KeepsALongLoopsTensorsOnTheDevice) {
  const infer::Engine engine(model_of(R"((float[100] x, float[100] y, int64 n) => (float[100] a, float[k, 100] all)
      <bool go = {1}> {
    a, b, all = Loop<body = step (int64 i, bool c, float[100] p, float[100] q)
                               => (bool more, float[100] r, float[100] s, float[100] kept) {
      more = Identity(c)  r = Identity(q)  s = Add(p, x)  kept = Neg(s) }>(n, go, x, y) })"));
  const Floats x = counting(100);
  const Floats y(100, 0);
  const int64_t rounds = 300;
  const infer::Result result = engine.run({vector_input("x", x), vector_input("y", y), {"n", &rounds, {}}});
  // The two take turns to grow by x.
  EXPECT_EQ(floats_of(result["a"]).back(), 151 * 99);
  const Floats all = floats_of(result["all"]);
  ASSERT_EQ(all.size(), rounds * 100);
  for (int round = 0; round < rounds; ++round) EXPECT_EQ(all[round * 100 + 7], -7 * (round / 2 + 2 - round % 2));
}

TEST(Engine, DecodesImages) {
  const infer::Engine engine(model_of("(uint8[n] x) => (uint8[h, w, 3] y) { y = ImageDecoder(x) }"));
  const std::string text = "P6 2 1 255\nabcdef";
  const std::vector<uint8_t> file(text.begin(), text.end());
  const infer::Result result = engine.run({{"x", file.data(), {std::ssize(file)}}});
  const auto* pixels = result["y"].data<uint8_t>();
  EXPECT_EQ(std::string(pixels, pixels + result["y"].size()), "abcdef");
}

TEST(Engine, AForkedChildGetsAnError) {
  std::optional<infer::Engine> engine(std::in_place, affine_model());
  const Floats x = counting(5);
  engine->run({vector_input("x", x)});
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const std::string messages = failure_of<infer::DeviceError>([&] { engine->run({vector_input("x", x)}); }) +
                                 failure_of<infer::DeviceError>([] { infer::devices(); });
    engine.reset();
    _exit(messages.find("forked") != std::string::npos && messages.find("no failure") == std::string::npos ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(floats_of(engine->run({vector_input("x", x)})["y"]), affine(x));
}

TEST(Stream, CarriesItsStateAndKeepsItThroughAFailure) {
  const infer::Engine engine(accumulator_model());
  infer::Stream stream = engine.stream({{"total", "sum"}});
  infer::Stream other = engine.stream({{"total", "sum"}});
  const Floats x = counting(5);
  const auto last_of = [](const infer::Result& result) { return floats_of(result["twice"]).back(); };
  EXPECT_EQ(stream.run({vector_input("x", x)}).size(), 1);
  EXPECT_EQ(last_of(other.run({vector_input("x", x), vector_input("total", counting(5, 10))})), 36);
  EXPECT_THROW(stream.run({{"x", x.data(), {4}}}), infer::Error);
  for (const float expected : {16, 24, 32}) EXPECT_EQ(last_of(stream.run({vector_input("x", x)})), expected);
  EXPECT_EQ(last_of(other.run({vector_input("x", x)})), 44);
  stream.reset();
  EXPECT_EQ(last_of(stream.run({vector_input("x", x)})), 8);
  EXPECT_THAT(failure_of<infer::InputError>([&] { engine.stream({{"total", "z"}}); }), HasSubstr("\"sum\", \"twice\""));
}

TEST(Stream, StartsAGrowingStateEmpty) {
  const infer::Engine engine(model_of(R"((float[b, 1] x, float[b, past] seen) => (float[b, total] all, float[b, 1] y) {
    all = Concat<axis = 1>(seen, x)  y = ReduceMean<axes = [1]>(all) })"));
  infer::Stream stream = engine.stream({{"seen", "all"}});
  const auto means_after = [&](const Floats& x) { return floats_of(stream.run({{"x", x.data(), {2, 1}}})["y"]); };
  EXPECT_THAT(means_after({2, 4}), ElementsAre(2, 4));
  EXPECT_THAT(means_after({4, 8}), ElementsAre(3, 6));
}

}  // namespace
}  // namespace engine_tests
