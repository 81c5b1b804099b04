// The steps of an RNN, a GRU or an LSTM. oneDNN's own RNN primitives lack sequence lengths,
// clipping and most activations, so each step is a matrix product and some rows of arithmetic.

#include <algorithm>
#include <cmath>

#include "base/checked_math.h"
#include "base/text.h"
#include "kernels/cpu/onednn/primitive_kernel.h"
#include "kernels/cpu/simd/rows.h"

namespace costd::cpu {
namespace {

class Activation {
 public:
  Activation(const std::string& name, double alpha, double beta) : parameters_{alpha, beta} {
    static const std::map<std::string, std::string> rows = {{"elu", "Elu"},
                                                            {"hardsigmoid", "HardSigmoid"},
                                                            {"leakyrelu", "LeakyRelu"},
                                                            {"relu", "Relu"},
                                                            {"sigmoid", "Sigmoid"},
                                                            {"softplus", "Softplus"},
                                                            {"softsign", "Softsign"},
                                                            {"tanh", "Tanh"},
                                                            {"thresholdedrelu", "ThresholdedRelu"}};
    if (rows.contains(name)) row_ = FindUnaryRow(rows.at(name), DType::kF32);
    affine_ = name == "affine";
  }

  void operator()(float* values, int64_t length) const {
    if (row_ != nullptr) {
      const void* input = values;
      row_(&input, values, length, parameters_);
      return;
    }
    const auto [a, b] = parameters_;
    for (float& x : std::span(values, length))
      x = static_cast<float>(affine_ ? a * x + b : a * std::tanh(b * x));
  }

 private:
  RowParameters parameters_;
  Row row_ = nullptr;
  bool affine_ = false;
};

void AddProducts(const float* a, const float* b, int64_t length, float* __restrict sums) {
  for (int64_t i = 0; i < length; ++i) sums[i] += a[i] * b[i];
}

class Recurrence final : public Kernel {
 public:
  explicit Recurrence(const NodeView& op)
      : steps_(op.in(0).type.shape[0]),
        batch_(op.in(0).type.shape[1]),
        width_(op.in(0).type.shape[2]),
        hidden_(op.in(1).type.shape[0]),
        reverse_(op.attrs().Flag("reverse")),
        coupled_(op.attrs().Flag("input_forget")),
        reset_after_(op.attrs().Flag("linear_before_reset")),
        clip_(static_cast<float>(op.attrs().Float("clip", 0))) {
    const Floats alphas = op.attrs().FloatList("alphas");
    const Floats betas = op.attrs().FloatList("betas");
    for (const std::string& name : Split(op.attrs().Text("activations", ""), ',')) {
      activations_.emplace_back(name, alphas[activations_.size()], betas[activations_.size()]);
    }
  }

  std::string impl() const override { return "sgemm+" + SimdImpl(); }
  int64_t scratch_bytes() const override {
    return CheckedMul(batch_, (width_ + hidden_) * SizeOf(DType::kF32));
  }

  void Run() override {
    const int64_t units = batch_ * hidden_;
    gates_ = reinterpret_cast<float*>(buffers().scratch);
    spare_ = gates_ + batch_ * width_;
    state_ = Out<float>(buffers(), 1);
    std::copy_n(In<float>(buffers(), 2), units, state_);
    if (auto* cell = Out<float>(buffers(), 2)) std::copy_n(In<float>(buffers(), 3), units, cell);
    for (int64_t entry = 0; entry < batch_; ++entry) {
      if (Length(entry) < 0 || Length(entry) > steps_) {
        BadInput("a sequence length of {} does not fit {} steps", Length(entry), steps_);
      }
      if (Length(entry) > 0) continue;
      for (size_t i = 1; i < buffers().outputs.size(); ++i)
        std::fill_n(Out<float>(buffers(), i) + entry * hidden_, hidden_, 0);
    }
    for (int64_t i = 0; i < steps_; ++i) Step(reverse_ ? steps_ - 1 - i : i);
  }

 private:
  int64_t Length(int64_t entry) const {
    const auto* lengths = In<int32_t>(buffers(), 5);
    return lengths != nullptr ? lengths[entry] : steps_;
  }

  // result += rows times some columns of the recurrent weights.
  void Multiply(const float* rows, int64_t first, int64_t columns, float* result,
                int64_t stride) const {
    dnnl::error::wrap_c_api(dnnl_sgemm('N', 'N', batch_, columns, hidden_, 1, rows, hidden_,
                                       In<float>(buffers(), 1) + first, width_, 1, result, stride),
                            "a oneDNN kernel failed");
  }

