// A tile of a product with a few rows: its columns from `first` up to `end`. The host includes this file too.
typedef struct {
  Streams streams;
  uint first, end;
} DotsTile;
