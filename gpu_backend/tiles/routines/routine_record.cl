// A routine's tile: the items from `first` up to `end`. The host includes this file too.
typedef struct {
  uint first, end;
} RoutineTile;
