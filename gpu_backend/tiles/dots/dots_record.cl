// A tile of a product with a few rows: its columns from `first` up to `end`. The host includes this file too.
typedef struct {
  uint first, end;
  uint rows;  // Those that exist.
} DotsTile;