  void Activate(size_t which, float* values, int64_t length) const {
    if (clip_ > 0) {
      for (float& x : std::span(values, length)) x = std::clamp(x, -clip_, clip_);
    }
    activations_[which](values, length);
  }

  void Step(int64_t step) {
    const bool gru = width_ == 3 * hidden_;
    std::copy_n(In<float>(buffers(), 0) + step * batch_ * width_, batch_ * width_, gates_);
    Multiply(state_, 0, gru ? 2 * hidden_ : width_, gates_, width_);
    if (gru) ApplyResetGates();
    for (int64_t entry = 0; entry < batch_; ++entry) {
      float* gates = gates_ + entry * width_;
      float* state = state_ + entry * hidden_;
      float* output = Out<float>(buffers()) + (step * batch_ + entry) * hidden_;
      if (step >= Length(entry)) {
        std::fill_n(output, hidden_, 0);
        continue;
      }
      if (gru) {
        float* candidate = gates + 2 * hidden_;
        Activate(1, candidate, hidden_);
        for (int64_t i = 0; i < hidden_; ++i)
          state[i] = candidate[i] + gates[i] * (state[i] - candidate[i]);
      } else if (width_ == hidden_) {
        Activate(0, gates, hidden_);
        std::copy_n(gates, hidden_, state);
      } else {
        UpdateLstm(gates, Out<float>(buffers(), 2) + entry * hidden_, state);
      }
      std::copy_n(state, hidden_, output);
    }
  }

  // A GRU's gates are the update gate, the reset gate and the candidate.
  void ApplyResetGates() {
    const auto* bias = In<float>(buffers(), 4);
    std::fill_n(spare_, batch_ * hidden_, 0);
    if (reset_after_) Multiply(state_, 2 * hidden_, hidden_, spare_, hidden_);
    for (int64_t entry = 0; entry < batch_; ++entry) {
      float* gates = gates_ + entry * width_;
      Activate(0, gates, 2 * hidden_);
      const float* reset = gates + hidden_;
      if (reset_after_) {
        AddProducts(reset, spare_ + entry * hidden_, hidden_, gates + 2 * hidden_);
        if (bias != nullptr) AddProducts(reset, bias, hidden_, gates + 2 * hidden_);
      } else {
        AddProducts(reset, state_ + entry * hidden_, hidden_, spare_ + entry * hidden_);
      }
    }
    if (!reset_after_) Multiply(spare_, 2 * hidden_, hidden_, gates_ + 2 * hidden_, width_);
  }

  // The gates are input, output, forget and the candidate; the peepholes are the first three.
  void UpdateLstm(float* input, float* cell, float* state) const {
    float* output = input + hidden_;
    float* forget = output + hidden_;
    float* candidate = forget + hidden_;
    const auto* peepholes = In<float>(buffers(), 4);
    if (peepholes != nullptr) {
      AddProducts(peepholes, cell, hidden_, input);
      AddProducts(peepholes + 2 * hidden_, cell, hidden_, forget);
    }
    Activate(0, input, hidden_);
    Activate(0, forget, hidden_);
    Activate(1, candidate, hidden_);
    if (coupled_) std::transform(input, input + hidden_, forget, [](float x) { return 1 - x; });
    for (int64_t i = 0; i < hidden_; ++i) cell[i] = forget[i] * cell[i] + input[i] * candidate[i];
    if (peepholes != nullptr) AddProducts(peepholes + hidden_, cell, hidden_, output);
    Activate(0, output, hidden_);
    std::copy_n(cell, hidden_, state);
    activations_[2](state, hidden_);
    for (int64_t i = 0; i < hidden_; ++i) state[i] *= output[i];
  }

  int64_t steps_;
  int64_t batch_;
  int64_t width_;
  int64_t hidden_;
  bool reverse_;
  bool coupled_;
  bool reset_after_;
  // 0 for none.
  float clip_;
  std::vector<Activation> activations_;
  float* gates_ = nullptr;
  float* spare_ = nullptr;
  float* state_ = nullptr;
};

}  // namespace

KernelPtr MakeRecurrence(const NodeView& op) {
  RequireF32(op);
  return std::make_unique<Recurrence>(op);
}

}  // namespace costd::cpu
