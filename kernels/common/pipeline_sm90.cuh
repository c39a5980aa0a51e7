// How the warps of a Hopper block hand work to one another: barriers, rings of stages, turns.
#pragma once

#include "common/mma_sm80.cuh"

namespace raddle {

constexpr int kGroupWarps = 4, kGroupThreads = kGroupWarps * kWave;  // of a warpgroup

// Lane 0's value. It tells the compiler that the warp agrees, which keeps addresses and loop
// counters in uniform registers.
template <typename T>
RADDLE_DEVICE T uniform(T value) {
  return __shfl_sync(0xffffffffu, value, 0);
}

// True in one lane of a whole warp.
RADDLE_DEVICE bool elected() {
  uint32_t chosen;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p;}" : "=r"(chosen));
  return chosen;
}

// A whole warpgroup changes its registers for each thread. One takes what another has given.
template <int kRegisters>
RADDLE_DEVICE void give_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
RADDLE_DEVICE void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// Lets `wgmma` and the copy engine see what this thread has written to shared memory.
RADDLE_DEVICE void publish_to_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// The same for barriers that it has made, and for the cluster's other blocks.
RADDLE_DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  publish_to_async();
}

// The block's place in its cluster, and the cluster's in the launch.
RADDLE_DEVICE unsigned cluster_rank() { return __clusterRelativeBlockRank(); }
RADDLE_DEVICE unsigned cluster_index() { return __clusterIdx().x; }

// Waits for `kGroups` warpgroups, on the named barrier after those of their `Turns`.
template <int kGroups>
RADDLE_DEVICE void sync_groups() {
  asm volatile("bar.sync %0, %1;" ::"n"(kGroups + 1), "n"(kGroups * kGroupThreads) : "memory");
}

// A barrier in shared memory. A phase ends when its arrivals and its expected bytes have all come.
struct Barrier {
  uint32_t address;

  RADDLE_DEVICE void init(unsigned arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals)
                 : "memory");
  }

  RADDLE_DEVICE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }

  // Arrives on the barrier at the same address in the cluster's block `rank`. That block must
  // wait for the arrival before it ends: a relaxed cluster barrier can overtake it.
  RADDLE_DEVICE void arrive_in(unsigned rank, bool really) const {
    asm volatile(
        "{.reg .b32 there; .reg .pred p; mapa.shared::cluster.u32 there, %0, %1;"
        "setp.ne.u32 p, %2, 0; @p mbarrier.arrive.shared::cluster.b64 _, [there];}" ::"r"(address),
        "r"(rank), "r"(int(really))
        : "memory");
  }

  RADDLE_DEVICE void arrive_expecting(unsigned bytes) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address), "r"(bytes)
                 : "memory");
  }

  // Waits for the end of the phase with this parity. A new barrier counts phase -1 as ended.
  RADDLE_DEVICE void wait(unsigned parity) const {
    asm volatile(
        "{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;"
        "@!p bra again;}" ::"r"(address),
        "r"(parity)
        : "memory");
  }

  // Whether `wait` would return at once.
  RADDLE_DEVICE bool has_ended(unsigned parity) const {
    uint32_t ended;
    asm volatile(
        "{.reg .pred p; mbarrier.test_wait.parity.shared::cta.b64 p, [%1], %2;"
        "selp.u32 %0, 1, 0, p;}"
        : "=r"(ended)
        : "r"(address), "r"(parity)
        : "memory");
    return ended;
  }
};

// One party's place in a ring of stages that a producer fills and consumers empty. The producer
// calls `await_empty` and completes `full`; a consuming warp calls `await_full` and `release`. Each
// then calls `advance`.
template <int kStages>
struct Ring {
  static constexpr int kBytes = 2 * 8 * kStages;

  uint32_t barriers;        // `kBytes` of shared memory
  unsigned used = kStages;  // the first so many stages go round
  unsigned stage = 0, lap = 0;

  // One thread calls it before the block synchronises, and then `publish_to_async` if the copy
  // engine is to arrive. `release` makes one arrival for a warp.
  RADDLE_DEVICE void init(unsigned consumers, unsigned producers = 1) const {
    for (unsigned i = 0; i < used; ++i) {
      Barrier{barriers + 8 * i}.init(producers);
      Barrier{barriers + 8 * (kStages + i)}.init(consumers);
    }
  }

  RADDLE_DEVICE Barrier full() const { return {barriers + 8 * stage}; }
  RADDLE_DEVICE Barrier empty() const { return {barriers + 8 * (kStages + stage)}; }

  RADDLE_DEVICE void await_empty() const { empty().wait(lap ^ 1); }
  RADDLE_DEVICE void await_full() const { full().wait(lap); }

  // The warp's lanes have all finished with the stage.
  RADDLE_DEVICE void release(bool really = true) const {
    __syncwarp();
    if (really && threadIdx.x % kWave == 0) empty().arrive();
  }

  RADDLE_DEVICE void advance() {
    if (++stage == used) stage = 0, lap ^= 1;
  }
};

// Warpgroups that take turns, from number 0 on, each as often as the others. It uses the block's
// named barriers 1 to `kGroups`.
template <int kGroups>
struct Turns {
  unsigned group;

  RADDLE_DEVICE void start() const {
    if (group == kGroups - 1) pass();
  }

  RADDLE_DEVICE void take() const {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "n"(2 * kGroupThreads) : "memory");
  }

  RADDLE_DEVICE void pass() const {
    const unsigned next = group == kGroups - 1 ? 0 : group + 1;
    asm volatile("bar.arrive %0, %1;" ::"r"(1 + next), "n"(2 * kGroupThreads) : "memory");
  }

  RADDLE_DEVICE void finish() const {
    if (group == 0) take();
  }
};

}  // namespace raddle
