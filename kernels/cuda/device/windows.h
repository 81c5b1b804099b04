#pragma once

#include "kernels/cuda/device/functions.h"

// Pools and plain convolutions, forwards and backwards. Each result has one thread, so none needs
// an atomic.
namespace costd::cuda {

using Slides = std::array<Slide, 3>;

struct Position {
  int64_t image = 0;
  std::array<int, 3> at{};
};

COSTD_DEVICE Position PositionOf(const Slides& slides, Divisor Slide::* side, int64_t index) {
  Position position;
  ForEach<3>(
      [&](int i) { position.at[2 - i] = static_cast<int>(SplitOff(index, slides[2 - i].*side)); });
  position.image = index;
  return position;
}

COSTD_DEVICE int64_t IndexOf(const Slides& slides, Divisor Slide::* side,
                             const Position& position) {
  int64_t index = position.image;
  ForEach<3>([&](int dim) { index = index * (slides[dim].*side).value + position.at[dim]; });
  return index;
}

// Calls visit(tap, input position) for the taps of one window that are not in the padding.
template <typename Visit>
COSTD_DEVICE void AlongWindow(const Slide& slide, int output, const Visit& visit) {
  for (int tap = 0; tap < slide.kernel; ++tap) {
    const int input = output * slide.stride - slide.pad + tap * slide.dilation;
    if (input >= 0 && input < slide.input.value) visit(tap, input);
  }
}

// Calls visit(tap, output position) for the windows that have a tap on one input position.
template <typename Visit>
COSTD_DEVICE void AlongReaders(const Slide& slide, int input, const Visit& visit) {
  const int padded = input + slide.pad;
  if (padded < 0) return;
  const int nearest = padded / slide.stride;
  const int last = static_cast<int>(slide.output.value) - 1;
  for (int output = nearest < last ? nearest : last; output >= 0; --output) {
    const int distance = padded - output * slide.stride;
    if (distance > (slide.kernel - 1) * slide.dilation) return;
    if (distance % slide.dilation == 0) visit(distance / slide.dilation, output);
  }
}

// Either of those, over all three dims.
template <bool kBackward, typename Visit>
COSTD_DEVICE void ForEachTap(const Slides& slides, const Position& from, const Visit& visit) {
  const auto along = [&](int dim, const auto& inner) {
    if constexpr (kBackward) {
      AlongReaders(slides[dim], from.at[dim], inner);
    } else {
      AlongWindow(slides[dim], from.at[dim], inner);
    }
  };
  along(0, [&](int outer_tap, int z) {
    along(1, [&](int middle_tap, int y) {
      along(2, [&](int tap, int x) {
        visit((outer_tap * slides[1].kernel + middle_tap) * slides[2].kernel + tap,
              Position{from.image, {z, y, x}});
      });
    });
  });
}

COSTD_DEVICE float AveragedTaps(const Pool& pool, const Position& output) {
  int taps = 1;
  ForEach<3>([&](int dim) {
    int inside = 0;
    AlongWindow(pool.slides[dim], output.at[dim], [&](int, int) { ++inside; });
    taps *= pool.counts_padding ? pool.slides[dim].kernel : inside;
  });
  return static_cast<float>(taps);
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const Pool& pool, const Arguments& arguments) {
  using enum Pool::Kind;
  int64_t point = GlobalIndex();
  if (point >= pool.count) return;
  const int64_t channel = SplitOff(point, pool.channels);
  const auto load = [&](int which, Divisor Slide::* side, const Position& position) {
    const int64_t vector = IndexOf(pool.slides, side, position) * pool.channels.value + channel;
    return Load<float, kWidth>(arguments.operands[which], pool.dtypes[which], vector * kWidth);
  };
  auto results = Filled<float, kWidth>(0);
  if (pool.kind == kMaxGrad || pool.kind == kAverageGrad) {
    const auto add = [&](int tap, const Position& output) {
      const auto dy = load(Pool::kValue, &Slide::output, output);
      if (pool.kind == kAverageGrad) {
        const float taps = AveragedTaps(pool, output);
        ForEach<kWidth>([&](int i) { results[i] += dy[i] / taps; });
        return;
      }
      const auto largest = load(Pool::kTaps, &Slide::output, output);
      ForEach<kWidth>([&](int i) { results[i] += largest[i] == tap ? dy[i] : 0; });
    };
    ForEachTap<true>(pool.slides, PositionOf(pool.slides, &Slide::input, point), add);
  } else {
    const Position output = PositionOf(pool.slides, &Slide::output, point);
    auto largest = Filled<float, kWidth>(-1);
    ForEachTap<false>(pool.slides, output, [&](int tap, const Position& input) {
      const auto values = load(Pool::kValue, &Slide::input, input);
      ForEach<kWidth>([&](int i) {
        if (pool.kind == kAverage) {
          results[i] += values[i];
        } else if (largest[i] < 0 || values[i] > results[i] || std::isnan(values[i])) {
          results[i] = values[i];
          largest[i] = tap;
        }
      });
    });
    const float taps = pool.kind == kAverage ? AveragedTaps(pool, output) : 1;
    ForEach<kWidth>(
        [&](int i) { results[i] = pool.kind == kFindMax ? largest[i] : results[i] / taps; });
  }
  Store(arguments.operands[Pool::kResult], pool.dtypes[Pool::kResult], GlobalIndex() * kWidth,
        results);
}

template <typename T, int kWidth>
COSTD_DEVICE void Run(const DirectConvolution& convolution, const Arguments& arguments) {
  using Self = DirectConvolution;
  const int64_t index = GlobalIndex();
  if (index >= convolution.count) return;
  const Slides& slides = convolution.slides;
  const int64_t inputs = convolution.input_channels;
  const int64_t outputs = convolution.output_channels;
  const int64_t taps = slides[0].kernel * slides[1].kernel * slides[2].kernel;
  const auto read = [&](int which, int64_t offset) {
    return Load<float>(arguments.operands[which], convolution.dtypes[which], offset)[0];
  };
  const auto x = [&](const Position& at, int64_t channel) {
    return read(Self::kInput,
                IndexOf(slides, &Slide::input, at) * convolution.groups * inputs + channel);
  };
  const auto y = [&](const Position& at, int64_t channel) {
    return read(Self::kOutput,
                IndexOf(slides, &Slide::output, at) * convolution.groups * outputs + channel);
  };
  const auto w = [&](int64_t filter, int tap, int64_t channel) {
    return read(Self::kWeights, (filter * taps + tap) * inputs + channel);
  };
  float sum = 0;
  if (convolution.result == Self::kOutput) {
    const int64_t filter = index % (convolution.groups * outputs);
    const Position at = PositionOf(slides, &Slide::output, index / (convolution.groups * outputs));
    ForEachTap<false>(slides, at, [&](int tap, const Position& input) {
      for (int64_t c = 0; c < inputs; ++c)
        sum += x(input, filter / outputs * inputs + c) * w(filter, tap, c);
    });
  } else if (convolution.result == Self::kInput) {
    const int64_t channel = index % (convolution.groups * inputs);
    const int64_t first = channel / inputs * outputs;
    const Position at = PositionOf(slides, &Slide::input, index / (convolution.groups * inputs));
    ForEachTap<true>(slides, at, [&](int tap, const Position& output) {
      for (int64_t filter = first; filter < first + outputs; ++filter)
        sum += y(output, filter) * w(filter, tap, channel % inputs);
    });
  } else {
    const int64_t filter = index / inputs / taps;
    int64_t points = convolution.batch;
    ForEach<3>([&](int dim) { points *= slides[dim].output.value; });
    for (int64_t point = 0; point < points; ++point) {
      const Position output = PositionOf(slides, &Slide::output, point);
      ForEachTap<false>(slides, output, [&](int tap, const Position& input) {
        if (tap == index / inputs % taps)
          sum += x(input, filter / outputs * inputs + index % inputs) * y(output, filter);
      });
    }
  }
  Store(arguments.operands[convolution.result], convolution.dtypes[convolution.result], index,
        Vector<float, 1>{sum});
}

}  // namespace costd::cuda
