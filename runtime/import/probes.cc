// Kernels are timed inside whole networks, since what ran before decides what is in the caches. The
// blocks are the usual ones, and their sizes are drawn at random.

#include "runtime/import/probes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "base/hash.h"
#include "runtime/ir/builder.h"

namespace costd {
namespace {

class Probe {
 public:
  explicit Probe(std::string_view name) : random_(SeedFrom(name)) {}

 protected:
  // The standard's distributions differ from library to library.
  double Uniform() { return static_cast<double>(random_() >> 11U) * 0x1p-53; }
  bool Chance(double share) { return Uniform() < share; }
  double LogUniform(double low, double high) { return low * std::pow(high / low, Uniform()); }
  // The same, but more often near `high`.
  double MostlyLarge(double low, double high) {
    return low * std::pow(high / low, std::sqrt(Uniform()));
  }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }
  static int64_t Multiple(double size, int64_t step) {
    return std::max<int64_t>(std::llround(size / static_cast<double>(step)), 1) * step;
  }
  int64_t Between(double low, double high, int64_t step = 1) {
    return Multiple(LogUniform(low, high), step);
  }

  ValueId Op(const char* op, ValueIds inputs, Attributes attrs = {}) {
    return builder_.Op("", op, std::move(inputs), std::move(attrs));
  }
  ValueId Weight(Shape shape) {
    return builder_.Weight(fmt::format("w{}", weights_++), std::move(shape));
  }
  ValueId Input(DType dtype, const Shape& shape) {
    std::vector<std::string> dims;
    for (const int64_t size : shape) dims.push_back(std::to_string(size));
    return builder_.Input(fmt::format("x{}", inputs_++), dtype, dims);
  }
  void Output(ValueId value) { builder_.Output(fmt::format("y{}", outputs_++), value); }

  ValueId Dense(ValueId x, int64_t from, int64_t to, bool bias = true) {
    const ValueId y = Op("MatMul", {x, Weight({from, to})});
    return bias ? Op("Add", {y, Weight({to})}) : y;
  }
  ValueId Norm(ValueId x, int64_t width, bool rms = false) {
    return rms ? Op("RMSNormalization", {x, Weight({width})})
               : Op("LayerNormalization", {x, Weight({width}), Weight({width})});
  }
  ValueId Activate(ValueId x, std::string_view kind) {
    if (kind == "Relu6") return Op("Clip", {x}, {{"min", 0.0}, {"max", 6.0}});
    if (kind == "GeluTanh") return Op("Gelu", {x}, {{"approximate", "tanh"}});
    return kind.empty() ? x : Op(std::string(kind).c_str(), {x});
  }

  ProgramBuilder builder_;

 private:
  std::mt19937_64 random_;
  int weights_ = 0;
  int inputs_ = 0;
  int outputs_ = 0;
};

class ImageProbe : Probe {
 public:
  using Probe::Probe;

  Program Build() && {
    batch_ = Chance(0.55) ? 1 : Between(2, 12);
    const int64_t size = Multiple(MostlyLarge(32, batch_ == 1 ? 640 : 288), 4);
    const double wealth = MostlyLarge(0.08, 1.8);
    Map x{Input(DType::kF32, {batch_, 3, size, size}), 3, size};
    const auto window = OneOf<int64_t>({3, 3, 3, 3, 7, 7, 4, wealth > 0.4 ? 16 : 3});
    const int64_t stem = window == 16 ? Between(128, 1024, 32) : Between(8, 16 + 60 * wealth, 8);
    x = Conv(x, stem, window, window % 2 == 0 ? window : OneOf<int64_t>({1, 2, 2, 2}), "Relu");
    if (window == 7) x = Pool(x, "MaxPool", 3);
    for (; x.size >= 5; x = Shrink(x)) {
      // Networks double their channels as they halve their size.
      const double usual =
          std::min(wealth * 24 * static_cast<double>(size) / static_cast<double>(x.size), 768.0);
      for (int64_t blocks = Between(0.7, 2.6); blocks > 0; --blocks)
        x = Block(x, Multiple(usual * LogUniform(0.5, 1.5), OneOf<int64_t>({8, 16, 32, 32})));
      if (x.size * 32 <= size + 31) break;
    }
    const ValueId flat = Op("Flatten", {Op("GlobalAveragePool", {x.value})});
    Output(Dense(flat, x.channels, Between(10, 2000 * wealth)));
    return std::move(builder_).Build();
  }

 private:
  struct Map {
    ValueId value;
    int64_t channels;
    int64_t size;
  };

