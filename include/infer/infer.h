/* infer: runs ONNX models on OpenCL devices.
 *
 * Errors   A function that can fail returns a status, and infer_last_error() then says what was wrong. It leaves its
 *          last argument null, and every handle usable.
 * Handles  What a function gives through a pointer to a pointer is the caller's, to end with its _free function, which
 *          also takes null. Handles may be freed in any order. Any other pointer that a function returns lasts as long
 *          as the handle that it came from.
 * Threads  Any number of threads may use a const handle at once. The others serve one thread at a time.
 * Tensors  They are DLPack's, in host memory. Inputs may have any strides, and are only read during the call.
 * Fork     A child that was forked after the devices were listed or opened gets INFER_DEVICE_ERROR.
 */
#ifndef INFER_INFER_H
#define INFER_INFER_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */
#include <dlpack/dlpack.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Statuses */

/** The errors have the numbers of the command's exit statuses. */
typedef enum infer_status {
  INFER_OK = 0,
  INFER_INPUT_ERROR = 2, /**< A bad argument, option, tensor or file. */
  INFER_MODEL_ERROR = 3, /**< An invalid or unsupported model. */
  INFER_DEVICE_ERROR = 4 /**< No device, a failure of the device, or too little memory. */
} infer_status;

/** The message of this thread's last failure, until its next. */
const char* infer_last_error(void);
/** Such as "0.1.0". */
const char* infer_version(void);

/* Types */

/** The codes of DLDataType that older versions of DLPack's header lack. A type of under 8 bits takes a whole byte. */
enum {
  INFER_BOOL = 6, /**< Of 8 bits. */
  INFER_FLOAT8_E4M3FN = 10,
  INFER_FLOAT8_E4M3FNUZ = 11,
  INFER_FLOAT8_E5M2 = 12,
  INFER_FLOAT8_E5M2FNUZ = 13,
  INFER_FLOAT8_E8M0 = 14,
  INFER_FLOAT4_E2M1 = 17,
  INFER_STRING = kDLOpaqueHandle /**< Of 8 * sizeof(infer_string) bits. */
};

/** An element of a tensor of strings: UTF-8, with no terminator. */
typedef struct infer_string {
  const char* data;
  size_t size;
} infer_string;

/* Devices */

typedef struct infer_devices infer_devices;
typedef struct infer_device infer_device;

/** Every OpenCL device. There may be none. */
infer_status infer_devices_list(infer_devices** devices);
size_t infer_devices_count(const infer_devices* devices);
/** Null past the end, as for every list here. */
const infer_device* infer_devices_at(const infer_devices* devices, size_t index);
void infer_devices_free(infer_devices* devices);

/** Its place in the list. */
size_t infer_device_index(const infer_device* device);
const char* infer_device_name(const infer_device* device);
/** "gpu", "cpu" or "other". */
const char* infer_device_kind(const infer_device* device);
const char* infer_device_platform(const infer_device* device);
const char* infer_device_driver(const infer_device* device);
int64_t infer_device_memory_bytes(const infer_device* device);

/* Ports: a model's inputs and outputs, as it declares them */

typedef struct infer_port infer_port;

/** A run takes and gives a list of named tensors. A plain port has one, and these flags tell of the others. */
enum {
  INFER_PORT_HAS_DEFAULT = 1, /**< An input with an initializer, which may be left out. */
  INFER_PORT_OPTIONAL = 2,    /**< It may have no tensor. */
  INFER_PORT_SEQUENCE = 4,    /**< It has any number of tensors, in order. */
  /** It has two tensors: K keys, then K values. With INFER_PORT_SEQUENCE it is N maps with the same keys, as ZipMap
   * makes them, and the values are N by K. */
  INFER_PORT_MAP = 8
};

const char* infer_port_name(const infer_port* port);
unsigned infer_port_flags(const infer_port* port);
/** Of its elements, or of a map's values. */
DLDataType infer_port_type(const infer_port* port);
/** Of a map's keys. */
DLDataType infer_port_key_type(const infer_port* port);
/** -1 if it is open. */
int infer_port_rank(const infer_port* port);
/** -1 if it is open. */
int64_t infer_port_extent(const infer_port* port, int axis);
/** The name of an open extent. Null if it has none. */
const char* infer_port_extent_name(const infer_port* port, int axis);

/* Models, which need no device */

typedef struct infer_model infer_model;

