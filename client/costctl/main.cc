#include <cstdlib>
#include <iostream>

#include "base/text.h"
#include "client/costctl/session.h"
#include "client/costctl/syntax.h"
#include "server/flags.h"
#include "server/worker.h"

namespace costd {
namespace {

int RunCommandLine(int argc, char** argv) {
  CLI::App app("Tells what a neural-network program costs, and how far to trust the answer.",
               "costctl");
  CommandFlags flags;
  ServerOptions options;
  std::string address;
  app.set_version_flag("--version", "costctl " COSTD_VERSION);
  app.fallthrough()->require_subcommand(0, 1);
  app.footer("Example:\n  costctl measure resnet50 --dim batch=8");
  app.add_flag("--json", flags.json, "Print the reply as JSON");
  CLI::Option* server =
      app.add_option("--server", address,
                     "Ask a running costd, at HOST:PORT or unix:PATH. Also COSTD_SERVER")
          ->type_name("ADDR");
  for (CLI::Option* flag : AddServerFlags(app, options))
    flag->group("Without a server")->excludes(server);
  const Syntax syntax(app, flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    BadInput("{}; see costctl --help", error.what());
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return ExitStatus(ErrorKind::kBadInput);
  }
  const char* default_address = std::getenv("COSTD_SERVER");
  if (address.empty() && options.store.empty() && default_address != nullptr)
    address = default_address;
  Session session(address, options);
  try {
    syntax.Chosen()(session.client(), flags);
  } catch (const Finding&) {
    return 1;
  }
  return 0;
}

}  // namespace
}  // namespace costd

int main(int argc, char** argv) {
  if (const std::optional<int> status = costd::RunWorkerIfAsked(argc, argv)) return *status;
  try {
    const int status = costd::RunCommandLine(argc, argv);
    // The command has closed what it opened. The libraries' own clean-up would only add time.
    std::cout.flush();
    std::quick_exit(status);
  } catch (...) {
    const costd::Error error = costd::CurrentError();
    std::cerr << (error.kind() == costd::ErrorKind::kCancelled
                      ? "costctl: interrupted\n"
                      : "costctl: error: " + costd::Printable(error.what()) + "\n");
    return costd::ExitStatus(error.kind());
  }
}