  Map Conv(const Map& x, int64_t channels, int64_t window, int64_t stride,
           std::string_view activation, int64_t groups = 1) {
    const int64_t pad = window % 2 == 0 ? 0 : window / 2;
    const ValueId weights = Weight({channels, x.channels / groups, window, window});
    ValueIds inputs = {
        Op("Conv", {x.value, weights},
           {{"strides", Ints(2, stride)}, {"pads", Ints(4, pad)}, {"group", groups}})};
    while (inputs.size() < 5) inputs.push_back(Weight({channels}));
    return {Activate(Op("BatchNormalization", inputs), activation), channels,
            (x.size + 2 * pad - window) / stride + 1};
  }

  Map Pool(const Map& x, const char* op, int64_t window) {
    const int64_t pad = window % 2;
    return {
        Op(op, {x.value},
           {{"kernel_shape", Ints(2, window)}, {"strides", Ints{2, 2}}, {"pads", Ints(4, pad)}}),
        x.channels, (x.size + 2 * pad - window) / 2 + 1};
  }

  Map Shrink(const Map& x) {
    switch (OneOf({0, 0, 1, 1, 2, 3, 4, 4})) {
      case 0: {
        const char* op = OneOf({"MaxPool", "MaxPool", "AveragePool"});
        return Pool(x, op, OneOf<int64_t>({2, 3}));
      }
      case 1:
        return Conv(x, Multiple(std::min(static_cast<double>(x.channels), 512.0), 8), 3, 2, "Relu");
      case 2:
        return Conv(x, std::min<int64_t>(2 * x.channels, 2304), OneOf<int64_t>({1, 1, 2}), 2, "");
      case 3:
        return Conv(x, x.channels, OneOf<int64_t>({3, 3, 5}), 2, "Relu6", x.channels);
      default:
        return Inverted(x, std::min<int64_t>(x.channels, 512), 2);
    }
  }

  Map Residual(const Map& x, Map y, std::string_view activation) {
    y.value = Activate(
        Op("Add",
           {y.value, x.channels == y.channels ? x.value : Conv(x, y.channels, 1, 1, "").value}),
        activation);
    return y;
  }

  Map Excite(Map x) {
    const Map squeezed = Conv({Op("GlobalAveragePool", {x.value}), x.channels, 1},
                              std::max<int64_t>(x.channels / 24, 4), 1, 1, "Swish");
    x.value =
        Op("Mul",
           {x.value, Conv(squeezed, x.channels, 1, 1, OneOf({"Sigmoid", "HardSigmoid"})).value});
    return x;
  }

  Map Inverted(const Map& x, int64_t width, int64_t stride = 1) {
    const char* activation = OneOf({"Relu6", "Swish", "Swish", "HardSwish", "Relu"});
    const int64_t narrow = Multiple(static_cast<double>(width) / 3, 8);
    const Map start = Conv(x, narrow, 1, 1, "");
    Map y = Conv(start, narrow * OneOf<int64_t>({3, 4, 6, 6}), 1, 1, activation);
    y = Conv(y, y.channels, OneOf<int64_t>({3, 3, 5}), stride, activation, y.channels);
    y = Conv(Chance(0.5) ? Excite(y) : y, narrow, 1, 1, "");
    return stride == 1 ? Residual(start, y, "") : y;
  }

  Map ChannelsLastMlp(const Map& x, int64_t width) {
    Map y = Conv(x, width, 1, 1, "");
    const ValueId rows =
        Op("Transpose", {Conv(y, width, 7, 1, "", width).value}, {{"perm", Ints{0, 2, 3, 1}}});
    const ValueId mixed =
        Dense(Op("Gelu", {Dense(Norm(rows, width), width, 4 * width)}), 4 * width, width);
    y.value = Op("Add", {y.value, Op("Transpose", {Op("Mul", {mixed, Weight({width})})},
                                     {{"perm", Ints{0, 3, 1, 2}}})});
    return y;
  }

  // A branch that goes up in size, as in a decoder.
  void Enlarge(const Map& x) {
    const int64_t channels = Between(8, 96, OneOf<int64_t>({1, 8, 8}));
    const Map y = Conv(x, channels, 1, 1, "");
    if (Chance(0.3)) {
      Output(Op("Relu", {Op("ConvTranspose", {y.value, Weight({channels, Between(4, 64, 4), 2, 2})},
                            {{"strides", Ints{2, 2}}})}));
    } else {
      const auto times = OneOf<int64_t>({2, 2, x.size <= 40 ? 4 : 2, x.size <= 24 ? 8 : 2});
      const auto scale = static_cast<float>(times);
      const ValueId large =
          Op("Resize", {y.value},
             {{"scales", Floats{1, 1, scale, scale}}, {"mode", OneOf({"nearest", "linear"})}});
      Output(Chance(0.3)
                 ? large
                 : Conv({large, channels, times * y.size}, Between(8, 64, 8), 3, 1, "Relu").value);
    }
  }

