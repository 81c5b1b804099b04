#pragma once

#include "kernels/cuda/device/functions.h"

// Softmax, row norms and their gradients. The passes after the first find the row in cache.
namespace costd::cuda {

// One row, as one of the threads that share it sees it.
template <int kWidth>
class Row {
 public:
  using Floats = Vector<float, kWidth>;

  COSTD_DEVICE Row(const Rows& rows, const Arguments& arguments)
      : rows_(rows),
        arguments_(arguments),
        index_(BlockIndex() * (kBlockThreads / rows.lanes) + ThreadIndex() / rows.lanes),
        first_(ThreadIndex() % rows.lanes * kWidth),
        // Threads past the last row only take part in the folds.
        end_(index_ < rows.rows.count ? rows.length : 0) {
    ForEach<Rows::kOther + 1>([&](int which) {
      if (Has(which)) starts_[which] = OffsetOf(rows.rows, rows.operands[which], index_);
    });
  }

  COSTD_DEVICE bool Has(int which) const { return arguments_.operands[which] != nullptr; }
  COSTD_DEVICE float size() const { return static_cast<float>(rows_.length); }

  COSTD_DEVICE Floats At(int which, int64_t at) const {
    const Operand& operand = rows_.operands[which];
    return Load<float, kWidth>(arguments_.operands[which], operand,
                               starts_[which] + (operand.repeats ? 0 : at));
  }

  // Each element of this row's `terms(at)` goes through `of` first.
  template <typename Terms, typename Of>
  COSTD_DEVICE float Total(Fold fold, const Terms& terms, const Of& of) const {
    auto total = Neutral<float>(fold);
    for (int64_t at = first_; at < end_; at += rows_.lanes * kWidth) {
      const Floats values = terms(at);
      ForEach<kWidth>([&](int i) { total = Folded(fold, total, of(values[i])); });
    }
    return AcrossLanes(total, rows_.lanes, [=](float x, float y) { return Folded(fold, x, y); });
  }

  template <typename Terms>
  COSTD_DEVICE float Total(Fold fold, const Terms& terms) const {
    return Total(fold, terms, [](float x) { return x; });
  }

  template <typename Terms>
  COSTD_DEVICE void Write(const Terms& terms) const {
    for (int64_t at = first_; at < end_; at += rows_.lanes * kWidth) {
      Store(arguments_.operands[Rows::kResult], rows_.operands[Rows::kResult].dtype,
            starts_[Rows::kResult] + at, terms(at));
    }
  }

  // One f32 for each row.
  COSTD_DEVICE void Note(int which, float value) const {
    if (first_ == 0 && end_ > 0)
      Store(arguments_.operands[which], DType::kF32, index_, Vector<float, 1>{value});
  }

