#pragma once

#include "runtime/compile/graph_walker.h"

namespace costd {

// The state of a Loop or a Scan between its trips. The caller decides how many are taken.
class Trips {
 public:
  Trips(GraphWalker& walker, const Node& loop);

  // The most trips there may be, and whether to take the next. Either may be kNoValue.
  ValueId limit() const { return limit_; }
  ValueId condition() const { return conditional_ ? state_[0] : kNoValue; }
  int64_t taken() const { return taken_; }
  // False once the body has given a value that is kUntyped.
  bool typed() const { return typed_; }

  void Take();
  // Takes a trip that knows neither its number nor the contents of what is carried. Returns whether
  // it leaves the same types and condition as it found, and so stands for every later trip.
  bool TakeTypical();
  // After TakeTypical: as if there had been `count` trips in all. The results are then only types.
  void SkipTo(int64_t count);

  // The values that are to be stacked, of all trips.
  ValueIds StackedItems() const;
  // Before any trip: walks the body once, only for the types of what it stacks.
  void LearnStackedTypes();
  // The loop's outputs.
  ValueIds Finish();

 private:
  // An input that a Scan goes through, or an output that is stacked over the trips.
  struct Along {
    int64_t axis = 0;
    bool backwards = false;
    ValueIds values;
  };

  void StartLoop(const ValueIds& inputs);
  void StartScan(const ValueIds& inputs);
  ValueId Scalar(DType dtype, int64_t value) const;
  ValueId Zeros(const TensorType& type) const;
  ValueId Opaque(const TensorType& type) const;
  TensorType SliceType(const Along& scanned) const;
  ValueIds WalkBody(ValueId trip_number, ValueIds state, const ValueIds& slices) const;
  void Keep(const ValueIds& results);
  ValueId Stack(const Along& stacked) const;

  GraphWalker* walker_;
  const Node* loop_;
  bool is_scan_;
  bool conditional_ = false;
  ValueId limit_ = kNoValue;
  // What is carried. For a Loop, the condition comes first.
  ValueIds state_;
  std::vector<Along> scanned_;
  std::vector<Along> stacked_;
  int64_t taken_ = 0;
  bool typed_ = true;
  bool skipped_ = false;
};

}  // namespace costd
