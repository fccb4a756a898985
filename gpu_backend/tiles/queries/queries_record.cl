// A tile of attention with a few queries: one part of the keys, for a bundle of rows that share them. The host includes
// this file too.
typedef struct {
  uint bundle, part;
  uint first_key, end_key;
} QueriesTile;
