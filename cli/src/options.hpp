#pragma once

#include <memory>

#include "collsim/cli/arguments.hpp"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace collsim::cli {

/// Declares one command's options. A command whose flags are its own keeps them in a struct that
/// its `command` shares.
class Options {
 public:
  Options(CLI::App& parent, Arguments& arguments, Command command, const std::string& name,
          const std::string& purpose, const std::string& example);

  Options& value(const std::string& names, const std::string& kind, std::string& target,
                 const std::string& help);
  /// Without `several_words`, the option is repeated for each value, so that files can follow it.
  Options& list(const std::string& names, const std::string& kind, std::vector<std::string>& target,
                const std::string& help, bool several_words = false);
  Options& flag(const std::string& name, bool& target, const std::string& help);
  /// Applies to the last option.
  Options& required();
  /// The last option names an output, which is checked before the command runs.
  Options& writes(FileKind kind);
  Options& writes(std::function<FileKind()> kind);
  /// For a command that ranks may run together: only the first may call `check_outputs`.
  Options& checks_outputs_itself();
  /// The options that follow are listed under this heading.
  Options& heading(std::string title);

  // Sets of options that several commands have.
  Options& tables();
  Options& calls();
  Options& measurements();
  Options& trace_format();
  Options& trace();
  Options& step();
  Options& what_if();
  Options& hardware();
  Options& system();

 private:
  struct Outputs;

  CLI::App* app_;
  std::shared_ptr<Outputs> outputs_;
  Arguments& given_;
  CLI::Option* last_ = nullptr;
  std::string group_ = "Options";
};

/// A command that only holds others, as `topology` does.
CLI::App& add_family(CLI::App& parent, const std::string& name, const std::string& purpose);

}  // namespace collsim::cli
