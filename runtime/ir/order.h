#pragma once

#include <vector>

#include "runtime/ir/program.h"

namespace costd {

// A node's inputs, and all that its blocks read.
ValueIds ValuesRead(const Node& node);

// Puts each node after those that it reads from, and otherwise keeps the order. Throws on a
// cycle, naming its nodes.
void SortNodes(std::vector<Node>& nodes);

}  // namespace costd
