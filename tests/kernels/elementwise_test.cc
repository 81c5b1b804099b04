// The vector kernels against the C library, on every instruction set that this machine has.

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <cmath>
#include <functional>
#include <limits>

#include "kernels/cpu/simd/rows.h"
#include "tests/support/programs.h"

namespace costd {
namespace {

using testing::ElementsAre;

constexpr double kInf = std::numeric_limits<double>::infinity();

// Mostly ordinary values, so that whole vectors take the fast path, then the awkward ones.
std::vector<float> Arguments() {
  std::vector<float> values;
  for (int i = -400; i <= 400; ++i) values.push_back(static_cast<float>(i) / 401);
  for (int i = -400; i <= 400; ++i) values.push_back(static_cast<float>(i) / 3.1F);
  for (const double awkward : {1e-30, 1e-6, 1.0, 88.5, 1e5, 1e30, kInf, std::nan("")}) {
    values.insert(values.end(), 33, static_cast<float>(awkward));
    values.insert(values.end(), 33, static_cast<float>(-awkward));
  }
  return values;
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double Softplus(double x) { return x > 700 ? x : std::log1p(std::exp(x)); }

void ExpectMatches(const char* name, const std::function<double(double)>& exact) {
  const std::vector<float> x = Arguments();
  std::vector<float> y(x.size());
  const void* input = x.data();
  cpu::FindUnaryRow(name, DType::kF32)(&input, y.data(), x.size(), {1, 0});
  for (size_t i = 0; i < x.size(); ++i) {
    const auto expected = static_cast<float>(exact(x[i]));
    const double allowed = std::isfinite(expected) ? 2e-6 * std::abs(expected) + 3e-7 : 0;
    ASSERT_THAT(y[i], testing::NanSensitiveFloatNear(expected, static_cast<float>(allowed)))
        << name << "(" << x[i] << ") on " << cpu::SimdImpl();
  }
}

TEST(Elementwise, FunctionsMatchTheCLibraryEverywhere) {
  using Function = double (*)(double);
  const std::vector<std::pair<const char*, Function>> functions = {
      {"Acos", std::acos},  {"Acosh", std::acosh}, {"Asin", std::asin},   {"Asinh", std::asinh},
      {"Atan", std::atan},  {"Atanh", std::atanh}, {"Cos", std::cos},     {"Cosh", std::cosh},
      {"Erf", std::erf},    {"Exp", std::exp},     {"Expm1", std::expm1}, {"Floor", std::floor},
      {"Log", std::log},    {"Log1p", std::log1p}, {"Round", std::rint},  {"Sin", std::sin},
      {"Sinh", std::sinh},  {"Sqrt", std::sqrt},   {"Tan", std::tan},     {"Tanh", std::tanh},
      {"Sigmoid", Sigmoid}, {"Softplus", Softplus}};
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const auto& [name, exact] : functions) ExpectMatches(name, exact);
    ExpectMatches("Relu", [](double x) { return x < 0 ? 0 : x; });
    ExpectMatches("Elu", [](double x) { return x < 0 ? std::expm1(x) : x; });
    ExpectMatches("Swish", [](double x) { return x * Sigmoid(x); });
    ExpectMatches("Mish", [](double x) { return x * std::tanh(Softplus(x)); });
    ExpectMatches("Gelu", [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; });
  }
  hwy::SetSupportedTargetsForTest(0);
}

Floats OnIntegers(const std::string& op, const Ints& x, const Ints& y) {
  TestProgram p;
  const TensorType type{DType::kI64, {std::ssize(x)}};
  const ValueId a = p.In(type.shape, type.dtype);
  const ValueId b = p.In(type.shape, type.dtype);
  return Outputs(p.Returning({p(op, {a, b})}), Passes::kAll,
                 {{"x0", Tensor::FromInts(type, x)}, {"x1", Tensor::FromInts(type, y)}})[0];
}

TEST(Elementwise, IntegerDivisionNeverTraps) {
  constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
  EXPECT_THAT(OnIntegers("Div", {7, -7, 5, kLowest}, {2, 2, 0, -1}),
              ElementsAre(3, -3, 0, kLowest));
  EXPECT_THAT(OnIntegers("Mod", {7, -7, 5, kLowest}, {-2, 2, 0, -1}), ElementsAre(-1, 1, 0, 0));
  EXPECT_THAT(OnIntegers("Pow", {3, 2, -1}, {4, -1, -3}), ElementsAre(81, 0, -1));
}

TEST(Elementwise, LongSumsKeepTheirPrecision) {
  for (const Shape& shape : {Shape{3'000'001, 1}, Shape{1'000'001, 3}}) {
    TestProgram p;
    const TensorType type{DType::kF32, shape};
    const Tensor tenths = Tensor::FromDoubles(type, Floats(type.elements(), 0.1));
    const Program program = p.Returning({p("ReduceMean", {p.In(shape)}, {{"axes", 0}})});
    EXPECT_THAT(Outputs(program, Passes::kAll, {{"x0", tenths}})[0],
                testing::Each(testing::DoubleNear(0.1, 1e-6)));
  }
}

}  // namespace
}  // namespace costd
