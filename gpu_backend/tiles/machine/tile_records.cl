// What the host writes for the tile machine. It includes this file too, which is therefore both C++ and OpenCL C.

// Where a box starts in a tensor. `origin` moves the whole tensor, in units of 16 bytes, and so picks a batch, a group
// or a head however those are laid out.
typedef struct {
  int channel, x, image, y, origin;
} Place;

// The result slots that a tile fills: for each of `boxes` side by side along x, `slots` along the channels.
typedef struct {
  Place first;
  int other_origin;    // That of the other operand, which has the result's shape.
  uint first_column;   // Of the vectors, the operands with one word a column.
  ushort other_bytes;  // In each slot; 0 for no other operand.
  ushort box_width;
  uchar boxes, slots, slot_columns;
  uchar vectors;
  uchar is_staged;    // The slots hold the result, which the workers otherwise store themselves.
  uchar block_shift;  // Unless it is 0, channels come in blocks of 1 << block_shift, each with an origin of its own.
} Results;

// A warp reads one with a single load. It has all that its first loads need, so that they wait for no other.
typedef struct {
  int variant;  // The number of the function that the workers run.
  ushort layer;
  ushort settled_layers;              // It waits for all the layers before this one,
  uint wait_first[2], wait_count[2];  // and for these runs of flags.
  uint flag;                          // The one that says that it is done.
  uchar kind;
  uchar maps;        // A bit for each of its layer's maps that it uses.
  uchar is_eager;    // The group claims its next tile as this one starts, and not as it ends.
  uchar runs_alone;  // The group starts no other until this one is done.
  Results results;
  ulong weights, vectors[2];  // Addresses.
  uint own[20];  // The record of its kind.
} __attribute__((aligned(16))) Tile;

// A tensor and the boxes in which it moves. The axes are those of a Place.
typedef struct {
  ulong address, strides[3];  // In bytes, along x, image and y.
  uint extents[5];
  uint box[4];         // How much of each axis a box spans,
  uint steps[4];       // and how far apart the elements are that it takes.
  uint element_bytes;  // 1 for bytes, 2 for f16, 4 for tf32, and 0 for no map.
  uint is_plain;       // Its boxes' rows are not swizzled in local memory, and may then have any length.
} __attribute__((aligned(128))) TensorMap;

enum { SOURCE_MAP, RIGHT_MAP, RESULT_MAP, OTHER_MAP, MAPS };

// What a layer's tiles share.
typedef struct {
  TensorMap maps[MAPS];
  float numbers[4];           // Literals of the epilogue, so that layers with other scales share its function.
  uint columns, ends[3];      // The extents of one batch of the result: along the channels, and x, image and y.
  uint sizes[10];             // The open dimensions that its function reads, and then its snippet's numbers.
  uint workspace;             // In bytes from this record.
  ushort tail_parts, tail_bytes;  // The entries that a tail's weights come in.
  ulong to_second_weights;      // From the first product's.
  ulong pointers[69];         // `out`, `in0`, `in1` and so on.
  int block_origins[64];  // Added to a tile's.
} Layer;

// The tiles that a launch claims from one counter, and what that held when the launch began.
typedef struct {
  uint first, count, first_claim;
} Queue;

// A list has a second one where two groups share a multiprocessor, and should not run the same small layer.
// The groups agree on those through a word for each multiprocessor, its seat.
enum { QUEUES = 2, SEATS = 256 };
typedef struct {
  Queue each[QUEUES];
} Queues;

// One buffer holds the layers' records, and then these, which start at so many bytes. Progress has their meanings.
typedef struct {
  uint tiles, layer_sizes, addresses;
  uint claims, seats, finished, flags, meetings;
} Sections;
