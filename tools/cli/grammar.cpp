#include "tools/cli/grammar.hpp"

#include "engine/calibration/methods.hpp"
#include "engine/detection/detection.hpp"
#include "passes/pipeline.hpp"
#include "tools/cli/completion.hpp"
#include "tools/terminal/terminal.hpp"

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

Flag labels(Options& options) { return {"--labels", "FILE", &options.labels, "The classes' names, one a line"}; }

Flag between(double least, double most, Flag flag) {
  flag.least = least;
  flag.most = most;
  return flag;
}

Flag needing(const std::string& other, Flag flag) {
  flag.needs = other;
  return flag;
}

Flag excluding(const std::vector<std::string>& others, Flag flag) {
  flag.excludes = others;
  return flag;
}

FlagGroup input_flags(Options& options) {
  return {"Inputs",
          {{"inputs", "", &options.inputs, "FILE or FOLDER for the next input, NAME=FILE, or NAME:=NUMBER"},
           {"--batch", "N", &options.shapes.batch, "Fix an open first dimension, or run N samples at a time"},
           {"--dim", "NAME=N", &options.shapes.dimensions, "Fix an open dimension"},
           {"--shape", "NAME=1x3x224x224", &options.shapes.shapes, "Fix an input's shape"},
           {"--rate", "HZ", &options.rate, "The sample rate that a recording must have"}}};
}

FlagGroup preprocessing_flags(PreprocessingOptions& options) {
  return {"Preprocessing",
          {{"--preset", "", &options.preset, "Resize, crop and normalise as torchvision does", {"imagenet"}},
           {"--resize", "N|HxW", &options.resize, "Resize an image's short side to N, or all of it to HxW"},
           {"--crop", "N|HxW", &options.crop, "Keep an image's centre"},
           {"--letterbox", "", &options.letterbox, "Fit the whole image into the input, and pad the rest"},
           between(0, 255, {"--pad", "VALUE", &options.pad, "The padding's grey; default 114"}),
           {"--bgr", "", &options.bgr, "The model's channels are blue, green, red"},
           {"--scale", "X|X,Y,Z|FILE", &options.scale, "The input becomes (x * scale - mean) / std"},
           {"--mean", "X|X,Y,Z|FILE", &options.mean, "One number, one a channel, or a whole image"},
           {"--std", "X|X,Y,Z|FILE", &options.deviation, "Likewise"}}};
}

FlagGroup engine_flags(Options& options) {
  return {
      "Device and compiler",
      {device(options),
       {"--precision", "", &options.precision, "The narrowest arithmetic; default f32", {"f32", "tf32", "f16", "int8"}},
       {"--calibration", "TABLE", &options.calibration,
        "For int8: the ranges from infer calibrate, TensorRT or ONNX Runtime"},
       {"--keep-float", "PATTERN", &options.keep_float, "Keep nodes in f32, by name or operator; * is a wildcard"},
       {"--portable", "", &options.portable, "Standard OpenCL only: no vendor instructions"},
       {"--disable-pass", "PASS", &options.disabled_passes, "Skip a pass, such as fuse", passes()},
       {"--kernel", "PREFIX", &options.kernel, "Prefer the kernel configurations whose names start so"},
       {"--layout", "NAME", &options.layout, "Force a layout of results or weights, such as b_fs_yx_fsv16"},
       {"--separate-launches", "", &options.separate_launches, "Give each kernel a launch of its own"},
       {"--max-nodes", "N", &options.most_nodes, "The limit on a model's nodes once its loops are unrolled"},
       {"--cache-dir", "DIR", &options.cache_folder, "Keeps built kernels and tuning", {}, "INFER_CACHE_DIR"},
       {"--no-cache", "", &options.no_cache, "Neither read nor keep built kernels and tuning"}}};
}

FlagGroup tolerance_flags(Options& options) {
  return {"Comparison",
          {{"--rtol", "X", &options.relative_tolerance,
            "Relative tolerance; default 1e-3 in f32, else 1e-2. Without this or --atol, int8 goes by its noise"},
           {"--atol", "X", &options.absolute_tolerance,
            "Absolute tolerance; default 2e-4 of the largest value in f32, else 8e-3"}}};
}

FlagGroup expectation_flags(Options& options) {
  FlagGroup group = tolerance_flags(options);
  group.flags.insert(group.flags.begin(), {"--expect", "[NAME=]FILE", &options.expected,
                                           "Compare outputs with this; exit with 1 if they differ"});
  return group;
}

/// For a command that feeds a model: its own groups, between those that all such commands share.
std::vector<FlagGroup> model_flags(Options& options, std::vector<FlagGroup> groups) {
  groups.insert(groups.begin(), {"", {model(options)}});
  groups.insert(groups.end(),
                {input_flags(options), preprocessing_flags(options.preprocessing), engine_flags(options)});
  return groups;
}