/** Maps the file, and those beside it that hold its weights. They must not be overwritten while it is in use. */
infer_status infer_model_open(const char* path, infer_model** model);
/** Copies the bytes of an ONNX file that holds its own weights. */
infer_status infer_model_from_bytes(const void* bytes, size_t size, infer_model** model);
void infer_model_free(infer_model* model);
/** Fails with a list of the operators that are not supported, if the model has any. */
infer_status infer_model_check(const infer_model* model);

size_t infer_model_input_count(const infer_model* model);
const infer_port* infer_model_input(const infer_model* model, size_t index);
size_t infer_model_output_count(const infer_model* model);
const infer_port* infer_model_output(const infer_model* model, size_t index);

/* A text that the file leaves out is empty. */
const char* infer_model_producer(const infer_model* model);
const char* infer_model_domain(const infer_model* model);
const char* infer_model_description(const infer_model* model);
const char* infer_model_graph_name(const infer_model* model);
const char* infer_model_graph_description(const infer_model* model);
/** -1 if it has none. */
int64_t infer_model_version(const infer_model* model);
/** The pairs of ONNX's metadata_props. */
size_t infer_model_metadata_count(const infer_model* model);
const char* infer_model_metadata_key(const infer_model* model, size_t index);
const char* infer_model_metadata_value(const infer_model* model, size_t index);

/* Options, which are checked when an engine is created */

typedef struct infer_options infer_options;

typedef enum infer_severity {
  INFER_LOG_PROGRESS = 0, /**< What a build is doing. Each replaces the one before, and an empty one ends the build. */
  INFER_LOG_NOTE = 1,
  INFER_LOG_WARNING = 2
} infer_severity;

/** Called on a thread that has called the engine, perhaps on several at once. It must not call that engine. */
typedef void (*infer_log)(void* context, infer_severity severity, const char* message);

infer_status infer_options_create(infer_options** options);
void infer_options_free(infer_options* options);

/** "f32", "tf32", "f16" or "int8". The default is $INFER_PRECISION, or else "f32". */
infer_status infer_options_set_precision(infer_options* options, const char* precision);
/** An index, "gpu", "cpu" or part of a name. The default is $INFER_DEVICE, or else the strongest device. */
infer_status infer_options_set_device(infer_options* options, const char* device);
/** The calibration table that a float model needs at int8. */
infer_status infer_options_set_calibration(infer_options* options, const char* path);
/** Keeps the nodes whose name or operator matches in f32. The pattern may hold the wildcards *, ? and [...]. */
infer_status infer_options_add_keep_float(infer_options* options, const char* pattern);
/** Asks for one of the model's tensors, which may be an inner one. The default is all of its outputs. */
infer_status infer_options_add_output(infer_options* options, const char* name);
/** Where built programs and tuning are kept; empty to keep none. The default is $INFER_CACHE_DIR, or else infer/ in
 * the user's cache folder. */
infer_status infer_options_set_cache_dir(infer_options* options, const char* path);
/** Uses only the kernels that are standard OpenCL. */
infer_status infer_options_set_portable(infer_options* options, bool portable);
/** The most nodes that the model may have once its loops are unrolled, and the most rounds of a loop: 250,000. */
infer_status infer_options_set_max_nodes(infer_options* options, int64_t count);
/** For a detector: adds a last output "detections" of [images, rows, 6]. A row is a box's left, top, right and bottom
 * in the input's pixels, its score and its class. The best come first, and zeros follow the last. A box needs a score
 * above `confidence`, and no better one of its class may overlap it by more than `iou`. `head` may be null, or else
 * name the outputs' layout as the command's flag does. */
infer_status infer_options_set_detection(infer_options* options, double confidence, double iou, const char* head);
/** Without a log, the library says nothing. `context` must last as long as the engine and what is made from it. */
infer_status infer_options_set_log(infer_options* options, infer_log log, void* context);

/* Tensors that the library owns */

typedef struct infer_tensor infer_tensor;

/** In row order, without strides. The caller may write to its elements, unless they are strings. */
const DLTensor* infer_tensor_view(const infer_tensor* tensor);
void infer_tensor_free(infer_tensor* tensor);

/** The tensors that one run gave, in the order of the engine's outputs. Later runs never change them. */
typedef struct infer_result infer_result;

size_t infer_result_count(const infer_result* result);
const char* infer_result_name(const infer_result* result, size_t index);
/** As infer_tensor_view. */
const DLTensor* infer_result_tensor(const infer_result* result, size_t index);
/** Keeps one tensor beyond the result's end, without a copy. */
infer_status infer_result_keep(const infer_result* result, size_t index, infer_tensor** tensor);
void infer_result_free(infer_result* result);

/* Engines: one model on one device */

typedef struct infer_engine infer_engine;