 private:
  const Rows& rows_;
  const Arguments& arguments_;
  int64_t index_;
  int64_t first_;
  int64_t end_;
  std::array<int64_t, Rows::kOperands> starts_{};
};

template <size_t kWidth, typename Of>
COSTD_DEVICE std::array<float, kWidth> Mixed(std::array<float, kWidth> x,
                                             const std::array<float, kWidth>& y, const Of& of) {
  ForEach<kWidth>([&](int i) { x[i] = of(x[i], y[i]); });
  return x;
}

template <size_t kWidth, typename Of>
COSTD_DEVICE std::array<float, kWidth> Mapped(const std::array<float, kWidth>& x, const Of& of) {
  return Mixed(x, x, [&](float each, float) { return of(each); });
}

template <size_t kWidth>
COSTD_DEVICE std::array<float, kWidth> Times(const std::array<float, kWidth>& x,
                                             const std::array<float, kWidth>& y) {
  return Mixed(x, y, [](float a, float b) { return a * b; });
}

template <int kWidth>
COSTD_DEVICE void Softmax(const Rows& rows, const Row<kWidth>& row) {
  const auto scores = [&](int64_t at) {
    const auto masks = row.Has(Rows::kOther) ? row.At(Rows::kOther, at) : Filled<float, kWidth>(0);
    return Mixed(row.At(Rows::kValue, at), masks,
                 [&](float x, float mask) { return x * rows.number + mask; });
  };
  const float top = row.Total(Fold::kMax, scores);
  if (rows.kind == Rows::Kind::kLogSoftmax) {
    // Leaving one largest term out of the sum keeps the digits of a result near 0.
    const float ties = row.Total(Fold::kSum, scores, [=](float x) -> float { return x == top; });
    const float rest =
        row.Total(Fold::kSum, scores, [=](float x) { return x == top ? 0 : std::exp(x - top); });
    const float log_sum = std::log1p(rest + (ties - 1));
    row.Write(
        [&](int64_t at) { return Mapped(scores(at), [=](float x) { return x - top - log_sum; }); });
    return;
  }
  const float factor =
      1 / row.Total(Fold::kSum, scores, [=](float x) { return std::exp(x - top); });
  // A row with every element masked has no sum.
  const bool zeros = rows.kind == Rows::Kind::kMaskedSoftmax && std::isnan(factor);
  row.Write([&](int64_t at) {
    return Mapped(scores(at), [=](float x) { return zeros ? 0 : std::exp(x - top) * factor; });
  });
}

template <int kWidth>
COSTD_DEVICE void SoftmaxGradient(const Rows& rows, const Row<kWidth>& row) {
  const bool log = rows.kind == Rows::Kind::kLogSoftmaxGrad;
  const float sum = row.Total(Fold::kSum, [&](int64_t at) {
    const auto dy = row.At(Rows::kOther, at);
    return log ? dy : Times(dy, row.At(Rows::kValue, at));
  });
  row.Write([&](int64_t at) {
    return Mixed(row.At(Rows::kValue, at), row.At(Rows::kOther, at),
                 [=](float y, float dy) { return log ? dy - std::exp(y) * sum : y * (dy - sum); });
  });
}

template <int kWidth>
COSTD_DEVICE void Norm(const Rows& rows, const Row<kWidth>& row) {
  const auto values = [&](int64_t at) { return row.At(Rows::kValue, at); };
  const float mean =
      rows.kind == Rows::Kind::kRmsNorm ? 0 : row.Total(Fold::kSum, values) / row.size();
  const float squares =
      row.Total(Fold::kSum, values, [=](float x) { return (x - mean) * (x - mean); });
  const float factor = 1 / std::sqrt(squares / row.size() + rows.number);
  const auto normal = [&](int64_t at) {
    return Mapped(values(at), [=](float x) { return (x - mean) * factor; });
  };
  const auto scaled = [&](const Vector<float, kWidth>& x, int64_t at) {
    return row.Has(Rows::kScale) ? Times(x, row.At(Rows::kScale, at)) : x;
  };
  if (rows.kind != Rows::Kind::kLayerNormGrad) {
    row.Write([&](int64_t at) {
      const auto y = scaled(normal(at), at);
      if (!row.Has(Rows::kShift)) return y;
      return Mixed(y, row.At(Rows::kShift, at), [](float x, float shift) { return x + shift; });
    });
    return;
  }
  const auto pulls = [&](int64_t at) { return scaled(row.At(Rows::kOther, at), at); };
  const float mean_pull = row.Total(Fold::kSum, pulls) / row.size();
  const float along_x =
      row.Total(Fold::kSum, [&](int64_t at) { return Times(pulls(at), normal(at)); }) / row.size();
  row.Write([&](int64_t at) {
    return Mixed(pulls(at), normal(at),
                 [=](float pull, float x) { return factor * (pull - mean_pull - x * along_x); });
  });
  row.Note(Rows::kMean, mean);
  row.Note(Rows::kInverseDeviation, factor);
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Rows& rows, const Arguments& arguments) {
  const Row<kWidth> row(rows, arguments);
  if (rows.kind <= Rows::Kind::kLogSoftmax) {
    Softmax(rows, row);
  } else if (rows.kind <= Rows::Kind::kLogSoftmaxGrad) {
    SoftmaxGradient(rows, row);
  } else {
    Norm(rows, row);
  }
}

}  // namespace costd::cuda
