// From the last hidden states to a model's outputs, or to its loss.

#include "runtime/import/transformer/blocks.h"

namespace costd::transformer {
namespace {

// A decoder's last token has seen all the others, and an encoder is trained to use its first.
ValueId Summary(Graph& graph, const std::string& name, ValueId x) {
  return graph.Op(name, "Gather", {x, graph.Integer(graph.model().decoder ? -1 : 0)},
                  {{"axis", 1}});
}

ValueId Pool(Graph& graph, ValueId x) {
  const ModelSpec& model = graph.model();
  const ValueId first = Summary(graph, "pooler", x);
  if (model.pooler_activation.empty()) return first;
  return graph.Activate("pooler", graph.Dense("pooler", first, model.width, model.width, true),
                        model.pooler_activation);
}

ValueId WordLogits(Graph& graph, ValueId x, ValueId table) {
  const ModelSpec& model = graph.model();
  const std::string name = "lm_head";
  int64_t width = model.width;
  if (!model.decoder) {
    x = graph.Activate(name, graph.Dense(name + ".transform", x, width, width, true),
                       model.head_activation);
    x = graph.Norm(name + ".norm", x, width);
  }
  if (model.embedding_width != 0) {
    width = model.embedding_width;
    x = graph.Dense(name + ".project", x, model.width, width, false);
  }
  x = graph.Scale(name, x, model.logit_scale);
  if (model.tied_head) {
    ValueIds inputs = {x, table};
    if (model.head_bias) inputs.push_back(graph.Bias(name, {model.vocabulary}));
    x = graph.Op(name, "Gemm", std::move(inputs), {{"transB", 1}});
  } else {
    x = graph.Dense(name, x, width, model.vocabulary, model.head_bias);
  }
  if (model.logit_softcap == 0) return x;
  return graph.Scale(name, graph.Op(name, "Tanh", {graph.Scale(name, x, 1 / model.logit_softcap)}),
                     model.logit_softcap);
}

// In a decoder, a label is the token that follows its position.
ValueId TokenLoss(Graph& graph, ValueId logits, const std::string& input = "labels") {
  const ValueId labels = graph.builder().Input(input, DType::kI64, {"batch", "seq"});
  return graph.Op(
      "loss", "SoftmaxCrossEntropyLoss",
      {graph.Op("loss", "Flatten", {logits}, {{"axis", 2}}), graph.Reshape("loss", labels, {-1})});
}

ValueId SequenceLoss(Graph& graph, const std::string& name, const char* input, ValueId logits) {
  return graph.Op(name, "SoftmaxCrossEntropyLoss",
                  {logits, graph.builder().Input(input, DType::kI64, {"batch"})});
}

void Pretrain(Graph& graph, ValueId x, ValueId table) {
  ProgramBuilder& builder = graph.builder();
  const ValueId follows =
      graph.Dense("next_sentence", Pool(graph, x), graph.model().width, 2, true);
  const ValueId logits = WordLogits(graph, x, table);
  if (!graph.training()) {
    builder.Output("prediction_logits", logits);
    builder.Output("seq_relationship_logits", follows);
    return;
  }
  const ValueId of_sentences =
      SequenceLoss(graph, "loss.next_sentence", "next_sentence_label", follows);
  builder.Output("loss", graph.Op("loss", "Add", {TokenLoss(graph, logits), of_sentences}));
}

ValueId SequenceLogits(Graph& graph, ValueId x) {
  const ModelSpec& model = graph.model();
  if (!model.decoder)
    return graph.Dense("classifier", Pool(graph, x), model.width, model.labels, true);
  // Transformers scores every position, and then takes the last.
  return Summary(graph, "classifier",
                 graph.Dense("classifier", x, model.width, model.labels, false));
}

}  // namespace

void AddLaterLoss(Graph& graph, const std::string& name, ValueId x, ValueId token_table) {
  graph.builder().Output(name + ".loss",
                         TokenLoss(graph, WordLogits(graph, x, token_table), name + ".labels"));
}

void AddHead(Graph& graph, ValueId x, ValueId token_table) {
  const ModelSpec& model = graph.model();
  ProgramBuilder& builder = graph.builder();
  if (model.head == Head::kPretraining) {
    Pretrain(graph, x, token_table);
    return;
  }
  if (model.head == Head::kNone) {
    builder.Output("last_hidden_state", x);
    if (!model.pooler_activation.empty()) builder.Output("pooler_output", Pool(graph, x));
    return;
  }
  const bool of_sequences = model.head == Head::kSequenceLabels;
  const ValueId logits = model.head == Head::kLanguageModel ? WordLogits(graph, x, token_table)
                         : of_sequences
                             ? SequenceLogits(graph, x)
                             : graph.Dense("classifier", x, model.width, model.labels, true);
  // One label is a score to regress on, which takes the usual loss of any output.
  if (!graph.training() || (of_sequences && model.labels == 1)) {
    builder.Output("logits", logits);
  } else {
    builder.Output("loss", of_sequences ? SequenceLoss(graph, "loss", "labels", logits)
                                        : TokenLoss(graph, logits));
  }
}

}  // namespace costd::transformer
