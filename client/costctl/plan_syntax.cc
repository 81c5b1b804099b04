// The commands about training on a cluster.

#include "client/costctl/syntax.h"

namespace costd {

void Syntax::AddClusterFlags(CLI::App& command) {
  command.add_option("--cluster", flags_.file, "costd's cluster JSON, or Paddle's")
      ->type_name("FILE")
      ->required();
  command.add_option("--device", flags_.model.device, "In place of the cluster's")->type_name("ID");
}

void Syntax::AddPlan() {
  CLI::App& command =
      Add("plan", "Rank the ways to train a model on a cluster",
          "plan llama/config.json --dim seq=4096 --cluster cluster.json --global-batch 512",
          PlanCommand);
  AddModelFlags(command, "MODEL", kModelHelp);
  AddClusterFlags(command);
  command.add_option("--global-batch", flags_.global_batch, "Samples in one optimizer step")
      ->type_name("N")
      ->required();
  AddListFlag(command, "--only", flags_.only, "KEY=VALUE,...",
              "Pin dp, tp, pp, micro_batch, interleave, zero, recompute (none, selective, full) or "
              "sequence_parallel. Set schedule (1f1b, gpipe), attention (unfused, flash), overlap "
              "or balance");
  command
      .add_option("--engine", flags_.model.engine,
                  "The training framework: megatron or fsdp. Default: megatron")
      ->type_name("NAME");
  command
      .add_option("--dtype", flags_.model.dtype,
                  "bf16, f16, tf32 or f32. Default: the first that the device has")
      ->type_name("NAME");
  command
      .add_option("--optimizer", flags_.model.optimizer,
                  "sgd, momentum, adamw or none. Default: adamw")
      ->type_name("NAME");
  command
      .add_option("--format", flags_.format,
                  "Print the first plan alone, as settings for megatron, deepspeed or paddle")
      ->type_name("NAME");
  command
      .add_option("--trace", flags_.trace_path,
                  "Write the first plan's step as a Chrome trace, for Perfetto")
      ->type_name("FILE");
  command
      .add_option("--top", flags_.most_plans,
                  "How many plans to show, or 0 for up to 10,000. Default: 10, and 100 with --json")
      ->type_name("N")
      ->check(CLI::Range(0, INT32_MAX).description(""));
  // Taken, so that one line of flags serves every command.
  CLI::App& hidden = *command.add_option_group("");
  hidden.add_flag("--train", flags_.model.train);
  hidden.add_option("--threads", flags_.model.threads);
}

void Syntax::AddCollective() {
  CLI::App& command = Add("collective", "Predict the time of one collective on a cluster",
                          "collective all_reduce --bytes 1GiB --cluster cluster.json --ranks 16",
                          CollectiveCommand);
  command
      .add_option("KIND", flags_.op,
                  "all_reduce, all_gather, reduce_scatter, all_to_all, send_receive or broadcast")
      ->required()
      ->type_name("");
  command
      .add_option("--bytes", flags_.bytes, "The larger of one rank's input and output, as in 256MB")
      ->type_name("SIZE")
      ->required()
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""));
  AddClusterFlags(command);
  command.add_option("--ranks", flags_.ranks, "Default: all devices, or 2 for send_receive")
      ->type_name("N");
  command
      .add_option("--nodes", flags_.nodes,
                  "How many the ranks lie on. Default: as few as hold them")
      ->type_name("N");
}

}  // namespace costd
