// Einsum, as transposes, sums and matrix products taken from left to right.

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "runtime/ops/op_context.h"
#include "runtime/ops/registry.h"

namespace costd {
namespace {

// A tensor and one label for each of its dims.
struct Term {
  ValueId value;
  std::string labels;
};

bool Has(const std::string& labels, char label) { return labels.find(label) != std::string::npos; }

template <typename Keep>
std::string Filter(std::string labels, const Keep& keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

// The dims of an ellipsis get the labels `count` down to 1, so that they line up from the right.
std::string SpellEllipsis(std::string labels, int64_t count) {
  if (const size_t dots = labels.find("..."); dots != std::string::npos) {
    std::string spelt;
    for (int64_t label = count; label > 0; --label) spelt += static_cast<char>(label);
    labels.replace(dots, 3, spelt);
  }
  for (const char label : labels) {
    if (label > kMaxRank && std::isalpha(label) == 0) BadInput("the equation is malformed");
  }
  return labels;
}

Shape SizesOf(const OpContext& op, const Term& term, const std::string& labels) {
  Shape sizes;
  for (const char label : labels) sizes.push_back(op.ShapeOf(term.value)[term.labels.find(label)]);
  return sizes;
}

// Leaves each label once, by taking the diagonal of the dims that share it.
Term TakeDiagonals(OpContext& op, Term term) {
  for (size_t first = 0; first < term.labels.size(); ++first) {
    const char label = term.labels[first];
    const size_t second = term.labels.find(label, first + 1);
    if (second == std::string::npos) continue;
    const Shape& shape = op.ShapeOf(term.value);
    if (shape[first] != shape[second]) BadInput("the dims of a repeated index differ in size");
    Ints perm;
    Shape merged;
    std::string labels;
    for (size_t dim = 0; dim < shape.size(); ++dim) {
      if (dim == first || dim == second) continue;
      perm.push_back(static_cast<int64_t>(dim));
      merged.push_back(shape[dim]);
      labels += term.labels[dim];
    }
    perm.insert(perm.end(), {static_cast<int64_t>(first), static_cast<int64_t>(second)});
    merged.push_back(CheckedMul(shape[first], shape[first]));
    const ValueId diagonal =
        op.Emit("Slice", {op.Reshape(op.Transpose(term.value, perm), merged)},
                {{"axes", -1}, {"starts", 0}, {"ends", INT64_MAX}, {"steps", shape[first] + 1}});
    return TakeDiagonals(op, {diagonal, labels + label});
  }
  return term;
}

// Sums out the labels that `wanted` lacks, and orders the rest as it does.
Term Arrange(OpContext& op, Term term, const std::string& wanted) {
  Ints summed;
  for (size_t dim = 0; dim < term.labels.size(); ++dim) {
    if (!Has(wanted, term.labels[dim])) summed.push_back(static_cast<int64_t>(dim));
  }
  if (!summed.empty()) {
    term = {op.Emit("ReduceSum", {term.value}, {{"axes", summed}, {"keepdims", 0}}),
            Filter(term.labels, [&](char label) { return Has(wanted, label); })};
  }
  Ints perm;
  for (const char label : wanted) {
    if (!Has(term.labels, label)) BadInput("the output has an index that no input has");
    perm.push_back(static_cast<int64_t>(term.labels.find(label)));
  }
  return {op.Transpose(term.value, perm), wanted};
}

Term Contract(OpContext& op, const Term& a, const Term& b, const std::string& needed) {
  const auto pick = [&](const Term& from, const Term& other, bool shared, bool kept) {
    return Filter(from.labels, [&](char label) {
      return Has(other.labels, label) == shared && Has(needed, label) == kept;
    });
  };
  const std::string batch = pick(a, b, true, true);
  const std::string inner = pick(a, b, true, false);
  const std::string rows = pick(a, b, false, true);
  const std::string columns = pick(b, a, false, true);
  const auto matrices = [&](const Term& term, const std::string& first, const std::string& second) {
    Shape shape = SizesOf(op, term, batch);
    shape.insert(shape.end(),
                 {Product(SizesOf(op, term, first)), Product(SizesOf(op, term, second))});
    return op.Reshape(Arrange(op, term, batch + first + second).value, shape);
  };
  const ValueId product =
      op.Emit("MatMul", {matrices(a, rows, inner), matrices(b, inner, columns)});
  Shape shape(op.ShapeOf(product).begin(), op.ShapeOf(product).end() - 2);
  std::ranges::copy(SizesOf(op, a, rows), std::back_inserter(shape));
  std::ranges::copy(SizesOf(op, b, columns), std::back_inserter(shape));
  return {op.Reshape(product, shape), batch + rows + columns};
}

ValueIds ExpandEinsum(OpContext& op) {
  const std::string equation =
      Filter(op.attrs().Text("equation", ""), [](char letter) { return letter > ' '; });
  const size_t arrow = equation.find("->");
  const std::vector<std::string> written = Split(equation.substr(0, arrow), ',');
  if (written.size() != op.input_count()) BadInput("the equation needs a term for each input");

  std::vector<Term> terms;
  std::string all;
  int64_t ellipsis_rank = 0;
  for (size_t i = 0; i < written.size(); ++i) {
    const int64_t covered = op.rank(i) - (std::ssize(written[i]) - 3);
    if (Has(written[i], '.')) ellipsis_rank = std::max(ellipsis_rank, covered);
    terms.push_back({op.input(i), SpellEllipsis(written[i], covered)});
    op.RequireRank(i, std::ssize(terms[i].labels), std::ssize(terms[i].labels));
    all += terms[i].labels;
    terms[i] = TakeDiagonals(op, terms[i]);
  }
  std::string implied = Filter(
      all, [&](char label) { return label > kMaxRank && std::ranges::count(all, label) == 1; });
  std::ranges::sort(implied);
  const std::string output = SpellEllipsis(
      arrow == std::string::npos ? "..." + implied : equation.substr(arrow + 2), ellipsis_rank);

  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = Contract(op, result, terms[i], needed);
  }
  return {Arrange(op, result, output).value};
}

}  // namespace

OpDefs EinsumOps() {
  return {{.name = "Einsum",
           .max_inputs = kVariadic,
           .attributes = {{"equation"}},
           .expand = ExpandEinsum}};
}

}  // namespace costd
