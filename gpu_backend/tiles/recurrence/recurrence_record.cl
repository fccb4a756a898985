// A recurrence's tile: all the steps of some hidden units, for eight samples in one direction. The host includes this
// file too.
typedef struct {
  uint direction, first_sample, first_unit;
  uint steps, samples;
  uint member, team;  // The tiles with the other units are its neighbours in the list.
} RecurrenceTile;
