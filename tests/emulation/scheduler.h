// Where an emulated thread is, and how it meets others.
#pragma once

namespace card {

struct Place {
  unsigned thread, threads, block, blocks;
  void *shared;  // The launch's dynamic shared memory.
};

extern Place place __attribute__((visibility("hidden")));

// Waits for the wave's lanes, and returns the `value` that lane `source` gave.
int meet_wave(int value, unsigned source);

// Waits for the block's threads, and returns the bits that any gave.
int meet_block(int bits);

}  // namespace card