Command run(Options& options) {
  const FlagGroup outputs{
      "Outputs",
      {{"-o,--save", "PATH", &options.save,
        "Write FILE.npy, .npz, .csv, .bin, .pb or .png, or DIR/ with a file an output"},
       {"--format", "", &options.format, "Of the files in DIR/; default npy", {"npy", "bin", "pb", "png"}},
       {"--output", "NAME", &options.outputs, "Return this tensor, which may be an inner one"},
       {"--top", "K", &options.top, "Rank each row's classes"},
       labels(options),
       {"--softmax", "", &options.softmax, "Turn each row into probabilities"},
       {"--values", "", &options.values, "List every value"},
       json(options)}};
  const FlagGroup boxes{
      "Detection",
      {excluding({"--top", "--softmax"},
                 {"--detect", "", &options.detect, "List a detector's boxes; -o FILE.png or DIR/ draws them"}),
       needing(
           "--detect",
           between(0, 1, {"--confidence", "X", &options.confidence, "The score that a box must pass; default 0.25"})),
       needing("--detect", between(0, 1,
                                   {"--iou", "X", &options.overlap,
                                    "The overlap at which the weaker box is dropped; default 0.45"})),
       needing("--detect", {"--head", "NAME", &options.head,
                            "The outputs' layout, such as yolov5, where it is ambiguous", head_names()})}};
  const FlagGroup pieces{"Recordings and state",
                         {excluding({"--detect"}, {"--chunk", "N", &options.chunk,
                                                   "Cut the last axis into pieces of N, and stack their results"}),
                          excluding({"--detect"}, {"--carry", "INPUT=OUTPUT", &options.carries,
                                                   "Feed an output to an input of the next piece or sample"})}};
  return {"run",
          "Run a model, and print or write its outputs (the default command)",
          {"infer model.onnx input.bin", "infer model.onnx cat.jpg --preset imagenet --top 5 --labels labels.txt",
           "infer model.onnx input_ids=ids.npy attention_mask=mask.npy token_type_ids:=0 -o out/",
           "infer model.onnx photos/ --preset imagenet --batch 32 --top 1 --json",
           "infer forest.onnx table.csv -o scored.csv", "infer yolo.onnx street.jpg --detect -o boxes.png",
           "infer vad.onnx speech.wav sr:=16000 --chunk 512 --carry state=stateN -o voice.npy"},
          model_flags(options, {outputs, boxes, pieces, expectation_flags(options)}),
          run_command};
}

Command bench(Options& options) {
  const FlagGroup timing{"Timing",
                         {{"--warmup", "MS", &options.warmup_ms, "Run this long before timing; default 200"},
                          {"--duration", "S", &options.duration_seconds, "Time for this long; default 3"},
                          {"--iterations", "N", &options.iterations, "Time this many inferences instead"},
                          {"--profile", "", &options.profile, "Rank the layers by their time"},
                          {"--trace", "FILE", &options.trace, "Write the layers' timeline, for Perfetto"},
                          json(options)}};
  const FlagGroup text{"A language model's folder",
                       {{"--prompt-tokens", "N", &options.prompt_tokens, "The length of the prompt; default 128"},
                        {"--new-tokens", "N", &options.new_tokens, "How many tokens to write; default 256"}}};
  return {"bench",
          "Time a model, on seeded inputs unless others are given",
          {"infer bench model.onnx --batch 32 --precision f16 --profile",
           "infer bench model.onnx input.npy --expect output.npy --json", "infer bench smollm2/ --precision f16"},
          model_flags(options, {timing, text, expectation_flags(options)}),
          bench_command};
}

Command build(Options& options) {
  return {"build",
          "Build a model's kernels ahead, so that no run has to",
          {"infer build model.onnx --precision f16", "infer build model.onnx --batch 1 --cache-dir deploy/cache"},
          model_flags(options, {{"Report", {json(options)}}}),
          build_command};
}

Command tune(Options& options) {
  const FlagGroup search{
      "Search",
      {{"--budget", "S", &options.budget_seconds, "Search for about this long at most; default 120"}, json(options)}};
  return {"tune",
          "Time a model's kernel configurations, and keep the fastest for later runs",
          {"infer tune model.onnx --batch 8 --precision f16 --budget 300"},
          model_flags(options, {search}),
          tune_command};
}

Command dot(Options& options) {
  const FlagGroup picture{
      "Picture",
      {{"-o,--save", "FILE", &options.save, "Write to a file instead of stdout"},
       {"--after", "PASS", &options.after, "Show an earlier stage; import is the first", passes({"import"})},
       {"--text", "", &options.as_text, "List every operation as text instead"},
       excluding({"--after", "--text"},
                 {"--profile", "", &options.profile, "Run the model, and colour kernels by their time"})}};
  return {"dot",
          "Draw the fused graph in Graphviz's language",
          {"infer dot model.onnx | dot -Tsvg > fused.svg", "infer dot model.onnx --after import -o imported.dot"},
          model_flags(options, {picture}),
          dot_command};
}

