#pragma once

#include <cstdint>
#include <vector>

#include "runtime/parallel/forward_graph.h"

namespace costd::parallel {

// The nodes [begin, end) of a forward graph.
struct Segment {
  size_t begin = 0;
  size_t end = 0;
  // Equal for segments that do the same work on the same shapes.
  uint64_t kind = 0;
  // The activations that later segments read, whichever segment made them.
  ValueIds handed_on;
};

// A graph cut where few activations are alive. A layer is what a pipeline assigns to a stage, what
// is recomputed, and what ZeRO 3 gathers at once.
struct Layers {
  // All of the graph, in order.
  std::vector<Segment> segments;
  // Which of them are layers. Where one layer repeats, as in a transformer, a segment before them
  // goes with the first stage and one after them with the last.
  size_t first = 0;
  size_t count = 0;
  bool repeats = false;
  // For each part of the model, the segment that stands for it: see folded_layers.h. `count` is of
  // the model's layers.
  std::vector<size_t> order;
};

Layers FindLayers(const ForwardGraph& graph);

}  // namespace costd::parallel
