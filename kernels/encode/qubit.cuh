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

// diag(1, phase) H applied to `qubit`.
RADDLE_DEVICE Qubit mixed_and_turned(Qubit qubit, Complex<double> phase) {
  return {(qubit.of[0] + qubit.of[1]) * kRootHalf, (qubit.of[0] - qubit.of[1]) * kRootHalf * phase};
}

RADDLE_DEVICE QubitAndSlope z_feature_map(Complex<double> phase, double alpha, unsigned reps) {
  QubitAndSlope qubit = {{{{1, 0}, {0, 0}}}, {}};
  for (unsigned rep = 0; rep < reps; ++rep) {
    qubit = {mixed_and_turned(qubit.state, phase), mixed_and_turned(qubit.slope, phase)};
    qubit.slope.of[1] = qubit.slope.of[1] + qubit.state.of[1] * Complex<double>{0, alpha};
  }
  return qubit;
}

RADDLE_DEVICE QubitAndSlope qubit_of(const Circuit &circuit, double x) {
  const Method method = circuit.method;
  const bool rotates =
      method == Method::RotationX || method == Method::RotationY || method == Method::RotationZ;
  const double rate = rotates ? 0.5 : method == Method::ZFeatureMap ? circuit.alpha : 1;
  double s, c;
  sincos(rate * x, &s, &c);
  const double ds = rate * c, dc = -rate * s;
  switch (method) {
    case Method::Phase:
      return {{{{kRootHalf, 0}, {kRootHalf * c, kRootHalf * s}}},
              {{{0, 0}, {kRootHalf * dc, kRootHalf * ds}}}};
    case Method::IqpZ:
      return {{{{(1 + c) / 2, s / 2}, {(1 - c) / 2, -s / 2}}},
              {{{dc / 2, ds / 2}, {-dc / 2, -ds / 2}}}};
    case Method::RotationX:
      return {{{{c, 0}, {0, -s}}}, {{{dc, 0}, {0, -ds}}}};
    case Method::RotationZ:
      return {{{{c, -s}, {0, 0}}}, {{{dc, -ds}, {0, 0}}}};
    case Method::ZFeatureMap:
      return z_feature_map({c, s}, rate, circuit.reps);
    default:
      return {{{{c, 0}, {s, 0}}}, {{{dc, 0}, {ds, 0}}}};
  }
}

}  // namespace raddle
