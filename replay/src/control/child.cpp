#include "control/child.hpp"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collsim/core/error.hpp"
#include "collsim/replay/protocol/channel.hpp"

namespace collsim::replay {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!variables.contains(text.substr(0, text.find('=')))) entries.push_back(text);
  }
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));
  return entries;
}

}  // namespace

Child::Child(const std::vector<std::string>& words,
             const std::map<std::string, std::string>& variables, int last_signal)
    : last_signal_(last_signal) {
  const std::vector<std::string> environment = environment_with(variables);
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> entries = pointers_to(environment);
  // posix_spawn cannot tie the child's life to ours.
  id_ = fork();
  if (id_ < 0) throw RuntimeFailure(fmt::format("could not start {}", words.front()));
  if (id_ > 0) return;
  prctl(PR_SET_PDEATHSIG, last_signal);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  execve(arguments.front(), arguments.data(), entries.data());
  _exit(127);
}

Child::~Child() {
  if (status()) return;
  send(last_signal_);
  constexpr Seconds patience{3};
  if (wait(patience)) return;
  send(SIGKILL);
  // One that hangs in a driver cannot even be killed.
  wait(patience);
}

std::optional<int> Child::status() {
  int raw = 0;
  while (!status_ && waitpid(id_, &raw, WNOHANG | WUNTRACED | WCONTINUED) == id_) {
    is_stopped_ = WIFSTOPPED(raw);
    if (WIFEXITED(raw)) status_ = WEXITSTATUS(raw);
    if (WIFSIGNALED(raw)) status_ = 128 + WTERMSIG(raw);
  }
  return status_;
}

std::optional<int> Child::wait(Seconds patience) {
  for (const Seconds limit = now() + patience; !status() && now() < limit;) {
    std::this_thread::sleep_for(std::min(patience, Seconds(0.02)));
  }
  return status_;
}

void Child::send(int signal) const {
  if (status_) return;
  kill(id_, signal);
  kill(id_, SIGCONT);
}

}  // namespace collsim::replay