  Map Block(const Map& x, int64_t width) {
    if (x.size <= 80 && Chance(0.12)) Enlarge(x);
    const double kind = Uniform();
    if (kind < 0.2) {
      const Map y = Conv(x, width, 3, 1, "Relu");
      return Chance(0.6) ? Residual(y, Conv(y, width, 3, 1, ""), "Relu") : y;
    }
    if (kind < 0.45) {
      const int64_t inner = Multiple(static_cast<double>(width) * 0.7, 32);
      const Map y = Conv(x, inner, 1, 1, "Relu");
      return Residual(
          x,
          Conv(Conv(y, inner, 3, 1, "Relu", Chance(0.25) ? inner / OneOf<int64_t>({4, 8, 16}) : 1),
               4 * inner, 1, 1, ""),
          "Relu");
    }
    if (kind < 0.8) return Inverted(x, width);
    if (kind < 0.88) return ChannelsLastMlp(x, width);
    ValueIds normed = {x.value};
    while (normed.size() < 5) normed.push_back(Weight({x.channels}));
    const Map narrow = Conv({Op("Relu", {Op("BatchNormalization", normed)}), x.channels, x.size},
                            Between(16, 160, 16), 1, 1, "Relu");
    const int64_t window = OneOf<int64_t>({3, 3, 3, 5});
    const Map grown = Conv(narrow, Between(16, 96, 16), window, 1, "");
    return {Op("Concat", {x.value, grown.value}, {{"axis", 1}}), x.channels + grown.channels,
            x.size};
  }

  int64_t batch_ = 1;
};

class TextProbe : Probe {
 public:
  using Probe::Probe;

  Program Build() && {
    causal_ = Chance(0.5);
    const bool decodes = causal_ && Chance(0.2);
    batch_ = Chance(0.5) ? 1 : Between(2, 12);
    length_ =
        decodes ? 1
                : Multiple(MostlyLarge(6, batch_ == 1 ? 800 : 200), OneOf<int64_t>({1, 4, 8, 16}));
    past_ = decodes ? Between(32, 2000) : 0;
    const double usual = MostlyLarge(96, 1280);
    int64_t width = Multiple(usual, 64);
    ValueId x =
        Op("Gather", {Weight({Between(1000, 8000), width}), Input(DType::kI64, {batch_, length_})});
    x = Op("Add", {x, Weight({length_, width})});
    for (int64_t blocks = Between(2, 5.4); blocks > 0; --blocks) {
      const bool rms = causal_ && Chance(0.5);
      const ValueId attended = Attend(Norm(x, width, rms), width, rms);
      x = Op("Add", {x, Drop(attended)});
      x = Op("Add", {x, Drop(Mlp(Norm(x, width, rms), width, rms))});
      if (blocks == 1) break;
      const int64_t next = Multiple(usual * LogUniform(0.7, 1.4), OneOf<int64_t>({32, 64, 128}));
      // So that one run, in one state of the machine, shows several numbers of rows.
      length_ = Multiple(static_cast<double>(length_) * LogUniform(0.4, 0.9), length_ > 64 ? 8 : 1);
      x = Op("Slice", {x}, {{"axes", 1}, {"starts", 0}, {"ends", length_}});
      x = Dense(x, std::exchange(width, next), next);
    }
    if (causal_ && Chance(0.6)) {
      const int64_t words = Between(2000, 24e6 / static_cast<double>(width));
      x = Dense(x, width, words, false);
      if (Chance(0.5)) x = Op("LogSoftmax", {x});
    }
    Output(x);
    return std::move(builder_).Build();
  }

 private:
  // It does nothing unless the probe is trained.
  ValueId Drop(ValueId x) { return Chance(0.5) ? Op("Dropout", {x}, {{"ratio", 0.1}}) : x; }

