#include "runtime/ir/shape.h"

#include <algorithm>
#include <random>

#include "tests/support/matchers.h"

namespace costd {
namespace {

// Where each element lies, in row-major order of the shape.
Ints Positions(const Shape& shape, const Strides& strides) {
  Ints positions = {0};
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    Ints longer;
    for (const int64_t start : positions) {
      for (int64_t i = 0; i < shape[dim]; ++i) longer.push_back(start + i * strides[dim]);
    }
    positions = std::move(longer);
  }
  return positions;
}

// The only strides that could work: one step along each dim from the first element.
Strides StridesByProbing(const Ints& positions, const Shape& shape) {
  Strides strides = RowMajorStrides(shape);
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    strides[dim] = shape[dim] > 1 ? positions[strides[dim]] : 0;
  }
  return strides;
}

TEST(Shape, AReshapeIsAViewExactlyWhenOneExists) {
  std::mt19937 random(1);
  const auto random_shape = [&] {
    Shape shape(1 + random() % 4, 1);
    for (const int64_t factor : {2, 2, 3, 2}) shape[random() % shape.size()] *= factor;
    return shape;
  };
  int views = 0;
  constexpr int kTrials = 2000;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Shape from = random_shape();
    const Shape to = random_shape();
    Ints order = Iota(std::ssize(from));
    std::ranges::shuffle(order, random);
    Strides strides = DenseStrides(from, order);
    strides[random() % strides.size()] *= static_cast<int64_t>(random() % 4) - 1;

    const Ints positions = Positions(from, strides);
    const std::optional<Strides> view = ReshapeStrides(from, strides, to);
    ASSERT_EQ(view.has_value(), Positions(to, StridesByProbing(positions, to)) == positions);
    if (!view) continue;
    ASSERT_EQ(Positions(to, *view), positions);
    ++views;
  }
  EXPECT_GT(views, kTrials / 10);
  EXPECT_LT(views, kTrials * 9 / 10);
}

TEST(Shape, Broadcasts) {
  EXPECT_EQ(Broadcast({2, 1, 4}, {3, 1}), (Shape{2, 3, 4}));
  EXPECT_EQ(Broadcast({1}, {0, 1}), (Shape{0, 1}));
  EXPECT_THAT([] { Broadcast({2, 3}, {2}); }, FailsWith("2x3 and 2 do not broadcast"));
}

TEST(Shape, SizesNeverOverflow) {
  EXPECT_THAT([] { Product(Shape{1LL << 32, 1LL << 32}); }, FailsWith("2^63"));
  const TensorType empty_but_absurd{DType::kF32, {0, 1LL << 40, 1LL << 40}};
  EXPECT_THAT([&] { empty_but_absurd.Validate(); }, FailsWith("too big"));
  const TensorType deep{DType::kF32, Shape(kMaxRank + 1, 1)};
  EXPECT_THAT([&] { deep.Validate(); }, FailsWith("the limit is 32"));
}

}  // namespace
}  // namespace costd
