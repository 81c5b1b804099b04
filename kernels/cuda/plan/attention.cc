// Attention in halves is one kernel of cuDNN's. Any other is two products with a softmax between.

#include <algorithm>

#include "base/checked_math.h"
#include "kernels/cuda/plan/chain.h"
#include "kernels/cuda/plan/planners.h"
#include "kernels/cuda/plan/products.h"
#include "kernels/cuda/plan/rows.h"

namespace costd::cuda {
namespace {

constexpr size_t kMaskInput = 3;
// In halves: 16 bytes.
constexpr int64_t kRowAlignment = 8;

int64_t MatrixCount(const Region& region) { return Product(region.shape, 0, region.rank() - 2); }

Shape EndingLike(Shape leading, const Region& matrices) {
  leading.insert(leading.end(), matrices.shape.end() - 2, matrices.shape.end());
  return leading;
}

Region ReshapedOrStaged(const Region& region, const Shape& shape, Plan& plan) {
  if (std::optional<Region> same = region.Reshaped(shape)) return *same;
  return Staged(region, region.dtype, plan).Reshaped(shape).value();
}

class Attention {
 public:
  explicit Attention(const Op& op)
      : op_(op),
        result_(op.Out()),
        keys_(op.attrs().Flag("transpose_keys") ? op.In(1) : op.In(1).Transposed()),
        leading_(result_.shape.begin(), result_.shape.end() - 2),
        scores_(result_.shape),
        batch_(leading_.size() > 1 ? leading_[0] : 1) {
    scores_.back() = keys_.shape[keys_.rank() - 2];
  }

  Plan Fused() const {
    Plan plan;
    const std::optional<Region> result =
        result_.Reshaped(EndingLike({batch_, MatrixCount(result_) / batch_}, result_));
    if (!IsHalf(result_.dtype) || !result || !HasAlignedRows(*result) ||
        keys_.shape.back() % kRowAlignment != 0 || MatrixCount(keys_) % batch_ != 0 ||
        MatrixCount(op_.In(2)) % batch_ != 0 || MatrixCount(op_.In(0)) != MatrixCount(result_)) {
      plan.Spoil();
      return plan;
    }
    const std::vector<Region> operands = {Tidied(*result), AsHeads(op_.In(0), plan),
                                          AsHeads(keys_, plan), AsHeads(op_.In(2), plan),
                                          op_.In(kMaskInput) ? Mask(plan) : Region()};
    plan.AddDnn({.kind = DnnCall::Kind::kAttention,
                 .number = static_cast<float>(op_.attrs().Float("scale"))},
                operands);
    return plan;
  }

  Plan InSteps(bool with_library) const {
    Plan plan;
    const Region scores = plan.Temporary(result_.dtype, scores_);
    const Region queries = ForEachHead(op_.In(0), plan);
    AddProduct(op_, queries, ForEachHead(keys_, plan).Transposed(), scores, with_library, plan);
    AddRows(ZeroesMaskedRows() ? Rows::Kind::kMaskedSoftmax : Rows::Kind::kSoftmax,
            op_.attrs().Float("scale"), {scores, scores, op_.In(kMaskInput)}, plan);
    AddProduct(op_, scores, ForEachHead(op_.In(2), plan), result_, with_library, plan);
    return plan;
  }

 private:
  bool ZeroesMaskedRows() const { return op_.attrs().Flag("zero_masked_rows"); }

  // An operand with fewer matrices serves that many heads in a row.
  Region ForEachHead(const Region& operand, Plan& plan) const {
    const int64_t repeats = MatrixCount(result_) / MatrixCount(operand);
    return ReshapedOrStaged(operand.WithDimAt(operand.rank() - 2, repeats),
                            EndingLike(leading_, operand), plan);
  }

  static bool HasAlignedRows(const Region& heads) {
    for (size_t dim = 0; dim < 3; ++dim) {
      const int64_t stride = heads.strides[dim];
      if (heads.shape[dim] > 1 && (stride <= 0 || stride % kRowAlignment != 0)) return false;
    }
    return heads.strides[3] == 1 && heads.shape[3] % kRowAlignment == 0 && heads.alignment() >= 16;
  }

  // cuDNN also looks at the strides of dims of size 1.
  static Region Tidied(Region heads) {
    int64_t span = 0;
    for (size_t dim = 0; dim < 4; ++dim) {
      if (heads.shape[dim] > 1) span = std::max(span, heads.shape[dim] * heads.strides[dim]);
    }
    for (size_t dim = 0; dim < 3; ++dim) {
      if (heads.shape[dim] == 1) heads.strides[dim] = RoundUp(span, kRowAlignment);
    }
    return heads;
  }

  // As [batch, heads, positions, size].
  Region AsHeads(const Region& operand, Plan& plan) const {
    const Shape shape = EndingLike({batch_, MatrixCount(operand) / batch_}, operand);
    const std::optional<Region> heads = operand.Reshaped(shape);
    if (heads && heads->dtype == result_.dtype && HasAlignedRows(*heads)) return Tidied(*heads);
    return Tidied(Staged(operand, result_.dtype, plan).Reshaped(shape).value());
  }

  // cuDNN takes it in halves, with a row for each query.
  Region Mask(Plan& plan) const {
    Region mask = ReshapedOrStaged(
        op_.In(kMaskInput).BroadcastTo(scores_),
        {batch_, MatrixCount(result_) / batch_, scores_[scores_.size() - 2], scores_.back()}, plan);
    for (const int64_t dim : {0, 1}) {
      if (mask.strides[dim] == 0) mask = mask.Narrowed(dim, 0, 1);
    }
    Shape padded = mask.shape;
    padded.back() = RoundUp(padded.back(), kRowAlignment);
    Region staged = plan.Temporary(result_.dtype, mask.shape, RowMajorStrides(padded));
    Chain chain(mask);
    // A row of finite numbers must stay finite, also when the kernel scales it by log2(e).
    const double limit = result_.dtype == DType::kF16 ? 3e4 : 1e38;
    if (!ZeroesMaskedRows()) chain.Then(Function::kClip, -limit, limit);
    chain.WriteTo(staged, plan);
    return staged;
  }

  const Op& op_;
  Region result_;
  // As [..., keys, size].
  Region keys_;
  Shape leading_;
  Shape scores_;
  int64_t batch_;
};

}  // namespace

Plans PlanAttention(const Op& op) {
  const Attention attention(op);
  return {attention.Fused(), attention.InSteps(true), attention.InSteps(false)};
}

}  // namespace costd::cuda