  ValueId Attend(ValueId x, int64_t width, bool rotary) {
    const auto size = OneOf<int64_t>({32, 48, 64, 64, 64, 64, 80, 96, 128});
    const int64_t sharing = rotary ? OneOf<int64_t>({1, 2, 3, 4}) : 1;
    const int64_t key_heads = std::max<int64_t>(width / size / sharing, 1);
    const int64_t heads = key_heads * sharing;
    const ValueId cos = rotary ? Weight({1, length_, size / 2}) : kNoValue;
    const ValueId sin = rotary ? Weight({1, length_, size / 2}) : kNoValue;
    const auto project = [&](int64_t count, bool turns) {
      const ValueId y = Dense(x, width, count * size, !rotary);
      return turns ? Op("RotaryEmbedding", {y, cos, sin}, {{"num_heads", count}}) : y;
    };
    ValueIds inputs = {project(heads, rotary), project(key_heads, rotary),
                       project(key_heads, false), kNoValue};
    if (!causal_ && Chance(0.6)) {
      inputs[3] = Op("Cast", {Input(DType::kI64, {batch_, 1, 1, length_})},
                     {{"to", OnnxCode(DType::kBool)}});
    }
    while (past_ > 0 && inputs.size() < 6)
      inputs.push_back(Input(DType::kF32, {batch_, key_heads, past_, size}));
    const ValueId mixed =
        Op("Attention", inputs,
           {{"q_num_heads", heads}, {"kv_num_heads", key_heads}, {"is_causal", int64_t{causal_}}});
    return Dense(mixed, heads * size, width, !rotary);
  }

  ValueId Mlp(ValueId x, int64_t width, bool gated) {
    const int64_t inner = Multiple(static_cast<double>(width) * LogUniform(2, 4.5), 64);
    const char* activation = gated ? "Swish" : OneOf({"Gelu", "Gelu", "GeluTanh", "Relu"});
    ValueId y = Activate(Dense(x, width, inner, !gated), activation);
    if (gated) y = Op("Mul", {y, Dense(x, width, inner, false)});
    return Dense(y, inner, width, !gated);
  }

  bool causal_ = false;
  int64_t batch_ = 1;
  int64_t length_ = 1;
  int64_t past_ = 0;
};

// What exported graphs leave between their heavy ops.
class TensorProbe : Probe {
 public:
  using Probe::Probe;

  Program Build() && {
    const double most = LogUniform(3e4, 4e6);
    for (int chain = 0; chain < 6; ++chain) {
      shape_ = {Between(1, 16), 0, Between(4, 4096, OneOf<int64_t>({1, 4, 32}))};
      shape_[1] =
          Multiple(LogUniform(most / 300, most) / static_cast<double>(shape_[0] * shape_[2]), 1);
      ValueId x = Input(DType::kF32, shape_);
      for (int step = 5; step >= 0; --step) {
        x = Step(x);
        if (step == 0 || Chance(0.3)) Output(x);
      }
    }
    return std::move(builder_).Build();
  }

 private:
  ValueId Step(ValueId x) {
    const int kind = OneOf({0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9});
    if (kind == 0)
      return Activate(
          x, OneOf({"Relu", "Sigmoid", "Tanh", "Erf", "Gelu", "Swish", "Neg", "Abs", "HardSwish"}));
    if (kind == 1) {
      const char* op = OneOf({"Add", "Mul", "Sub", "Max"});
      return Op(op, {x, Chance(0.5) ? Input(DType::kF32, shape_)
                                    : Weight({Chance(0.5) ? shape_[2] : 1})});
    }
    if (kind == 2) return Op(OneOf({"Softmax", "Softmax", "LogSoftmax"}), {x});
    if (kind == 3) return Norm(x, shape_[2], Chance(0.3));
    if (kind == 4) {
      const char* op = OneOf({"ReduceMean", "ReduceSum", "ReduceMax"});
      return Op("Sub", {x, Op(op, {x}, {{"axes", OneOf<int64_t>({1, 2})}})});
    }
    if (kind == 5) {
      const Ints order = Chance(0.5) ? Ints{0, 2, 1} : Ints{1, 0, 2};
      shape_ = {shape_[order[0]], shape_[order[1]], shape_[order[2]]};
      return Op("Transpose", {x}, {{"perm", order}});
    }
    if (kind == 6) return Op("Where", {Op("Less", {x, Weight({1})}), x, Weight({1})});
    if (kind == 7) return Op("Gather", {x, Input(DType::kI64, {shape_[1]})}, {{"axis", 1}});
    const auto axis = OneOf<int64_t>({1, 2});
    Shape extra = shape_;
    extra[axis] = (extra[axis] + 3) / 4;
    shape_[axis] += extra[axis];
    if (kind == 8) return Op("Concat", {x, Input(DType::kF32, extra)}, {{"axis", axis}});
    return Op("Pad", {x}, {{"pads", Ints{0, extra[axis]}}, {"axes", axis}});
  }

  Shape shape_;
};

}  // namespace

std::optional<Program> BuildProbe(std::string_view name) {
  if (name.starts_with("probe-image-")) return ImageProbe(name).Build();
  if (name.starts_with("probe-text-")) return TextProbe(name).Build();
  if (name.starts_with("probe-tensor-")) return TensorProbe(name).Build();
  return std::nullopt;
}

}  // namespace costd
