// An image norm's tile: some pixels of one image, and a slab of its channels that holds whole groups. The host includes
// this file too.
typedef struct {
  uint image, first_run;  // A run is eight channels.
  uint pixels;            // Of the image.
  uint member, team;      // The tiles with its other pixels are this one's neighbours in the list.
  uint first_member;      // Among the layer's tiles.
} NormTile;
