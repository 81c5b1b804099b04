#pragma once

#include <string_view>
#include <vector>

#include "runtime/ir/program.h"

namespace costd::parallel {

// Attention from its first product to its second: what FlashAttention makes one kernel of, and what
// selective recomputation runs again.
struct AttentionCore {
  // Over the whole batch.
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t key_size = 0;
  int64_t value_size = 0;
  // It has a mask that differs from query to query.
  bool causal = false;
};

// Finds them in a typed forward pass, and gives each one's nodes an origin of their own, which
// their backward pass then inherits.
std::vector<AttentionCore> MarkAttentionCores(Program& program);

bool IsInAttentionCore(const Node& node);
// For such a node: which of them.
size_t AttentionCoreOf(const Node& node);

}  // namespace costd::parallel
