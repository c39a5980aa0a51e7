// The state that a product method gives one qubit, and its derivative by the feature.
#pragma once

#include "common/complex.cuh"
#include "params.h"

namespace raddle {

struct Qubit {
  Complex<double> of[2];  // the values 0 and 1

  // Any method's first amplitude has a real part that depends on the angle, or else its second.
  RADDLE_DEVICE bool is_finite() const { return isfinite(of[0].re + of[1].re); }
};

// What a caller leaves unread is not computed.
struct QubitAndSlope {
  Qubit state, slope;
};

constexpr double kRootHalf = 0.70710678118654752440;

// The turn e^(ia) with its parts (1 + e^(ia)) / 2 and (1 - e^(ia)) / 2. They come from half the
// angle, so that nothing cancels at a small one. `slope` is the first part's by the feature.
struct Turn {
  Complex<double> whole, even, odd, slope;

  RADDLE_DEVICE Turn(double half_cosine, double half_sine, double rate) {
    const Complex<double> half = {half_cosine, half_sine};
    whole = half * half, even = half * half_cosine, odd = half * Complex<double>{0, -half_sine};
    slope = whole * Complex<double>{0, rate / 2};
  }

  // Two repeats of diag(1, whole) H, which are diag(1, whole) ((even, odd), (odd, even)).
  RADDLE_DEVICE QubitAndSlope twice(QubitAndSlope qubit) const {
    const auto mixed = [&](Qubit q) {
      return Qubit{even * q.of[0] + odd * q.of[1], odd * q.of[0] + even * q.of[1]};
    };
    const Qubit state = mixed(qubit.state), carried = mixed(qubit.slope);
    const Complex<double> added = slope * (qubit.state.of[0] - qubit.state.of[1]);
    return {{state.of[0], whole * state.of[1]},
            {carried.of[0] + added, whole * (carried.of[1] - added) + slope * state.of[1] * 2}};
  }
};

// Phase encoding is one repeat.
RADDLE_DEVICE QubitAndSlope z_feature_map(const Turn &turn, unsigned reps) {
  QubitAndSlope qubit = {{{{1, 0}, {0, 0}}}, {}};
  if (reps % 2 != 0) {
    qubit = {{{{kRootHalf, 0}, turn.whole * kRootHalf}}, {{{0, 0}, turn.slope * (2 * kRootHalf)}}};
  }
  for (unsigned pair = 0; pair < reps / 2; ++pair) qubit = turn.twice(qubit);
  return qubit;
}

RADDLE_DEVICE QubitAndSlope qubit_of(const Circuit &circuit, double x) {
  const Method method = circuit.method;
  const double rate = method == Method::ZFeatureMap ? circuit.alpha
                      : method == Method::Angle     ? 2
                                                    : 1;
  // Of half the angle. Angle encoding's is x, which doubling might overflow.
  double s, c;
  sincos(method == Method::Angle ? x : rate * x / 2, &s, &c);
  const double ds = rate / 2 * c, dc = -rate / 2 * s;
  const Turn turn(c, s, rate);
  switch (method) {
    case Method::Phase:
    case Method::ZFeatureMap:
      return z_feature_map(turn, circuit.reps);
    case Method::IqpZ:
      return {{turn.even, turn.odd}, {turn.slope, turn.slope * -1}};
    case Method::RotationX:
      return {{{{c, 0}, {0, -s}}}, {{{dc, 0}, {0, -ds}}}};
    case Method::RotationZ:
      return {{{{c, -s}, {0, 0}}}, {{{dc, -ds}, {0, 0}}}};
    default:
      return {{{{c, 0}, {s, 0}}}, {{{dc, 0}, {ds, 0}}}};
  }
}

}  // namespace raddle
