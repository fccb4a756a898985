#include "tools/cli/grammar.hpp"

#include "passes/pipeline.hpp"

namespace infer {
namespace {

std::vector<std::string> passes(std::vector<std::string> names = {}) {
  for (const std::string_view name : pass_names()) names.emplace_back(name);
  return names;
}

Flag model(Options& options) { return {"model", "", &options.model, "An ONNX file"}; }

Flag json(Options& options) { return {"--json", "", &options.json, "Print the result as JSON"}; }

Flag device(Options& options) {
  return {.names = "--device",
          .value = "INDEX|TEXT|gpu|cpu",
          .target = &options.device,
          .help = "Default: the strongest GPU, else a CPU device",
          .variable = "INFER_DEVICE"};
}

FlagGroup input_flags(Options& options) {
  return {"Inputs",
          {model(options),
           {"inputs", "", &options.inputs, "FILE for the next input, NAME=FILE, or NAME:=NUMBER for a constant"},
           {"--batch", "N", &options.shapes.batch, "The first dimension, where the model leaves it open"},
           {"--dim", "NAME=N", &options.shapes.dimensions, "Fix an open dimension"},
           {"--shape", "NAME=1x3x224x224", &options.shapes.shapes, "Fix an input's shape"}}};
}

FlagGroup engine_flags(Options& options) {
  return {"Device and compiler",
          {device(options),
           {"--precision", "", &options.precision, "The narrowest arithmetic; default f32", {"f32", "tf32", "f16"}},
           {"--portable", "", &options.portable, "Standard OpenCL only: no vendor instructions"},
           {"--disable-pass", "PASS", &options.disabled_passes, "Skip a pass", passes()},
           {"--kernel", "PREFIX", &options.kernel, "Prefer the kernel configurations whose names start so"},
           {"--separate-launches", "", &options.separate_launches, "Give each kernel a launch of its own"},
           {"--cache-dir", "DIR", &options.cache_folder, "Where built kernels are kept", {}, "INFER_CACHE_DIR"},
           {"--no-cache", "", &options.no_cache, "Neither read nor keep built kernels"}}};
}

FlagGroup expectation_flags(Options& options) {
  return {"Comparison",
          {{"--expect", "[NAME=]FILE", &options.expected, "Compare an output with this; exit with 1 if it differs"},
           {"--rtol", "X", &options.relative_tolerance, "Relative tolerance; default 1e-3 in f32, else 1e-2"},
           {"--atol", "X", &options.absolute_tolerance,
            "Absolute tolerance; default 2e-4 of the largest value in f32, else 8e-3"}}};
}

Command run(Options& options) {
  const FlagGroup outputs{
      "Outputs",
      {{"-o,--save", "PATH", &options.save, "Write FILE.npy, .bin or .pb, or DIR/ with a file an output"},
       {"--format", "", &options.format, "Of the files in DIR/; default npy", {"npy", "bin", "pb"}},
       {"--output", "NAME", &options.outputs, "Return this tensor, which may be an inner one"},
       {"--top", "K", &options.top, "Rank each row's classes"},
       {"--softmax", "", &options.softmax, "Turn each row into probabilities"},
       {"--values", "", &options.values, "List every value"},
       json(options)}};
  return {"run",
          "Run a model, and print or write its outputs",
          {"infer model.onnx input.bin", "infer model.onnx input_ids=ids.npy attention_mask=mask.npy -o out/"},
          {input_flags(options), outputs, expectation_flags(options), engine_flags(options)},
          run_command};
}

Command bench(Options& options) {
  const FlagGroup timing{"Timing",
                         {{"--warmup", "MS", &options.warmup_ms, "Run this long before timing; default 200"},
                          {"--duration", "S", &options.duration_seconds, "Time for this long; default 3"},
                          {"--iterations", "N", &options.iterations, "Time this many inferences instead"},
                          {"--profile", "", &options.profile, "Rank the layers by their time"},
                          json(options)}};
  return {"bench",
          "Time a model, on seeded inputs unless others are given",
          {"infer bench model.onnx --batch 32 --precision f16 --profile",
           "infer bench model.onnx input.npy --expect output.npy --json"},
          {input_flags(options), timing, expectation_flags(options), engine_flags(options)},
          bench_command};
}

Command dot(Options& options) {
  const FlagGroup picture{"Picture",
                          {{"-o,--save", "FILE", &options.save, "Write to a file instead of stdout"},
                           {"--after", "PASS", &options.after, "Show an earlier stage", passes({"import"})},
                           {"--profile", "", &options.profile, "Run the model, and colour kernels by their time"},
                           {"--text", "", &options.as_text, "List every operation as text instead"}}};
  return {"dot",
          "Draw the fused graph in Graphviz's language",
          {"infer dot model.onnx | dot -Tsvg > fused.svg", "infer dot model.onnx --after import -o imported.dot"},
          {input_flags(options), picture, engine_flags(options)},
          dot_command};
}

}  // namespace

std::vector<Command> commands_for(Options& options) {
  return {run(options),
          bench(options),
          dot(options),
          {"devices",
           "List the OpenCL devices, with a star on the one that would be used",
           {"infer devices"},
           {{"Options", {device(options), json(options)}}},
           devices_command}};
}

}  // namespace infer
