#include "cost/estimator/local_process.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cost/estimator/local_process.cc"
#include <hwy/foreach_target.h>
// After foreach_target.h.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace costd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kFloats;
constexpr hn::RebindToUnsigned<decltype(kFloats)> kIds;
using Vector = hn::Vec<decltype(kFloats)>;

constexpr size_t kLanes = hn::MaxLanes(kFloats);
// Columns are worked on this many at a time, so that no sum waits for the one before.
constexpr size_t kPanel = 4;
constexpr size_t kValueRow = LocalProcess::kOwnRow + 1;
static_assert(kNeighbourCount % kPanel == 0 && kValueRow < LocalProcess::kRows);

// By column. Only the lower half is used.
using Matrix = std::array<std::array<float, LocalProcess::kRows>, kNeighbourCount>;

size_t FirstRow(size_t column) { return column / kLanes * kLanes; }

void FillCovariances(const LocalProcess& process, size_t columns, Matrix& matrix) {
  // Beyond it, a covariance is nothing, and its products would be slow subnormal numbers.
  constexpr float kFarthest = 15;
  for (size_t first = 0; first < columns; first += kPanel) {
    for (size_t row = FirstRow(first); row <= kValueRow; row += kLanes) {
      std::array<Vector, kPanel> squares;
      const auto traits = hn::Load(kIds, &process.traits[row]);
      HWY_UNROLL(4)
      for (size_t j = 0; j < kPanel; ++j) {
        squares[j] = hn::IfThenElseZero(
            hn::RebindMask(kFloats, traits != hn::Set(kIds, process.traits[first + j])),
            hn::Set(kFloats, process.traits_weight));
      }
      for (const auto& coordinate : process.coordinates) {
        const Vector here = hn::Load(kFloats, &coordinate[row]);
        HWY_UNROLL(4)
        for (size_t j = 0; j < kPanel; ++j) {
          const Vector gap = here - hn::Set(kFloats, coordinate[first + j]);
          squares[j] = hn::MulAdd(gap, gap, squares[j]);
        }
      }
      const auto runs = hn::Load(kIds, &process.runs[row]);
      HWY_UNROLL(4)
      for (size_t j = 0; j < kPanel; ++j) {
        const uint32_t run = process.runs[first + j];
        const Vector shared =
            hn::IfThenElseZero(hn::RebindMask(kFloats, runs == hn::Set(kIds, run)),
                               hn::Load(kFloats, &process.run_variances[row]));
        const Vector distance = hn::Min(hn::Sqrt(squares[j]), hn::Set(kFloats, kFarthest));
        hn::Store(hn::MulAdd(hn::Exp(kFloats, hn::Neg(distance)),
                             hn::Set(kFloats, process.smooth_variance), shared),
                  kFloats, &matrix[first + j][row]);
      }
    }
  }
  for (size_t column = 0; column < columns; ++column)
    matrix[column][kValueRow] = process.values[column];
}

// An LDL factorisation that takes the point's covariances and the values along as two more rows, so
// that no system is left to solve.
LocalProcess::Result SolveProcess(const LocalProcess& process) {
  const size_t columns = (process.neighbours + kPanel - 1) / kPanel * kPanel;
  // L times D, and L.
  alignas(64) Matrix scaled;
  alignas(64) Matrix lower;
  FillCovariances(process, columns, scaled);
  LocalProcess::Result result;
  for (size_t first = 0; first < columns; first += kPanel) {
    for (size_t row = FirstRow(first); row <= kValueRow; row += kLanes) {
      std::array<Vector, kPanel> sums;
      HWY_UNROLL(4)
      for (size_t j = 0; j < kPanel; ++j) sums[j] = hn::Load(kFloats, &scaled[first + j][row]);
      for (size_t k = 0; k < first; ++k) {
        const Vector earlier = hn::Load(kFloats, &scaled[k][row]);
        HWY_UNROLL(4)
        for (size_t j = 0; j < kPanel; ++j)
          sums[j] = hn::NegMulAdd(earlier, hn::Set(kFloats, lower[k][first + j]), sums[j]);
      }
      HWY_UNROLL(4)
      for (size_t j = 0; j < kPanel; ++j) hn::Store(sums[j], kFloats, &scaled[first + j][row]);
    }
    for (size_t column = first; column < first + kPanel; ++column) {
      // Rounding must not take a pivot below its noise.
      const float pivot = std::max(scaled[column][column], 0.0F) + process.noise_variances[column];
      const Vector inverse = hn::Set(kFloats, column < process.neighbours ? 1 / pivot : 0);
      for (size_t row = FirstRow(first); row <= kValueRow; row += kLanes) {
        const Vector here = hn::Load(kFloats, &scaled[column][row]);
        hn::Store(here * inverse, kFloats, &lower[column][row]);
        for (size_t later = column + 1; later < first + kPanel; ++later) {
          hn::Store(hn::NegMulAdd(here, hn::Set(kFloats, scaled[column][later]) * inverse,
                                  hn::Load(kFloats, &scaled[later][row])),
                    kFloats, &scaled[later][row]);
        }
      }
      const double weight = lower[column][LocalProcess::kOwnRow];
      result.mean += weight * scaled[column][kValueRow];
      result.explained += weight * scaled[column][LocalProcess::kOwnRow];
    }
  }
  return result;
}

}  // namespace
}  // namespace costd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace costd {

HWY_EXPORT(SolveProcess);

LocalProcess::Result LocalProcess::Solve() const {
  return HWY_DYNAMIC_DISPATCH(SolveProcess)(*this);
}

}  // namespace costd
#endif
