// An attention tile: up to 128 queries of one head, or up to 64 of that head in each of two images. The host includes
// this file too.
typedef struct {
  uint head;
  int query_origin, key_origin, value_origin;
  uint keys;
  // It takes these blocks of keys, as the mask hides all others. The mask changes nothing in the clear ones.
  uint first_block, end_block, first_clear, end_clear;
  ushort key_block;
  ushort key_bytes;              // Of a box, which has 64 features.
  uchar key_boxes, value_boxes;  // Side by side along the features.
  uchar halves;                  // Of the workers, that have queries.
} AttentionTile;

enum { KEY_MAP = SOURCE_MAP, QUERY_MAP = RIGHT_MAP, VALUE_MAP = OTHER_MAP };
