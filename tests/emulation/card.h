// What an AMD card and its libraries give `kernels/common/vendor/amd.cuh`, made of host C++. The
// kernels and that header are compiled unchanged, after this one.
#pragma once

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

#include <initializer_list>

#include "scheduler.h"

#define __device__
#define __noinline__ __attribute__((noinline))
// One block runs at a time.
#define __shared__ static __attribute__((section("shared_memory")))

#define RADDLE_DYNAMIC_SHARED(Type, name) Type *const name = static_cast<Type *>(card::place.shared)
#define RADDLE_KERNEL_OF(...) extern "C" __attribute__((visibility("default"))) void
#define RADDLE_PARAMS(Type) const Type &

#define __ockl_get_local_id(axis) card::place.thread
#define __ockl_get_local_size(axis) card::place.threads
#define __ockl_get_group_id(axis) card::place.block
#define __ockl_get_num_groups(axis) card::place.blocks

#define __builtin_amdgcn_s_barrier() card::meet_block(0)
#define __ockl_wgred_or_i32(value) card::meet_block(value)
#define __builtin_amdgcn_wave_barrier() card::meet_wave(0, 0)
#define __builtin_amdgcn_ds_bpermute(address, value) card::meet_wave(value, (address) / 4)

// All threads are one of the host's, so memory needs no fence, scope or hint.
#define __builtin_amdgcn_fence(order, scope)
#define __HIP_MEMORY_SCOPE_AGENT 4
#define __HIP_MEMORY_SCOPE_SYSTEM 5
#define __builtin_nontemporal_load(address) (*(address))
#define __builtin_nontemporal_store(value, address) (*(address) = (value))

#define __builtin_amdgcn_exp2f(x) ((x) < -126 ? 0.0f : exp2f(x))
#define sincospif(x, sine, cosine) (*(sine) = sin(M_PI * (x)), *(cosine) = cos(M_PI * (x)))

using SignedBytes __attribute__((ext_vector_type(4))) = signed char;
using Bytes __attribute__((ext_vector_type(4))) = unsigned char;

template <typename Four>
unsigned __ockl_udot4(Four a, Four b, unsigned sum, bool) {
  return sum + (a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w);
}

#define __ockl_sdot4 __ockl_udot4