Command calibrate(Options& options) {
  const FlagGroup table{
      "Table",
      {{"-o,--save", "FILE", &options.save, "Default: MODEL.calib.json, in the working directory"},
       {"--format", "", &options.table_format, "Default json", {"json", "tensorrt"}},
       {"--method", "", &options.method, "How much of each range to keep; default " + Method().name, method_names()},
       between(50, 100,
               {"--percentile", "P", &options.percentile,
                "Keep this percentage of each tensor's values; default 99.999"})}};
  const FlagGroup report{
      "Report",
      {{"--rank-samples", "N", &options.ranking_samples, "Rank the layers' cost in accuracy on N samples"},
       {"--no-ranking", "", &options.skips_ranking, "Only write the table"},
       json(options)}};
  std::vector<FlagGroup> groups = model_flags(options, {table, report});
  // Ranges are those of the f32 model.
  std::erase_if(groups.back().flags,
                [](const Flag& flag) { return flag.names == "--precision" || flag.names == "--calibration"; });
  return {"calibrate",
          "Measure a float model's ranges on samples, and write the table that int8 needs",
          {"infer calibrate model.onnx photos/ --preset imagenet -o model.calib.json",
           "infer model.onnx cat.jpg --preset imagenet --precision int8 --calibration model.calib.json"},
          groups,
          calibrate_command};
}

Command verify(Options& options) {
  const FlagGroup report{"Report", {{"--all", "", &options.lists_tensors, "List every tensor's error"}, json(options)}};
  return {"verify",
          "Compare an optimised run with a plain f32 one, and name the first tensor that drifts",
          {"infer verify model.onnx cat.jpg --preset imagenet --precision f16"},
          model_flags(options, {report, tolerance_flags(options)}),
          verify_command};
}

Command eval(Options& options) {
  const FlagGroup scoring{
      "Scoring",
      {{"folder", "", &options.folder, "The samples, in a subfolder a class unless there is --truth"},
       {"--truth", "FILE", &options.truth, "Lines of a file in the folder and its class"},
       labels(options),
       {"--output", "NAME", &options.outputs, "The tensor with the scores; default the first output"},
       {"--max-drop", "POINTS", &options.largest_drop, "Exit with 1 if top-1 is further below f32's"},
       json(options)}};
  return {"eval",
          "Measure top-1 and top-5 accuracy over a labelled folder",
          {"infer eval model.onnx val/ --preset imagenet --precision f16 --max-drop 0.2",
           "infer eval model.onnx photos/ --truth val.txt --preset imagenet"},
          model_flags(options, {scoring}),
          eval_command};
}

Command test(Options& options) {
  const FlagGroup cases{
      "Options",
      {{"folders", "", &options.inputs, "With a model.onnx and test_data_set_N/, or with such folders"},
       json(options)}};
  return {"test",
          "Run folders in ONNX's test layout",
          {"infer test resnet50/", "infer test onnx/backend/test/data/node --rtol 1e-3 --atol 1e-7"},
          {cases, tolerance_flags(options), engine_flags(options)},
          test_command};
}

Status completion_command(const Options& options) {
  Options unused;
  print_result(completion_script(commands_for(unused), options.shell));
  return Status::Success;
}

}  // namespace

std::vector<Command> commands_for(Options& options) {
  return {
      run(options),
      {"generate",
       "Stream a language model's text. Needs the Python package",
       {"infer generate smollm2/ 'Why is the sky blue?'"},
       {},
       nullptr},
      bench(options),
      build(options),
      tune(options),
      {"inspect",
       "List a model's inputs, outputs and operators, and any that are unsupported",
       {"infer inspect model.onnx"},
       {{"Options", {model(options), json(options)}}},
       inspect_command},
      dot(options),
      calibrate(options),
      verify(options),
      eval(options),
      test(options),
      {"devices",
       "List the OpenCL devices, with a star on the one that would be used",
       {"infer devices", "infer devices --device gpu --json", "infer devices --check"},
       {{"Options",
         {device(options),
          {"--check", "", &options.checks_device, "Try that device's kernels on known answers, and time it"},
          json(options)}}},
       devices_command},
      {"ops", "List the supported operators", {"infer ops | grep Conv"}, {{"Options", {json(options)}}}, ops_command},
      {"completion",
       "Print a script that makes a shell complete infer's arguments",
       {"source <(infer completion bash)"},
       {{"Options", {{"shell", "", &options.shell, "The shell to write it for", {"bash", "zsh"}}}}},
       completion_command}};
}

}  // namespace infer