/** `options` may be null. Kernels are built by the first run that needs them, or by infer_engine_build. */
infer_status infer_engine_create(const infer_model* model, const infer_options* options, infer_engine** engine);
void infer_engine_free(infer_engine* engine);

const infer_device* infer_engine_device(const infer_engine* engine);
/** The outputs that the options ask for. An inner tensor is declared as f32 of an open rank, whatever it will be. */
size_t infer_engine_output_count(const infer_engine* engine);
const infer_port* infer_engine_output(const infer_engine* engine, size_t index);

/** Builds ahead what runs will need, and keeps it in the cache. */
infer_status infer_engine_build(const infer_engine* engine);

/** Runs the model on `count` tensors. With null for `names`, they are its inputs without a default, in order.
 * Runs on several threads share the weights, and one's copies overlap another's arithmetic. */
infer_status infer_engine_run(const infer_engine* engine, const char* const* names, const DLTensor* tensors,
                              size_t count, infer_result** result);

/** The same, but it calls `inputs_read` on this thread as soon as the caller may change the inputs, unless it fails
 * before that. This lets a producer that refills one buffer work while the device does. */
infer_status infer_engine_run_notify(const infer_engine* engine, const char* const* names, const DLTensor* tensors,
                                     size_t count, void (*inputs_read)(void* context), void* context,
                                     infer_result** result);

/** An uninitialised tensor in memory that the device reads directly. It, or any part of it in row order, is the
 * fastest input. */
infer_status infer_engine_empty(const infer_engine* engine, DLDataType type, const int64_t* shape, int rank,
                                infer_tensor** tensor);

/* Streams: runs of a model that hands state back to itself */

typedef struct infer_stream infer_stream;

/** Each run feeds `outputs[i]` to `inputs[i]` of the next, on the device, and leaves it out of the result. */
infer_status infer_stream_create(const infer_engine* engine, const char* const* inputs, const char* const* outputs,
                                 size_t count, infer_stream** stream);
void infer_stream_free(infer_stream* stream);

/** As infer_engine_run. A tensor that is given for the state replaces it, and otherwise the state starts as zeros.
 * With null for `names`, the tensors leave the state out. A run that fails leaves the state as it was. */
infer_status infer_stream_run(infer_stream* stream, const char* const* names, const DLTensor* tensors, size_t count,
                              infer_result** result);
/** Forgets the state. */
void infer_stream_reset(infer_stream* stream);

/* Generators: the token loop of a language model, with its cache on the device */

typedef struct infer_generator infer_generator;

/** Takes a folder as optimum or onnxruntime-genai's builder exports it, or a decoder's file in one. `options` may be
 * null, and name no outputs. */
infer_status infer_generator_open(const char* folder, const infer_options* options, infer_generator** generator);
void infer_generator_free(infer_generator* generator);

const infer_device* infer_generator_device(const infer_generator* generator);
const char* infer_generator_precision(const infer_generator* generator);
/** The most tokens that the model reads. */
int64_t infer_generator_context_length(const infer_generator* generator);
/** If so, a prompt is the encoder's input, and the decoder starts by itself. */
bool infer_generator_is_encoder_decoder(const infer_generator* generator);
/** The stop tokens that the folder names. */
size_t infer_generator_stop_count(const infer_generator* generator);
int64_t infer_generator_stop_token(const infer_generator* generator, size_t index);
/** The device memory of the last step: its weights, and all of it. */
int64_t infer_generator_weight_bytes(const infer_generator* generator);
int64_t infer_generator_device_bytes(const infer_generator* generator);

/** A temperature of 0, the default, takes the likeliest token. Otherwise one is drawn from the `top_k` likeliest, or
 * from all if that is 0, and among those from the fewest that make up `top_p` of the probability. */
infer_status infer_generator_set_sampling(infer_generator* generator, double temperature, int64_t top_k, double top_p,
                                          uint64_t seed);
/** Replaces the folder's stop tokens. */
infer_status infer_generator_set_stop(infer_generator* generator, const int64_t* tokens, size_t count);

/** Reads `batch` prompts, which lie one after another in `ids`. It skips what the cache still holds of them, so for a
 * new turn, give the whole conversation. With -1 for `max_new_tokens`, only a stop token or the context ends one. */
infer_status infer_generator_start(infer_generator* generator, const int64_t* ids, const size_t* lengths, size_t batch,
                                   int64_t max_new_tokens);
/** Writes a token for each prompt: a stop token too, and -1 after its end. Once all have ended, it writes none and sets
 * `done`. To cancel, stop calling it. */
infer_status infer_generator_next(infer_generator* generator, int64_t* tokens, bool* done);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
